"""Times Warpsmith beside its peers on one GPU, in one run, after checking both sides' results.

It needs PyTorch, Triton and nvcc. It builds our side with cargo; with no cargo, put the `bench` example on PATH.
A ratio above 1 means that Warpsmith is faster. docs/performance.md has the method and the current figures.
"""

import argparse
import atexit
import functools
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chart

HERE = Path(__file__).resolve().parent
LENGTH = 1 << 28
# The two sides take turns, so that heat and clocks affect both alike. Each figure is the median of the turns.
TURNS = 3
BARRIER_GRIDS = [(8, 128), (132, 128), (132, 1024), (528, 256), (1056, 256), (2112, 128)]
ROW_LENGTHS = [1024, 4096, 32768, 131072]
GEMM_SHAPES = [(2048,) * 3, (4096,) * 3, (8192,) * 3, (4096, 14336, 4096), (128, 8192, 8192), (4000, 4040, 4072)]
# A product's speed follows the card's power limit from moment to moment, so its turns are many and short.
GEMM_TURNS = 61
GEMM_TURN_SECONDS = 0.015
GEMM_COMPILE_LIMIT_MILLISECONDS = 1000.0
NO_CACHES = {"WARPSMITH_CACHE": "off", "CUDA_CACHE_DISABLE": "1"}
CACHED_LOAD_LIMIT_MILLISECONDS = 3.0
# Under a byte for each launch, and less than the device hands out at a time.
SOAK_LIMIT_KIB = 900.0
OWN_LIMIT = "our own limit"
UCCL_MILLION_COMMANDS = 8.0
ALL_REDUCE_SIZES = ["1KiB", "64KiB", "1MiB", "16MiB", "256MiB"]
# Recorded, since NCCL takes several ranks on one GPU only from 2.30 on. In microseconds, by card and number of ranks.
NCCL = {
    "H100 80GB HBM3": {
        2: [7.2, 7.9, 14.5, 100, 874],
        4: [14.9, 16.1, 30.8, 190, 2035],
        8: [28.4, 30.2, 67.9, 347, 4206],
    },
    "H200": {2: [7.2, 8.6, 14.8, 87, 683], 4: [16.2, 19.3, 33.5, 184, 1595], 8: [36.7, 38.7, 64.5, 405, 3256]},
}
NCCL_CONNECT_MILLISECONDS = 105.0
# Second views of a case, and times to start up.
NOT_CHARTED = re.compile("/copy$|/ring/|/connect/|first-in-process")


@dataclass
class Row:
    case: str
    against: str
    unit: str
    ours: float
    peer: float

    @property
    def ratio(self) -> float | None:
        if self.ours <= 0:
            return None
        return self.ours / self.peer if self.unit.endswith("/s") else self.peer / self.ours


def numbers(command: Sequence[str], **environment: str) -> list[float]:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment, check=False)
    if done.returncode:
        sys.exit(f"`{' '.join(command)}` failed")
    return [float(line) for line in done.stdout.split()]


@functools.cache
def bench_program() -> str:
    if not shutil.which("cargo"):
        return shutil.which("bench") or sys.exit("found neither cargo nor the `bench` example on PATH")
    build = ["cargo", "build", "--release", "--example", "bench", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(build, cwd=HERE.parent, stdout=subprocess.PIPE, text=True, check=True).stdout
    return str(next(filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))))


@functools.cache
def peers_program() -> str:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc") or sys.exit("this case's peer needs nvcc")
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    program = os.path.join(folder, "peers")
    numbers([nvcc, "-O3", "-std=c++17", "-arch=native", str(HERE / "peers.cu"), "-o", program])
    return program


@functools.cache
def pytorch() -> Any:
    try:
        import torch
    except ImportError:
        sys.exit("the peers need PyTorch and Triton: pip install torch triton")
    if not torch.cuda.is_available():
        sys.exit("the benchmarks need a GPU, and PyTorch finds none")
    return torch


def medians(turn: Callable[[], Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*(turn() for _ in range(TURNS)), strict=True)]


def batch_seconds(work: Callable[[], object], calls: int) -> float:
    """The time of one of so many calls, between events. One more call before them hides their first launch."""
    start, stop = (pytorch().cuda.Event(enable_timing=True) for _ in range(2))
    work()
    start.record()
    for _ in range(calls):
        work()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3 / calls


def device_seconds(work: Callable[[], object]) -> float:
    return statistics.median(batch_seconds(work, 10) for _ in range(15))


def bandwidth(case: str, arrays: int, peer: Callable[[], object]) -> Row:
    ours, theirs = medians(lambda: [*numbers([bench_program(), case]), device_seconds(peer)])
    gigabytes = arrays * 4 * LENGTH / 1e9
    return Row(f"{case}/f32/2^28", "PyTorch", "GB/s", gigabytes / ours, gigabytes / theirs)


def saxpy() -> Iterator[Row]:
    torch = pytorch()
    x, y = torch.rand(LENGTH, device="cuda"), torch.rand(LENGTH, device="cuda")
    expected = 1.5 * x + y
    torch.testing.assert_close(y.add_(x, alpha=1.5), expected)
    yield bandwidth("saxpy", 3, lambda: y.add_(x, alpha=1.5))


def total() -> Iterator[Row]:
    torch = pytorch()
    x = torch.rand(LENGTH, device="cuda")
    torch.testing.assert_close(x.sum(), x.sum(dtype=torch.float64).float())
    yield bandwidth("sum", 1, x.sum)


def beside_copy(name: str, case: Sequence[str], x: Any, peers: dict[str, Callable[[], object]]) -> Iterator[Row]:
    """For a kernel that reads `x` and writes as much: a row against the best of its peers, and one against a copy."""
    y = pytorch().empty_like(x)
    works = [lambda: y.copy_(x), *peers.values()]
    times = medians(lambda: [*numbers([bench_program(), *case]), *map(device_seconds, works)])
    ours, copy, *others = (2 * x.nbytes / 1e9 / time for time in times)
    best, against = max(zip(others, peers, strict=True))
    yield Row(name, against, "GB/s", ours, best)
    yield Row(f"{name}/copy", "a copy on the device", "GB/s", ours, copy)


def by_rows(case: str, columns: int, reference: Callable[[Any], Any], kernel: Any, *extra: Any) -> Iterator[Row]:
    """Triton's kernel counts with the number of warps that suits it best."""
    torch = pytorch()
    x = (8 * torch.rand(LENGTH // columns, columns, device="cuda") - 4).bfloat16()
    y, launches = torch.empty_like(x), []
    for warps in (warps for warps in (1, 2, 4, 8, 16, 32) if 128 <= columns // warps <= 4096):
        launches.append(functools.partial(kernel[(len(x),)], x, y.zero_(), *extra, columns, num_warps=warps))
        launches[-1]()
        torch.testing.assert_close(y[-8:].float(), reference(x[-8:]).float(), rtol=2e-2, atol=0)
    peers: dict[str, Callable[[], object]] = {"PyTorch": lambda: reference(x)}
    peers["Triton"] = min(launches, key=device_seconds)
    yield from beside_copy(f"{case.replace('-', '_')}/bf16/{columns}", [case, str(columns)], x, peers)


def softmax() -> Iterator[Row]:
    from triton_kernels import softmax_rows

    for columns in ROW_LENGTHS:
        yield from by_rows("softmax", columns, lambda x: x.softmax(-1), softmax_rows)


def rms_norm() -> Iterator[Row]:
    from triton_kernels import rms_norm_rows

    torch = pytorch()
    for columns in ROW_LENGTHS:
        weight = torch.randn(columns, device="cuda").bfloat16()
        reference = functools.partial(
            torch.nn.functional.rms_norm, normalized_shape=(columns,), weight=weight, eps=1e-5
        )
        yield from by_rows("rms-norm", columns, reference, rms_norm_rows, weight)


def transpose() -> Iterator[Row]:
    torch, side = pytorch(), math.isqrt(LENGTH)
    for name, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16)):
        x = torch.rand(side, side, device="cuda").to(dtype)
        assert torch.equal(x.T.contiguous()[1], x[:, 1])
        yield from beside_copy(f"transpose/{name}/{side}", ["transpose", name], x, {"PyTorch": x.T.contiguous})


def scan() -> Iterator[Row]:
    torch = pytorch()
    x, y = 8 * torch.rand(LENGTH, device="cuda") - 4, torch.empty(LENGTH, device="cuda")
    torch.testing.assert_close(torch.cumsum(x, 0, out=y)[-1], x.sum(dtype=torch.float64).float(), rtol=0, atol=10)
    yield from beside_copy("scan/f32/2^28", ["scan"], x, {"PyTorch": lambda: torch.cumsum(x, 0, out=y)})


def in_turns(case: str, shape: Sequence[int], against: str, peer: Callable[[], object]) -> Row:
    """Our side stays running, and is told when to take each turn."""
    peer()
    calls, ours, theirs = max(5, round(GEMM_TURN_SECONDS / batch_seconds(peer, 5))), [], []
    command = [bench_program(), case.replace("_", "-"), *map(str, shape)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdin and program.stdout
        for _ in range(GEMM_TURNS):
            print(calls, file=program.stdin, flush=True)
            ours.append(float(program.stdout.readline() or sys.exit(f"`{' '.join(command)}` failed")))
            theirs.append(batch_seconds(peer, calls))
    rates = (2e-12 * math.prod(shape) / statistics.median(times) for times in (ours, theirs))
    return Row(f"{case}/{'x'.join(map(str, shape))}", against, "TFLOP/s", *rates)


def normal(*shape: int) -> Any:
    return pytorch().randn(*shape, device="cuda").bfloat16()


def gemm_compile(case: str) -> Row:
    command = [bench_program(), case.replace("_", "-"), "compile"]
    (seconds,) = medians(lambda: numbers(command, **NO_CACHES))
    return Row(f"{case}/compile", OWN_LIMIT, "ms", seconds * 1e3, GEMM_COMPILE_LIMIT_MILLISECONDS)


def gemm() -> Iterator[Row]:
    torch = pytorch()
    for m, n, k in GEMM_SHAPES:
        a, b = normal(m, k), normal(n, k)
        c = a @ b.T
        torch.testing.assert_close(c[-8:].double(), a[-8:].double() @ b.double().T, rtol=1e-2, atol=1)
        yield in_turns("gemm", (m, n, k), "cuBLAS", functools.partial(torch.mm, a, b.T, out=c))
    yield gemm_compile("gemm")


def gemm_fused() -> Iterator[Row]:
    torch = pytorch()

    def two_kernels(a: Any, b: Any, bias: Any) -> Any:
        return torch.nn.functional.gelu(torch.nn.functional.linear(a, b, bias), approximate="tanh")

    for m, n, k in GEMM_SHAPES[1], GEMM_SHAPES[3]:
        a, b, bias = normal(m, k), normal(n, k), normal(n)
        expected = two_kernels(a[-8:].double(), b.double(), bias.double())
        torch.testing.assert_close(two_kernels(a, b, bias)[-8:].double(), expected, rtol=2e-2, atol=1)
        yield in_turns("gemm_fused", (m, n, k), "PyTorch's two kernels", functools.partial(two_kernels, a, b, bias))
    yield gemm_compile("gemm_fused")


def launch() -> Iterator[Row]:
    for kernel in ("empty", "buffers"):
        ours, peer = numbers([bench_program(), f"launch-{kernel}"])
        yield Row(f"launch/{kernel}", "cuLaunchKernel", "us", ours * 1e6, peer * 1e6)


def compile_softmax() -> Iterator[Row]:
    def turn() -> list[float]:
        with tempfile.TemporaryDirectory() as cache:
            commands = [bench_program(), "compile"], [sys.executable, str(HERE / "triton_compile.py")]
            return [time for each in commands for time in numbers(each, **NO_CACHES, TRITON_CACHE_DIR=cache)]

    first, later, peer_first, peer_later = (time * 1e3 for time in medians(turn))
    yield Row("compile/softmax", "Triton", "ms", later, peer_later)
    yield Row("compile/first-in-process", "Triton", "ms", first, peer_first)


def cached_loads() -> Iterator[Row]:
    """The cases of the compile times again, each in a new process, after one run has filled the disk cache."""
    commands = [[bench_program(), *case, "compile"] for case in ([], ["gemm"], ["gemm-fused"])]
    with tempfile.TemporaryDirectory() as cache:

        def turn() -> list[float]:
            return [time for each in commands for time in numbers(each, CUDA_CACHE_DISABLE="1", WARPSMITH_CACHE=cache)]

        turn()
        for name, seconds in zip(["first-in-process", "softmax", "gemm", "gemm_fused"], medians(turn), strict=True):
            yield Row(f"cache/{name}", OWN_LIMIT, "ms", seconds * 1e3, CACHED_LOAD_LIMIT_MILLISECONDS)


def soak() -> Iterator[Row]:
    names = [f"soak/{work}/{side}" for work in ("launches", "cycles") for side in ("host", "device")]
    for name, kept in zip(names, numbers([bench_program(), "soak"]), strict=True):
        yield Row(name, OWN_LIMIT, "KiB", kept / 1024, SOAK_LIMIT_KIB)


def beside_cuda(*case: str) -> list[float]:
    return medians(lambda: [time for side in (bench_program(), peers_program()) for time in numbers([side, *case])])


def barrier() -> Iterator[Row]:
    for blocks, threads in BARRIER_GRIDS:
        ours, peer = beside_cuda("barrier", str(blocks), str(threads))
        yield Row(f"barrier/{blocks}x{threads}", "grid.sync()", "us", ours * 1e6, peer * 1e6)


def host_ring() -> Iterator[Row]:
    (seconds,) = medians(lambda: numbers([bench_program(), "commands"]))
    yield Row("host_ring/commands", "UCCL, as published", "M/s", 1e-6 / seconds, UCCL_MILLION_COMMANDS)
    ours, peer = beside_cuda("round-trip")
    yield Row("host_ring/round-trip", "a bare flag each way", "us", ours * 1e6, peer * 1e6)


def cp_async() -> Iterator[Row]:
    ours, peer = (2 * 4 * LENGTH / 1e9 / seconds for seconds in beside_cuda("pipeline"))
    yield Row("cp_async/f32/2^28", "CUDA C++", "GB/s", ours, peer)


def all_reduce() -> Iterator[Row]:
    card, against = pytorch().cuda.get_device_name().removeprefix("NVIDIA "), "NCCL 2.30.7, as recorded"
    if card not in NCCL:
        print(f"all_reduce: NCCL's times are recorded only for {' and '.join(NCCL)}", file=sys.stderr)
        return
    for ranks, peers in NCCL[card].items():
        command = [bench_program(), "all-reduce", str(ranks)]
        times = iter(numbers(command, CUDA_DEVICE_MAX_CONNECTIONS="32"))
        for algorithm in ("ring", "auto"):
            for size, peer in zip(ALL_REDUCE_SIZES, peers, strict=True):
                yield Row(f"all_reduce/{algorithm}/{ranks}x{size}", against, "us", next(times) * 1e6, peer)
        yield Row(
            f"all_reduce/connect/{ranks}", f"{against}, at its best", "ms", next(times) * 1e3, NCCL_CONNECT_MILLISECONDS
        )


CASES = {
    "saxpy": saxpy,
    "sum": total,
    "softmax": softmax,
    "rms_norm": rms_norm,
    "transpose": transpose,
    "scan": scan,
    "gemm": gemm,
    "gemm_fused": gemm_fused,
    "launch": launch,
    "compile": compile_softmax,
    "cache": cached_loads,
    "soak": soak,
    "barrier": barrier,
    "host_ring": host_ring,
    "cp_async": cp_async,
    "all_reduce": all_reduce,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each case")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios to peers as an SVG")
    arguments = parser.parse_args()
    if unknown := [case for case in arguments.cases if case not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; the cases are {', '.join(CASES)}")
    if arguments.chart and not os.access(arguments.chart.parent, os.W_OK):
        parser.error(f"cannot write the chart to the folder {arguments.chart.parent}")

    card, bars = pytorch().cuda.get_device_name(), []
    if not arguments.json:
        print(f"{card}\n{'case':30}{'ours':>10}{'peer':>10}  {'unit':8}{'ratio':>7}  against")
    for name in arguments.cases or CASES:
        for row in CASES[name]():
            if arguments.json:
                line = json.dumps(
                    {"case": row.case, "ours": row.ours, "peer": row.peer, "unit": row.unit, "ratio": row.ratio}
                )
            else:
                ratio = f"{row.ratio:.3f}" if row.ratio else ""
                line = f"{row.case:30}{row.ours:10.2f}{row.peer:10.2f}  {row.unit:8}{ratio:>7}  {row.against}"
            print(line, flush=True)
            if row.ratio and row.against != OWN_LIMIT and not NOT_CHARTED.search(row.case):
                bars.append(chart.Bar(row.case, row.against, row.ratio))
    if arguments.chart:
        arguments.chart.write_text(chart.draw(f"Warpsmith's speed as a multiple of its peer's, on {card}", bars))


if __name__ == "__main__":
    main()

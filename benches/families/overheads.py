"""What the runtime costs: launching, compiling, loading, and the memory that it keeps."""

import sys
import tempfile
from collections.abc import Iterator

from measure import HERE, NO_CACHES, OWN_LIMIT, Row, bench_program, medians, numbers

CACHED_LOAD_LIMIT_MILLISECONDS = 3.0
# Under a byte for each launch, and less than the device hands out at a time.
SOAK_LIMIT_KIB = 900.0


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

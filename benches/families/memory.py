"""Kernels that run at the speed of memory."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from measure import LENGTH, Row, bench_program, beside_cuda, device_seconds, medians, numbers, peers_program, pytorch

ROW_LENGTHS = [1024, 4096, 32768, 131072]

# Each gives the time of one call, by the peer's name.
Peers = dict[str, Callable[[], float]]


def timed(work: Callable[[], object]) -> Callable[[], float]:
    return functools.partial(device_seconds, work)


def cub(case: str) -> Callable[[], float]:
    return lambda: numbers([peers_program(), f"cub-{case}"])[0]


def rates(case: Sequence[str], moved_bytes: int, peers: Peers) -> tuple[float, dict[str, float]]:
    """Our rate in GB/s, and each peer's."""
    times = medians(lambda: [*numbers([bench_program(), *case]), *(peer() for peer in peers.values())])
    ours, *theirs = (moved_bytes / 1e9 / time for time in times)
    return ours, dict(zip(peers, theirs, strict=True))


def against_best(name: str, ours: float, peers: dict[str, float]) -> Row:
    best = max(peers, key=lambda peer: peers[peer])
    return Row(name, best, "GB/s", ours, peers[best])


def saxpy() -> Iterator[Row]:
    torch = pytorch()
    x = torch.rand(LENGTH, device="cuda")
    y = torch.rand(LENGTH, device="cuda")
    expected = 1.5 * x + y
    torch.testing.assert_close(y.add_(x, alpha=1.5), expected)
    peers = {"PyTorch": timed(lambda: y.add_(x, alpha=1.5))}
    yield against_best("saxpy/f32/2^28", *rates(["saxpy"], 3 * x.nbytes, peers))


def total() -> Iterator[Row]:
    torch = pytorch()
    x = torch.rand(LENGTH, device="cuda")
    torch.testing.assert_close(x.sum(), x.sum(dtype=torch.float64).float())
    peers = {"PyTorch": timed(x.sum), "CUB": cub("sum")}
    yield against_best("sum/f32/2^28", *rates(["sum"], x.nbytes, peers))


def beside_copy(name: str, case: Sequence[str], x: Any, peers: Peers) -> Iterator[Row]:
    """For a kernel that reads `x` and writes as much: a row against the best of its peers, and one against a copy."""
    y = pytorch().empty_like(x)
    ours, theirs = rates(case, 2 * x.nbytes, {"copy": timed(lambda: y.copy_(x))} | peers)
    copy = theirs.pop("copy")
    yield against_best(name, ours, theirs)
    yield Row(f"{name}/copy", "a copy on the device", "GB/s", ours, copy)


def compiled(reference: Callable[[Any], Any], x: Any) -> Callable[[], float]:
    """`reference` through `torch.compile`, tuned for the shape of `x`."""
    torch = pytorch()
    torch.compiler.reset()
    function = torch.compile(lambda x: reference(x), mode="max-autotune-no-cudagraphs", dynamic=False)
    torch.testing.assert_close(function(x)[-8:].float(), reference(x)[-8:].float(), rtol=2e-2, atol=0)
    return timed(lambda: function(x))


def by_rows(case: str, columns: int, reference: Callable[[Any], Any], kernel: Any, *extra: Any) -> Iterator[Row]:
    """Triton's kernel counts with the number of warps that suits it best."""
    torch = pytorch()
    x = (8 * torch.rand(LENGTH // columns, columns, device="cuda") - 4).bfloat16()
    y, launches = torch.empty_like(x), []
    for warps in (warps for warps in (1, 2, 4, 8, 16, 32) if 128 <= columns // warps <= 4096):
        launches.append(functools.partial(kernel[(len(x),)], x, y.zero_(), *extra, columns, num_warps=warps))
        launches[-1]()
        torch.testing.assert_close(y[-8:].float(), reference(x[-8:]).float(), rtol=2e-2, atol=0)
    peers = {
        "PyTorch": timed(lambda: reference(x)),
        "torch.compile": compiled(reference, x),
        "Triton": timed(min(launches, key=device_seconds)),
    }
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
        peers = {"PyTorch": timed(x.T.contiguous), "torch.compile": compiled(lambda x: x.T.contiguous(), x)}
        yield from beside_copy(f"transpose/{name}/{side}", ["transpose", name], x, peers)


def scan() -> Iterator[Row]:
    torch = pytorch()
    x, y = 8 * torch.rand(LENGTH, device="cuda") - 4, torch.empty(LENGTH, device="cuda")
    torch.testing.assert_close(torch.cumsum(x, 0, out=y)[-1], x.sum(dtype=torch.float64).float(), rtol=0, atol=10)
    peers = {"PyTorch": timed(lambda: torch.cumsum(x, 0, out=y)), "CUB": cub("scan")}
    yield from beside_copy("scan/f32/2^28", ["scan"], x, peers)


def cp_async() -> Iterator[Row]:
    ours, peer = (2 * 4 * LENGTH / 1e9 / seconds for seconds in beside_cuda("pipeline"))
    yield Row("cp_async/f32/2^28", "CUDA C++", "GB/s", ours, peer)

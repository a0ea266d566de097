"""The matrix product, alone and with an epilogue."""

import functools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from measure import NO_CACHES, OWN_LIMIT, Row, batch_seconds, bench_program, medians, numbers, our_side, pytorch

GEMM_SHAPES = [(2048,) * 3, (4096,) * 3, (8192,) * 3, (4096, 14336, 4096), (128, 8192, 8192), (4000, 4040, 4072)]
# A product's speed follows the card's power limit from moment to moment, so its turns are many and short.
GEMM_TURNS = 61
GEMM_TURN_SECONDS = 0.015
GEMM_COMPILE_LIMIT_MILLISECONDS = 1000.0


def in_turns(case: str, shape: Sequence[int], against: str, peer: Callable[[], object]) -> Row:
    """Our side stays running, and is told when to take each turn."""
    peer()
    calls, ours, theirs = max(5, round(GEMM_TURN_SECONDS / batch_seconds(peer, 5))), [], []
    with our_side(case.replace("_", "-"), *map(str, shape)) as ask:
        for _ in range(GEMM_TURNS):
            ours.append(ask(str(calls)))
            theirs.append(batch_seconds(peer, calls))
    our_rate, peer_rate = (2e-12 * math.prod(shape) / statistics.median(times) for times in (ours, theirs))
    return Row(f"{case}/{'x'.join(map(str, shape))}", against, "TFLOP/s", our_rate, peer_rate)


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
    for m, n, k in GEMM_SHAPES[1], GEMM_SHAPES[3]:
        a, b, bias = normal(m, k), normal(n, k), normal(n)
        c = normal(m, n)
        # One call of cublasLtMatmul, with CUBLASLT_EPILOGUE_GELU_BIAS.
        fused = functools.partial(torch._addmm_activation, bias, a, b.T, use_gelu=True, out=c)
        expected = torch.nn.functional.gelu(a[-8:].double() @ b.double().T + bias.double(), approximate="tanh")
        torch.testing.assert_close(fused()[-8:].double(), expected, rtol=2e-2, atol=1)
        yield in_turns("gemm_fused", (m, n, k), "cuBLASLt", fused)
    yield gemm_compile("gemm_fused")

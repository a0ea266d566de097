"""Products in other types than bf16, on shapes from a seed. They are timed as the sweeps are."""

import ctypes
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from families import shapes
from families.sweeps import graph_of, in_turns, rounds_for, sets_for
from measure import Ask, Row, our_side, pytorch, summary

BLOCK = 128
# About so many operations take each type a millisecond or two.
MAX_OPERATIONS = {"f32": 1e11, "tf32": 6e11, "f64": 1e11, "i8": 1.2e12, "fp8": 1.2e12, "grouped": 1e12}
MAX_GROUPED_WEIGHTS = 1 << 29
MIN_INT4_BYTES = 100e6

Call = Callable[[], Any]


def normal(rows: int, columns: int, order: str, dtype: Any) -> Any:
    torch = pytorch()
    matrix = torch.randn((rows, columns) if order == "r" else (columns, rows), device="cuda")
    matrix = (30 * matrix).round().clamp(-128, 127) if dtype == torch.int8 else matrix
    return matrix.to(dtype) if order == "r" else matrix.to(dtype).T


def peer_graph(calls: Sequence[Call]) -> Any:
    graph = graph_of(calls)
    graph.inputs = calls
    return graph


def beside(
    ask: Ask, line: str, sizes: Sequence[int], sets: int, peers: dict[str, Callable[[], Call]]
) -> tuple[str, str, float, float]:
    """The best peer, the unit, our time and that peer's. Each of `peers` gives its call on a new set of inputs."""
    ask(" ".join(map(str, [line, sets, rounds_for(sets), *sizes])))
    graphs = {name: peer_graph([make() for _ in range(sets)]) for name, make in peers.items()}
    ours, theirs, against = in_turns(ask, sets, graphs)
    return against, "us", ours * 1e6, theirs * 1e6


def drawn(random: Random, kind: str, most: float, units: Sequence[int]) -> list[int]:
    """M, N and K of one of the sweep's kinds, as multiples of `units`, with at most so many operations."""
    while True:
        sizes = [math.ceil(size / unit) * unit for size, unit in zip(shapes.KINDS[kind](random), units, strict=True)]
        if 2 * math.prod(sizes) <= most:
            return sizes


def with_summaries(name: str, against: str, rows: Iterator[tuple[str, Row]]) -> Iterator[Row]:
    """Passes the rows on, and then sums up each kind and all."""
    ratios: dict[str, list[float]] = {}
    for kind, row in rows:
        ratios.setdefault(kind, []).append(row.ratio or 0)
        yield row
    for kind, own in ratios.items() if len(ratios) > 1 else ():
        yield from summary(f"{name}/{kind}", against, own)
    yield from summary(f"{name}/all", against, [ratio for own in ratios.values() for ratio in own])


def scaled_mm(scaling: str, m: int, n: int, k: int) -> Call:
    """With each kind of scale in the layout that it needs, and promoted sums."""
    torch = pytorch()
    a, b = normal(m, k, "r", torch.float8_e4m3fn), normal(k, n, "c", torch.float8_e4m3fn)

    def scales(*shape: int) -> Any:
        return torch.rand(shape, device="cuda") + 0.5

    a_scales, b_scales = {
        "tensor": lambda: (scales(), scales()),
        "row": lambda: (scales(m, 1), scales(1, n)),
        "block": lambda: (scales(k // BLOCK, m).T, scales(n // BLOCK, k // BLOCK).T),
    }[scaling]()
    return functools.partial(torch._scaled_mm, a, b, a_scales, b_scales, out_dtype=torch.bfloat16)


def gemm_fp8(seed: int) -> Iterator[Row]:
    def rows(ask: Ask) -> Iterator[tuple[str, Row]]:
        random = Random(seed)
        for scaling in "tensor", "row", "block":
            # What the peer needs of its blocks.
            units = [4, BLOCK, 4 * BLOCK] if scaling == "block" else [1, 16, 16]
            for kind in 2 * ["decoding", "small", "last_wave", "large"]:
                m, n, k = sizes = drawn(random, kind, MAX_OPERATIONS["fp8"], units)
                make = functools.partial(scaled_mm, scaling, m, n, k)
                times = beside(ask, f"{scaling} rc", sizes, sets_for((m + n) * k), {"torch._scaled_mm": make})
                yield scaling, Row(f"gemm_fp8/shape/{scaling}/{m}x{n}x{k}", *times)

    with our_side("typed") as ask:
        yield from with_summaries("gemm_fp8", "torch._scaled_mm", rows(ask))


def grouped_mm(sizes: Sequence[int], n: int, k: int) -> Call:
    torch = pytorch()
    a = normal(sum(sizes), k, "r", torch.bfloat16)
    b = normal(len(sizes) * n, k, "r", torch.bfloat16).view(len(sizes), n, k).mT
    return functools.partial(torch._grouped_mm, a, b, torch.tensor(sizes, device="cuda").cumsum(0).int())


def experts(random: Random) -> tuple[list[int], int, int]:
    """The sizes of the groups, N and K. Some experts are several times as popular as others."""
    while True:
        groups, mean = shapes.between(random, 4, 256), shapes.between(random, 2, 2048)
        n, k = shapes.aligned(random, 768, 14336), shapes.aligned(random, 768, 8192)
        if groups * n * k <= MAX_GROUPED_WEIGHTS and 2 * groups * mean * n * k <= MAX_OPERATIONS["grouped"]:
            popularity = [random.lognormvariate(0, 0.5) for _ in range(groups)]
            choices = random.choices(range(groups), popularity, k=groups * mean)
            return [choices.count(group) for group in range(groups)], n, k


def gemm_grouped(seed: int) -> Iterator[Row]:
    def rows(ask: Ask) -> Iterator[tuple[str, Row]]:
        random = Random(seed)
        for _ in range(12):
            sizes, n, k = experts(random)
            m, groups = sum(sizes), len(sizes)
            make = functools.partial(grouped_mm, sizes, n, k)
            sets = sets_for(2 * (m + groups * n) * k)
            times = beside(ask, "grouped rc", [m, n, k, *sizes], sets, {"torch._grouped_mm": make})
            yield "all", Row(f"gemm_grouped/shape/{groups}*{m // groups}x{n}x{k}", *times)

    with our_side("typed") as ask:
        yield from with_summaries("gemm_grouped", "torch._grouped_mm", rows(ask))


def copies(size: int) -> dict[str, Any]:
    """A kernel and the driver's own copy, which each read and write so many bytes together."""
    torch = pytorch()
    pairs = [(torch.rand(size // 8, device="cuda"), torch.empty(size // 8, device="cuda")) for _ in range(2)]
    return {
        "a copying kernel": peer_graph([functools.partial(torch.neg, source, out=target) for source, target in pairs]),
        "cudaMemcpyAsync": peer_graph([functools.partial(target.copy_, source) for source, target in pairs]),
    }


def gemm_int4(seed: int) -> Iterator[Row]:
    def rows(ask: Ask) -> Iterator[tuple[str, Row]]:
        random = Random(seed)
        for number in range(10):
            m, has_zeros = shapes.between(random, 1, 16), number % 2
            n = k = 0
            while not MIN_INT4_BYTES <= n * k / 2 <= 4 * MIN_INT4_BYTES:
                n, k = shapes.aligned(random, 4096, 131072), BLOCK * shapes.between(random, 32, 416)
            # As the checkpoint has them, with the activations and the output.
            size = round(n * k / 2 + n * k / BLOCK * (2 + has_zeros / 2) + 2 * m * (n + k))
            ask(f"int4 rc 2 {rounds_for(2)} {m} {n} {k} {has_zeros}")
            ours, peer, against = in_turns(ask, 2, copies(size))
            name = f"gemm_int4/shape/{m}x{n}x{k}{'/zeros' * has_zeros}"
            yield "all", Row(name, against, "GB/s", size / ours / 1e9, size / peer / 1e9)

    with our_side("typed") as ask:
        yield from with_summaries("gemm_int4", "a copy", rows(ask))


def cublas(name: str, orders: str, m: int, n: int, k: int) -> Call:
    torch = pytorch()
    torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
    dtype = {"f64": torch.float64, "bf16": torch.bfloat16, "i8": torch.int8}.get(name, torch.float32)
    a, b = normal(m, k, orders[0], dtype), normal(k, n, orders[1], dtype)
    return functools.partial(torch._int_mm if name == "i8" else torch.mm, a, b)


def gemm_ex(m: int, n: int, k: int) -> Call:
    """`cublasGemmEx` on `i8`, where it has other kernels than `torch._int_mm` gets. It sees the transposed product."""
    torch = pytorch()
    library = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}")
    a, b = normal(m, k, "r", torch.int8), normal(k, n, "c", torch.int8)
    c = torch.empty((m, n), dtype=torch.int32, device="cuda")
    one, zero = (ctypes.byref(ctypes.c_int(factor)) for factor in (1, 0))
    transposed, plain, i8, i32, compute_i32, any_algorithm = 1, 0, 3, 10, 72, -1

    def call() -> None:
        handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
        a_at, b_at, c_at = (ctypes.c_void_p(matrix.data_ptr()) for matrix in (a, b, c))
        matrices = b_at, i8, k, a_at, i8, k, zero, c_at, i32, n
        status = library.cublasGemmEx(handle, transposed, plain, n, m, k, one, *matrices, compute_i32, any_algorithm)
        assert status == 0, f"cublasGemmEx gave {status}"

    call()
    assert torch.equal(c[-8:].double(), a[-8:].double() @ b.double())
    return call


def gemm_types(seed: int) -> Iterator[Row]:
    def rows(ask: Ask) -> Iterator[tuple[str, Row]]:
        random = Random(seed)
        for name, size in ("f32", 4), ("tf32", 4), ("f64", 8), ("i8", 1):
            for number, kind in enumerate(2 * ["long_k", "small", "last_wave", "large"]):
                # cuBLAS has its fast kernels for integers in only one order.
                orders = "rc" if name == "i8" else ["rc", "rr", "cr", "cc"][(number + number // 4) % 4]
                m, n, k = sizes = drawn(random, kind, MAX_OPERATIONS[name], [16 // size] * 3)
                peers: dict[str, Callable[[], Call]] = {"cuBLAS": functools.partial(cublas, name, orders, m, n, k)}
                if name == "i8":
                    peers["cublasGemmEx"] = functools.partial(gemm_ex, m, n, k)
                times = beside(ask, f"{name} {orders}", sizes, sets_for(size * (m + n) * k), peers)
                yield name, Row(f"gemm_types/shape/{name}/{m}x{n}x{k}/{orders}", *times)

    with our_side("typed") as ask:
        yield from with_summaries("gemm_types", "cuBLAS", rows(ask))
    pytorch().backends.cuda.matmul.allow_tf32 = False


def gemm_rates() -> Iterator[Row]:
    """Each type's rate on one shape. cuBLAS's in bf16 is only context."""
    side = 4096
    operations = 2 * side**3
    peers: dict[str, Callable[[], Call]] = {"cuBLAS in bf16": functools.partial(cublas, "bf16", "rc", side, side, side)}
    with our_side("typed") as ask:
        for name in "f64", "f32", "f16", "tf32", "bf16", "i8", "row", "block", "e5m2", "int4":
            sizes = [side] * 3 + [1] * (name == "int4")
            against, _, ours, peer = beside(ask, f"{name} rc", sizes, 4, peers)
            rates = (operations / microseconds / 1e6 for microseconds in (ours, peer))
            yield Row(f"gemm_rates/{name}", against, "TFLOP/s", next(rates), next(rates), is_comparable=False)

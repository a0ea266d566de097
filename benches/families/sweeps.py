"""Shapes that nobody has picked. Each side replays a graph of calls, on inputs that together outgrow L2."""

import functools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from families import shapes
from families.products import normal
from measure import Ask, Row, batch_seconds, our_side, pytorch, summary

TURNS = 11
TURN_SECONDS = 0.005
# The inputs of one graph are so many times the size of L2, in at most so many sets.
L2_MULTIPLE = 3
MAX_SETS = 512
# A graph goes round its sets until it has so many calls, so that the cost of a replay itself counts for little.
MIN_CALLS = 12
EPSILON = 1e-5


def sets_for(input_bytes: int) -> int:
    l2_bytes = int(pytorch().cuda.get_device_properties(0).L2_cache_size)
    return min(MAX_SETS, max(2, math.ceil(L2_MULTIPLE * l2_bytes / input_bytes)))


def rounds_for(sets: int) -> int:
    return math.ceil(MIN_CALLS / sets)


def graph_of(calls: Sequence[Callable[[], object]]) -> Any:
    """Each call's result is kept, so that the outputs differ as ours do."""
    torch = pytorch()
    calls[0]()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(rounds_for(len(calls))):
            graph.results = [call() for call in calls]
    return graph


def in_turns(ask: Ask, sets: int, peers: dict[str, Any]) -> tuple[float, float, str]:
    """The time of one of our calls, that of the best peer's, and its name."""
    replays = max(1, round(TURN_SECONDS / min(batch_seconds(graph.replay, 1) for graph in peers.values())))
    turns = [
        [ask(f"replay {replays}"), *(batch_seconds(graph.replay, replays) for graph in peers.values())]
        for _ in range(TURNS)
    ]
    ours, *theirs = (statistics.median(column) / (sets * rounds_for(sets)) for column in zip(*turns, strict=True))
    best, name = min(zip(theirs, peers, strict=True))
    return ours, best, name


def stored(batch: int, rows: int, columns: int, order: str) -> Any:
    matrices = normal(batch, rows, columns) if order == "r" else normal(batch, columns, rows).mT
    return matrices if batch > 1 else matrices[0]


def cublas(product: shapes.Product, sets: int) -> Any:
    torch = pytorch()
    calls = []
    for _ in range(sets):
        a = stored(product.batch, product.m, product.k, product.orders[0])
        b = stored(product.batch, product.k, product.n, product.orders[1])
        calls.append(functools.partial(torch.matmul, a, b, out=stored(product.batch, product.m, product.n, "r")))
    found = calls[-1]()[..., -8:, :].double()
    expected = a[..., -8:, :].double() @ b.double()
    torch.testing.assert_close(found, expected, rtol=2e-2, atol=0.05 * math.sqrt(product.k))
    graph = graph_of(calls)
    graph.inputs = calls
    return graph


def gemm_sweep(seed: int) -> Iterator[Row]:
    ratios: dict[shapes.Product, float] = {}
    with our_side("sweep") as ask:
        for product in shapes.products(seed):
            sets = sets_for(2 * product.batch * (product.m + product.n) * product.k)
            sizes = f"{product.m} {product.n} {product.k} {product.batch}"
            ask(f"gemm {sets} {rounds_for(sets)} {sizes} {product.orders}")
            ours, peer, against = in_turns(ask, sets, {"cuBLAS": cublas(product, sets)})
            ratios[product] = peer / ours
            yield Row(f"gemm_sweep/shape/{product}", against, "us", ours * 1e6, peer * 1e6)
    for kind in shapes.KINDS:
        yield from summary(f"gemm_sweep/{kind}", "cuBLAS", [ratios[each] for each in ratios if each.kind == kind])
    yield from summary("gemm_sweep/aligned", "cuBLAS", [ratios[each] for each in ratios if each.kind != "unaligned"])
    yield from summary("gemm_sweep/all", "cuBLAS", list(ratios.values()))


def row_peers(rows: shapes.Rows, sets: int) -> dict[str, Any]:
    torch = pytorch()
    functional, shape = torch.nn.functional, (rows.length,)
    weight, bias = normal(rows.length), normal(rows.length)
    eager: Callable[[Any], Any] = {
        "softmax": lambda x: x.softmax(-1),
        "rms_norm": lambda x: functional.rms_norm(x, shape, weight, EPSILON),
        "layer_norm": lambda x: functional.layer_norm(x, shape, weight, bias, EPSILON),
    }[rows.operation]
    torch.compiler.reset()
    compiled = torch.compile(eager, mode="max-autotune-no-cudagraphs", dynamic=False)
    inputs = [normal(rows.count, rows.length) for _ in range(sets)]
    torch.testing.assert_close(compiled(inputs[0])[-8:], eager(inputs[0])[-8:], rtol=2e-2, atol=5e-2)
    peers = {}
    for name, function in ("PyTorch", eager), ("torch.compile", compiled):
        peers[name] = graph_of([functools.partial(function, x) for x in inputs])
        peers[name].inputs = inputs, weight, bias
    return peers


def rows_sweep(seed: int) -> Iterator[Row]:
    ratios = []
    with our_side("sweep") as ask:
        for rows in shapes.rows(seed):
            sets = sets_for(2 * rows.count * rows.length)
            ask(f"{rows.operation} {sets} {rounds_for(sets)} {rows.count} {rows.length}")
            ours, peer, against = in_turns(ask, sets, row_peers(rows, sets))
            ratios.append(peer / ours)
            yield Row(f"rows_sweep/shape/{rows}", against, "us", ours * 1e6, peer * 1e6)
    yield from summary("rows_sweep/all", "PyTorch or torch.compile", ratios)

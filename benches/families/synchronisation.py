"""The grid barrier, the ring to the host, and collectives."""

import sys
from collections.abc import Iterator

from measure import Row, bench_program, beside_cuda, medians, numbers, pytorch

BARRIER_GRIDS = [(8, 128), (132, 128), (132, 1024), (528, 256), (1056, 256), (2112, 128)]
# It includes a network, which our figure does not.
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


def barrier() -> Iterator[Row]:
    for blocks, threads in BARRIER_GRIDS:
        ours, peer = beside_cuda("barrier", str(blocks), str(threads))
        yield Row(f"barrier/{blocks}x{threads}", "grid.sync()", "us", ours * 1e6, peer * 1e6)


def host_ring() -> Iterator[Row]:
    (seconds,) = medians(lambda: numbers([bench_program(), "commands"]))
    yield Row(
        "host_ring/commands",
        "UCCL over a network, as published",
        "M/s",
        1e-6 / seconds,
        UCCL_MILLION_COMMANDS,
        is_comparable=False,
    )
    ours, peer = beside_cuda("round-trip")
    yield Row("host_ring/round-trip", "a bare flag each way", "us", ours * 1e6, peer * 1e6)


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

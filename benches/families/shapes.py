"""Draws the shapes of the sweeps from a seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

# An H100's. It only steers which shapes have a last wave that is nearly empty.
SMS = 132
MAX_FLOPS = 1.2e12


@dataclass(frozen=True)
class Product:
    kind: str
    m: int
    n: int
    k: int
    batch: int
    # For A of (M, K) and B of (K, N): `r` if it is row-major, and `c` if column-major. C is row-major.
    orders: str

    def __str__(self) -> str:
        batch = f"{self.batch}*" if self.batch > 1 else ""
        return f"{self.kind}/{batch}{self.m}x{self.n}x{self.k}/{self.orders}"


@dataclass(frozen=True)
class Rows:
    operation: str
    count: int
    length: int

    def __str__(self) -> str:
        return f"{self.operation}/{self.count}x{self.length}"


def between(random: Random, least: float, most: float) -> int:
    """Each doubling is as likely as any other."""
    return round(math.exp(random.uniform(math.log(least), math.log(most))))


def aligned(random: Random, least: float, most: float) -> int:
    """Models mostly have rounder sizes than TMA needs."""
    size = between(random, least, most)
    unit = random.choice([unit for unit in (8, 64, 128, 256, 512) if unit <= size])
    return round(size / unit) * unit


def long_k(random: Random) -> tuple[int, int, int]:
    return aligned(random, 32, 768), aligned(random, 32, 768), aligned(random, 8192, 131072)


def decoding(random: Random) -> tuple[int, int, int]:
    return between(random, 1, 64), aligned(random, 1024, 32768), aligned(random, 1024, 16384)


def small(random: Random) -> tuple[int, int, int]:
    side = between(random, 256, 1536)
    return aligned(random, side, 1.2 * side), aligned(random, side, 1.2 * side), aligned(random, side, 1.2 * side)


def last_wave(random: Random) -> tuple[int, int, int]:
    """In tiles of 128 by 128 or 256, it has one to three whole waves and at most a quarter more."""
    while True:
        m, n = aligned(random, 512, 8192), aligned(random, 512, 8192)
        waves, rest = divmod(math.ceil(m / 128) * math.ceil(n / random.choice([128, 256])), SMS)
        if 1 <= waves <= 3 and 0 < rest <= SMS // 4:
            return m, n, aligned(random, 2048, 16384)


def unaligned(random: Random) -> tuple[int, int, int]:
    m, n, k = (between(random, 256, 6000) for _ in range(3))
    return m | 1, n | 1, k | 1


def large(random: Random) -> tuple[int, int, int]:
    return aligned(random, 2048, 16384), aligned(random, 2048, 16384), aligned(random, 1024, 16384)


KINDS: dict[str, Callable[[Random], tuple[int, int, int]]] = {
    kind.__name__: kind for kind in (long_k, decoding, small, last_wave, unaligned, large)
}


def products(seed: int, each: int = 10) -> list[Product]:
    """So many of each kind. The storage orders take turns, and one in five is a batch."""
    random, drawn = Random(seed), list[Product]()
    for kind, draw in KINDS.items():
        for number in range(each):
            orders = ["rc", "rr", "cr", "cc"][len(drawn) % 4]
            batch = random.randint(2, 8) if number % 5 == 4 else 1
            m, n, k = draw(random)
            while 2 * m * n * k * batch > MAX_FLOPS or (m + n) * k * batch > 1 << 29:
                m, n, k = draw(random)
            if kind == "decoding" and orders[0] == "c" and m > 1:
                m = math.ceil(m / 8) * 8
            drawn.append(Product(kind, m, n, k, batch, orders))
    return drawn


def rows(seed: int, count: int = 20) -> list[Rows]:
    """The operations take turns, and every other length is odd. Each has from 2^20 to 2^28 elements, or a row."""
    random, drawn = Random(seed), list[Rows]()
    for number in range(count):
        operation = ["softmax", "rms_norm", "layer_norm"][number % 3]
        longest = 160_000 if operation == "softmax" else 65_536
        length = between(random, 256, longest) | 1 if number % 2 else aligned(random, 256, longest)
        drawn.append(Rows(operation, max(1, between(random, 1 << 20, 1 << 28) // length), length))
    return drawn

"""The peers in Triton. Each program takes one row, whose length is a power of two."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax_rows(x: tl.tensor, y: tl.tensor, columns: tl.constexpr) -> None:
    offsets = tl.program_id(0).to(tl.int64) * columns + tl.arange(0, columns)
    row = tl.load(x + offsets).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + offsets, powers / tl.sum(powers))


@triton.jit  # type: ignore[untyped-decorator]
def rms_norm_rows(x: tl.tensor, y: tl.tensor, weight: tl.tensor, columns: tl.constexpr) -> None:
    offsets = tl.program_id(0).to(tl.int64) * columns + tl.arange(0, columns)
    row = tl.load(x + offsets).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / columns + 1e-5)
    tl.store(y + offsets, row * scale * tl.load(weight + tl.arange(0, columns)).to(tl.float32))

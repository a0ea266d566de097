"""Prints how long Triton takes to run a softmax for the first time, and then another specialisation of it.

compare.py runs this in a process of its own, with an empty cache.
"""

import time

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax_rows(x: tl.tensor, y: tl.tensor, columns: tl.constexpr) -> None:
    offsets = tl.program_id(0).to(tl.int64) * columns + tl.arange(0, columns)
    row = tl.load(x + offsets).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + offsets, powers / tl.sum(powers))


def main() -> None:
    for columns in (1024, 4096):
        x = (4 * torch.rand(columns, device="cuda")).bfloat16()
        y = torch.zeros_like(x)
        torch.cuda.synchronize()
        start = time.perf_counter()
        softmax_rows[(1,)](x, y, columns)
        torch.cuda.synchronize()
        print(time.perf_counter() - start)
        torch.testing.assert_close(y.double(), torch.softmax(x.double(), 0), rtol=1e-2, atol=0)


if __name__ == "__main__":
    main()

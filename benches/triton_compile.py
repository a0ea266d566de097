"""Prints how long Triton takes to run a softmax for the first time, and then another specialisation of it.

compare.py runs this in a process of its own, with an empty cache.
"""

import time

import torch

from triton_kernels import softmax_rows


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

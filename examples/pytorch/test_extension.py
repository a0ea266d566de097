"""Checks the extension against PyTorch. It needs a GPU."""

import unittest
from collections.abc import Callable

import torch
import warpsmith_pytorch as ours

VIEWS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "contiguous": lambda t: t,
    "transposed": lambda t: t.permute(2, 0, 1),
    "strided, with an offset": lambda t: t[1::2, 3:, ::5],
    "one column": lambda t: t[:, 7, 9],
    "a scalar": lambda t: t[1, 2, 3],
    "empty": lambda t: t[:, :0],
}
SLEEP_CYCLES = 200_000_000


def normal() -> torch.Tensor:
    return torch.randn(9, 37, 101, device="cuda")


class Extension(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def test_every_view_gets_pytorchs_result_and_nothing_beside_it_changes(self) -> None:
        for name, view in VIEWS.items():
            with self.subTest(name):
                x, y = view(normal()), normal()
                expected = y.clone()
                view(expected).add_(1.5 * x)
                ours.saxpy(1.5, x, view(y))
                self.assertTrue(torch.equal(y, expected))
                self.assertTrue(torch.equal(ours.square(x), x * x))

    def test_a_broadcast_tensor_can_be_read_but_not_written(self) -> None:
        row, y = normal()[0, 0], torch.zeros(5, 101, device="cuda")
        ours.saxpy(1.0, row.expand(5, 101), y)
        self.assertTrue(torch.equal(y, row.expand(5, 101)))
        with self.assertRaisesRegex(ValueError, "share memory"):
            ours.saxpy(1.0, y, row.expand(5, 101))

    def test_kernels_are_queued_in_order_on_the_current_stream(self) -> None:
        for stream in torch.cuda.default_stream(), torch.cuda.Stream():
            with torch.cuda.stream(stream):
                # The first turn loads the kernels, which waits for the GPU.
                for _ in range(2):
                    x, y = torch.zeros(1000, device="cuda"), torch.ones(1000, device="cuda")
                    torch.cuda._sleep(SLEEP_CYCLES)
                    x.fill_(3)
                    ours.saxpy(2.0, x, y)
                    has_waited = stream.query()
                    result = ours.square(y) + 1
                    self.assertEqual(result.tolist(), [50.0] * 1000)
                self.assertFalse(has_waited)

    def test_autograd_notices_a_write_to_what_it_has_saved(self) -> None:
        saved = normal()
        loss = (normal().requires_grad_() * saved).sum()
        ours.saxpy(1.0, normal(), saved)
        with self.assertRaisesRegex(RuntimeError, "inplace operation"):
            loss.backward()

    def test_wrong_input_is_an_error(self) -> None:
        x = normal()
        for error, message, wrong in [
            (TypeError, "expected `f32`, and got .* of `f64`", x.double()),
            (TypeError, "of `bf16`", x.bfloat16()),
            (TypeError, "of `bool`", x > 0),
            (TypeError, "expected a tensor", [1.0]),
            (ValueError, "on a GPU, not cpu", x.cpu()),
            (ValueError, "x has the shape", x[1:]),
            (BufferError, "require gradient", x.clone().requires_grad_()),
        ]:
            for pair in (x, wrong), (wrong, x):
                with self.subTest(message), self.assertRaisesRegex(error, message):
                    ours.saxpy(1.0, *pair)

    def test_no_memory_is_kept(self) -> None:
        def used() -> tuple[int, int]:
            for _ in range(500):
                ours.square(torch.ones(1 << 20, device="cuda"))
            ours.synchronize(torch.empty(0, device="cuda"))
            torch.cuda.empty_cache()
            return torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]

        self.assertEqual(used(), used())


if __name__ == "__main__":
    unittest.main()

"""Attention, forward and backward, on 16,384 tokens with a width of 2,048."""

import itertools
import math
import random
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from families.products import normal
from measure import NO_CACHES, OWN_LIMIT, Ask, Row, batch_seconds, medians, our_side, pytorch, summary

TOKENS = 16384
WIDTH = 2048
SIZES = (64, 128, 256)
LENGTHS = (1024, 4096, 16384)
# The speed follows the card's power limit from moment to moment, so the turns are many and short.
TURNS = 15
TURN_SECONDS = 0.015
COMPILE_LIMIT_MILLISECONDS = 1000.0
WINDOW = 1024
CAP = 50
ERROR_SHAPES = 24

Work = Callable[[], object]


def in_turns(ask: Ask, case: str, peer: Work) -> tuple[float, float]:
    """The seconds that a call takes on each side. `case` is the line that prepares ours."""
    ask(case)
    peer()
    calls = max(2, round(TURN_SECONDS / batch_seconds(peer, 2)))
    turns = [(ask(str(calls)), batch_seconds(peer, calls)) for _ in range(TURNS)]
    return statistics.median(ours for ours, _ in turns), statistics.median(theirs for _, theirs in turns)


def fused(backend: str, *inputs: Any, **options: Any) -> Any:
    torch = pytorch()
    with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)):
        return torch.nn.functional.scaled_dot_product_attention(*inputs, **options)


def check(found: Any, q: Any, k: Any, v: Any, change: Callable[[Any], Any] = lambda scores: scores) -> None:
    """The last query of the last head, which sees every key that `change` does not hide."""
    q, k, v = (tensor[-1, -1].double() for tensor in (q, k, v))
    expected = change(k @ q[-1] / math.sqrt(len(q[-1]))).softmax(0) @ v
    pytorch().testing.assert_close(found[-1, -1, -1].double(), expected, rtol=2e-2, atol=2e-3)


def cell(ask: Ask, family: str, kind: str, size: int, length: int, is_causal: bool) -> Row:
    batch, heads = TOKENS // length, WIDTH // size
    is_backward = kind.startswith("backward")
    q, k, v, d_output = (normal(batch, length, heads, size).transpose(1, 2) for _ in range(4))
    inputs = [tensor.requires_grad_(is_backward) for tensor in (q, k, v)]
    backend, against = ("FLASH_ATTENTION", "FlashAttention-2") if kind == "portable" else ("CUDNN_ATTENTION", "cuDNN")

    def forward() -> Any:
        return fused(backend, *inputs, is_causal=is_causal)

    output = forward()
    check(output, q, k, v)

    def backward() -> object:
        return pytorch().autograd.grad(output, inputs, d_output, retain_graph=True)

    case = f"{kind} {batch} {length} {heads} {size} {int(is_causal)}"
    ours, peer = in_turns(ask, case, backward if is_backward else forward)
    teraflops = (10e-12 if is_backward else 4e-12) * TOKENS * WIDTH * length / (2 if is_causal else 1)
    name = f"{family}/shape/{size}/{length}/{'causal' if is_causal else 'full'}"
    return Row(name, against, "TFLOP/s", teraflops / ours, teraflops / peer)


def cells(family: str, kind: str, sizes: tuple[int, ...], lengths: tuple[int, ...]) -> Iterator[Row]:
    ratios = []
    with our_side("attention") as ask:
        for size, length, is_causal in itertools.product(sizes, lengths, (False, True)):
            row = cell(ask, family, kind, size, length, is_causal)
            ratios.append(row.ours / row.peer)
            yield row
    yield from summary(f"{family}/all", row.against, ratios)


def attention() -> Iterator[Row]:
    yield from cells("attention", "forward", SIZES, LENGTHS)

    def first_launch() -> list[float]:
        with our_side("attention", **NO_CACHES) as ask:
            return [ask("forward 1 1024 16 128 0")]

    yield Row("attention/compile", OWN_LIMIT, "ms", 1e3 * medians(first_launch)[0], COMPILE_LIMIT_MILLISECONDS)


def attention_backward() -> Iterator[Row]:
    yield from cells("attention_backward", "backward", SIZES[:2], LENGTHS[1:])
    yield from cells("attention_backward/repeatable", "backward-repeatable", SIZES[:2], LENGTHS[1:])


def attention_portable() -> Iterator[Row]:
    yield from cells("attention_portable", "portable", SIZES, LENGTHS)


def attention_flex() -> Iterator[Row]:
    """FlexAttention's block mask is made before the timing. Our side finds its empty tiles in each call."""
    torch = pytorch()
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    batch, heads, length, size = 2, 16, 8192, 128
    q, k, v = (normal(batch, heads, length, size) for _ in range(3))
    compiled = torch.compile(flex_attention)
    blocks = create_block_mask(lambda _, __, i, j: (i >= j) & (i - j < WINDOW), None, None, length, length)
    is_hidden = torch.arange(length, device="cuda") < length - WINDOW

    def capped(score: Any, *_: Any) -> Any:
        return CAP * torch.tanh(score / CAP)

    def window() -> Any:
        return compiled(q, k, v, block_mask=blocks)

    def soft_cap() -> Any:
        return compiled(q, k, v, score_mod=lambda score, _, __, ___, ____: capped(score))

    check(window(), q, k, v, lambda scores: scores.masked_fill(is_hidden, -math.inf))
    check(soft_cap(), q, k, v, capped)
    in_window = (length - WINDOW / 2) * WINDOW
    with our_side("attention") as ask:
        for kind, peer, scores in [
            ("window-function", window, in_window),
            ("window", window, in_window),
            ("soft-cap", soft_cap, length * length),
        ]:
            ours, theirs = in_turns(ask, f"{kind} {batch} {length} {heads} {size} 0", peer)
            teraflops = 4e-12 * batch * heads * size * scores
            yield Row(f"attention_flex/{kind}", "FlexAttention", "TFLOP/s", teraflops / ours, teraflops / theirs)


def with_gradients(function: Callable[..., Any], inputs: list[Any], d_output: Any) -> list[Any]:
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*inputs)
    return [output.detach(), *pytorch().autograd.grad(output, inputs, d_output)]


def errors_of(ask: Ask, path: Path, draw: random.Random) -> list[tuple[float, float]]:
    """Each side's largest error in the output and in each gradient, for one random shape."""
    torch = pytorch()
    from torch.nn.attention.bias import causal_lower_right

    name, dtype = draw.choice([("f16", torch.float16), ("bf16", torch.bfloat16)])
    batch, key_heads, group = draw.randint(1, 3), draw.randint(1, 3), draw.choice([1, 1, 4])
    queries, keys = sorted(round(2 ** draw.uniform(3, 11)) for _ in range(2))
    size, is_causal = draw.choice([40, 64, 80, 96, 128, 128, 192, 256]), draw.random() < 0.5
    shapes = [(batch, key_heads * group, queries, size), (batch, key_heads, keys, size)]
    *inputs, d_output = (torch.randn(shapes[axis], device="cuda", dtype=dtype) for axis in (0, 1, 1, 0))
    inputs[0] *= draw.choice([1, 1, 4])

    mask = torch.ones(queries, keys, dtype=torch.bool, device="cuda").tril(keys - queries if is_causal else keys)
    bias = causal_lower_right(queries, keys) if is_causal else None
    wide = [tensor.double() for tensor in inputs]
    exact = with_gradients(lambda *x: fused("MATH", *x, attn_mask=mask, enable_gqa=True), wide, d_output.double())
    peer = with_gradients(lambda *x: fused("FLASH_ATTENTION", *x, attn_mask=bias, enable_gqa=True), inputs, d_output)

    torch.cat([tensor.flatten() for tensor in (*inputs, d_output)]).view(torch.int16).cpu().numpy().tofile(path)
    ask(f"{name} {path} {batch} {key_heads * group} {key_heads} {queries} {keys} {size} {int(is_causal)}")
    ours = torch.frombuffer(bytearray(path.read_bytes()), dtype=dtype).cuda().split([each.numel() for each in exact])
    return [
        (float((own - right.flatten()).abs().max()), float((other - right).abs().max()))
        for own, other, right in zip(ours, peer, exact, strict=True)
    ]


def attention_errors(seed: int) -> Iterator[Row]:
    """For each result, the shape on which our error against `f64` is the largest multiple of PyTorch's."""
    draw = random.Random(seed)
    pytorch().manual_seed(seed)
    with our_side("attention") as ask, tempfile.TemporaryDirectory() as folder:
        errors = [errors_of(ask, Path(folder) / "tensors", draw) for _ in range(ERROR_SHAPES)]
    for name, pairs in zip(["output", "dq", "dk", "dv"], zip(*errors, strict=True), strict=True):
        ours, peer = max(pairs, key=lambda pair: pair[0] / pair[1])
        yield Row(f"attention_errors/{name}/worst", "PyTorch", "1e-3", 1e3 * ours, 1e3 * peer)

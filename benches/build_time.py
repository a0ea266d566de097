"""Measures what `#[kernel]` adds to a debug rebuild, beside the same functions without it. It needs no GPU."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LINES = [
    "a = a * {n}.5 + x[(i + {n}) % x.len()];",
    "if a > {n}.0 {{ b += i as u32 ^ {n}; }}",
    "b = b.wrapping_mul({n}).rotate_left(3);",
    "for k in 0..{n} {{ a += x[k].abs(); }}",
]


def program(bodies: list[list[str]], marked: bool) -> str:
    functions, calls = [], []
    for index, lines in enumerate(bodies):
        head = f"{'#[kernel]' if marked else ''} fn k{index}(i: usize, x: &[f32], y: &mut [f32]) {{"
        functions += [head, "let (mut a, mut b) = (x[i], 1u32);", *lines, "y[i] = a + b as f32;", "}"]
        calls.append(
            f"k{index}::launch(&d, Grid::cover(1), 0, &x, &mut y)?;" if marked else f"k{index}(0, &x, &mut y);"
        )
    data = "(d.zeros(99)?, d.zeros(1)?)" if marked else "([0.0; 99], [0.0]); drop(d)"
    main = [
        "fn main() -> warpsmith::Result<()> {",
        f"let d = Device::open()?; let (x, mut y) = {data};",
        *calls,
        "Ok(()) }",
    ]
    return "\n".join(["use warpsmith::prelude::*;", *functions, *main])


def kernels(edit: int) -> list[list[str]]:
    """50 functions of 40 lines. An edit adds a line to the first, and so moves all the others."""
    bodies = [[LINES[line % 4].format(n=index + line + 1) for line in range(36)] for index in range(50)]
    bodies[0] += ["a += 1.0;"] * edit
    return bodies


def literals(edit: int) -> list[list[str]]:
    return [[f"a = a * {line + edit}.5 + {line}.25; b += 1u32;" for line in range(1000)]]


def rebuild_seconds(crate: Path, bodies: Callable[[int], list[list[str]]], marked: bool) -> float:
    times = []
    for edit in range(4):
        (crate / "src/main.rs").write_text(program(bodies(edit), marked))
        start = time.perf_counter()
        environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target/build-time")}
        subprocess.run(["cargo", "build", "--quiet"], cwd=crate, env=environment, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        crate = Path(folder)
        (crate / "src").mkdir()
        manifest = f"[package]\nname = 'timed'\nedition = '2024'\n[dependencies]\nwarpsmith.path = '{ROOT}'\n"
        (crate / "Cargo.toml").write_text(manifest)
        shutil.copy(ROOT / "Cargo.lock", crate)
        for name, bodies in (("50 kernels of 40 lines", kernels), ("2,000 literals", literals)):
            plain, marked = (rebuild_seconds(crate, bodies, marked) for marked in (False, True))
            print(f"{name}: {marked:.2f} s, against {plain:.2f} s unmarked: {marked / plain:.1f} times", flush=True)


if __name__ == "__main__":
    main()

"""Runs many random programs in batches, those that rustc may refuse among them.

Usage, from the project's root: python3 tests/random/soak.py FIRST_SEED COUNT

A program that rustc refuses is counted, and its batch is built again without it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

BATCH = 250
CARGO = ["cargo", "test", "--quiet", "--package", "warpsmith-random", "--test", "random"]


def seeds_of(span: dict[str, Any]) -> Iterator[int]:
    """Yields the seed of the program that a span is in, or that its macro was called from."""
    if found := re.search(r"seed_(\d+)\.rs$", span["file_name"]):
        yield int(found[1])
    elif span["expansion"]:
        yield from seeds_of(span["expansion"]["span"])


def build(environment: dict[str, str]) -> dict[int, str]:
    """Returns rustc's first error for each program that it refuses."""
    built = subprocess.run(
        [*CARGO, "--no-run", "--message-format=json"], env=environment, stdout=subprocess.PIPE, check=False
    )
    refused: dict[int, str] = {}
    for line in built.stdout.splitlines():
        message = json.loads(line).get("message", {})
        if message.get("level") == "error":
            for span in message["spans"]:
                for seed in seeds_of(span):
                    refused.setdefault(seed, message["message"])
    if built.returncode and not refused:
        sys.exit("the build fails outside the programs")
    return refused


def run_batch(first: int, count: int) -> Counter[str]:
    """Prints each program that is refused or fails, and returns how many had each outcome."""
    environment = os.environ | {
        "WARPSMITH_RANDOM_SEED": str(first),
        "WARPSMITH_RANDOM_PROGRAMS": str(count),
        "WARPSMITH_RANDOM_REFUSED": "",
    }
    outcomes = Counter[str]()
    for selection in [{"WARPSMITH_RANDOM_DOUBTFUL": "only"}, {}]:
        while refused := build(environment | selection):
            for seed, error in refused.items():
                print(f"seed {seed} is refused by rustc: {error}")
                environment["WARPSMITH_RANDOM_REFUSED"] += f" {seed}"
            outcomes["are refused"] += len(refused)
    ran = subprocess.run([*CARGO, "--", "--nocapture"], env=environment, capture_output=True, text=True, check=False)
    print(ran.stdout, ran.stderr if ran.returncode else "", flush=True)
    totals = re.findall(r"(\d+) (agree|are refused|fail),", ran.stdout)
    if not totals:
        sys.exit(f"the batch from seed {first} crashes")
    outcomes["failed batches"] += ran.returncode != 0
    return outcomes + Counter({outcome: int(number) for number, outcome in totals})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    end = arguments.first_seed + arguments.count
    outcomes = Counter[str]()
    for first in range(arguments.first_seed, end, BATCH):
        outcomes += run_batch(first, min(BATCH, end - first))
    print("in all:", ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in ["agree", "are refused", "fail"]))
    sys.exit(outcomes["failed batches"] > 0 or 5 * outcomes["are refused"] >= arguments.count)


if __name__ == "__main__":
    main()

"""Runs the workload: main.py INPUT COUNT."""

import builtins
import os
import sys
from pathlib import Path

from step import step  # type: ignore[import-not-found]

RETRIES = 0
CHECKS = 1 + RETRIES
REMEMBERED = 16
known: dict[int, int] = {}


def template_key(position: int) -> int:
    return position % 4


def remember(key: int, value: int) -> None:
    known[key] = value
    if len(known) > REMEMBERED:
        del known[next(iter(known))]


def template(position: int, documents: list[str]) -> int:
    key = template_key(position)
    if key in known:
        return known[key]
    value = int(step(documents[position % 4]))
    remember(key, value)
    return value


def process(text: str) -> int:
    result = 0
    for _ in range(CHECKS):
        result = step(text)
    return result


def main() -> None:
    vars(builtins)["MUTANT"] = int(os.environ.get("MUTANT", "0"))
    documents = Path(sys.argv[1]).read_text().split("\f")
    total = 0
    for position in range(int(sys.argv[2])):
        total += process(documents[position % len(documents)])
        total += template(position, documents)
    print(total)


main()

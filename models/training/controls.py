"""Counts false alarms and false blame on the cases of `generate.py --controls`: controls.py HOTDIFF CASES"""

import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

from collect import HERE, Case, Row, cases_in

RECORDERS = {"rust": "perf", "c": "perf", "python": "py-spy", "javascript": "V8"}
RECIPES = tomllib.loads((HERE / "packages.toml").read_text())


def answer(report: Row) -> str:
    return "regression, blamed on the diff" if report.get("explained") else str(report["verdict"])


def answers(case: Case) -> Iterator[tuple[str, str]]:
    """Each row of the table that this case counts in, with hotdiff's answer."""
    recorder = RECORDERS[RECIPES[case.folder.name]["language"]]
    for one, other in permutations(case.truth["after"], 2):
        yield f"one build against itself, one run a side, {recorder}", answer(case.report("compare", [one], [other]))

    for runs in (3, 1):
        if case.truth["expect"] == "pass":
            yield f"harmless edits, {runs} run(s) a side", answer(case.triage(runs, "--model", "none"))
        else:
            yield "only the input changed", answer(case.triage(runs, "--model", "none"))
            # A stated mode makes hotdiff pass over the arguments that perf recorded.
            yield "the same, with no arguments to go by", answer(case.triage(runs, "--model", "none", "--mode", "total"))


def main() -> None:
    table: dict[str, Counter[str]] = defaultdict(Counter)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda case: list(answers(case)), cases_in(*sys.argv[1:3])):
            for row, given in found:
                table[row][given] += 1

    for row, counts in sorted(table.items()):
        print(f"{row}: {dict(sorted(counts.items()))} of {counts.total()}")


if __name__ == "__main__":
    main()

"""Runs hotdiff on the generated cases and saves its numbers: collect.py HOTDIFF CASES [--model]

This writes features.csv and verdicts.csv, and with --model the model's signals to signals.npz.
"""

import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
# Beyond these, only culprits are kept. The rest have next to no evidence.
MOST_CANDIDATES = 15
# A suspect that names more lines than this is too broad to count as an answer.
MOST_LINES = 80
Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    hotdiff: str
    folder: Path
    number: int
    truth: Row

    def key(self, runs: int) -> Row:
        kind, expect = self.truth["kind"], self.truth["expect"]
        return {"package": self.folder.name, "case": self.number, "runs": runs, "kind": kind, "expect": expect}

    def report(self, command: str, before: list[str], after: list[str], *flags: str) -> Row:
        words = [self.hotdiff, command, "--format", "json", "--symbols", "../builds", *flags]
        words += ["--before", *before, "--after", *after]
        done = subprocess.run(words, cwd=self.folder / "profiles", capture_output=True, text=True, check=False)
        if not done.stdout:
            sys.exit(f"{self.folder.name} {self.number}: {done.stderr}")
        report: Row = json.loads(done.stdout)
        return report

    def triage(self, runs: int, *flags: str) -> Row:
        diff = ("--repo", "../repo", "--base", self.truth["base"], "--head", self.truth["head"])
        return self.report("triage", self.truth["before"][-runs:], self.truth["after"][:runs], *diff, *flags)

    def is_culprit(self, suspect: Row) -> bool:
        named = lines_of(suspect["locations"])
        return len(named) <= MOST_LINES and bool(named & lines_of(self.truth["culprits"]))

    def measure(self) -> tuple[list[Row], list[Row]]:
        """The rows of features.csv and of verdicts.csv."""
        features, verdicts = [], []
        for runs in (3, 1):
            report = self.triage(runs, "--model", "none", "--suspects", "65535")
            verdicts.append(self.key(runs) | verdict_of(report))
            for place, suspect in enumerate(report["suspects"]):
                if (is_culprit := self.is_culprit(suspect)) or place < MOST_CANDIDATES:
                    row = self.key(runs) | {"suspect": suspect["id"], "culprit": int(is_culprit)}
                    features.append(row | rounded(suspect["evidence"]["features"]))
            if report["innocence"]:
                row = self.key(runs) | {"suspect": "none", "culprit": int(self.truth["expect"] != "explained")}
                features.append(row | rounded(report["innocence"]["features"]))
        return features, verdicts

    def signals(self) -> Iterator[tuple[str, list[float]]]:
        for suspect in self.triage(3, "--model", "smollm2-135m", "--model-states", "--suspects", "65535")["suspects"]:
            if (evidence := suspect["evidence"]).get("state"):
                key = f"{self.folder.name}/{self.number}/{suspect['id']}"
                yield key, [evidence["model"], evidence["surprise"], *evidence["state"]]


def lines_of(places: list[Row]) -> set[tuple[str, int]]:
    return {(place["file"], line) for place in places for line in range(place["lines"][0], place["lines"][1] + 1)}


def rounded(values: dict[str, float]) -> Row:
    return {name: f"{value:.2g}" for name, value in values.items() if value >= 0.005}


def verdict_of(report: Row) -> Row:
    figures = {"change": report["delta"]["change"], "shape": report["noise"]["shape"]}
    return {"verdict": report["verdict"]} | {name: round(value, 3) for name, value in figures.items()}


def save(name: str, rows: list[Row]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with (HERE / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def cases_in(hotdiff: str, folder: str) -> list[Case]:
    return [
        Case(str(Path(hotdiff).resolve()), path.parent, number, truth)
        for path in sorted(Path(folder).resolve().glob("*/cases.json"))
        for number, truth in enumerate(json.loads(path.read_text()))
    ]


def main() -> None:
    hotdiff, folder, *flags = sys.argv[1:]
    cases = cases_in(hotdiff, folder)
    if flags == ["--model"]:
        signals = dict(pair for case in cases if case.truth["expect"] == "explained" for pair in case.signals())
        values = np.array(list(signals.values()), dtype=np.float16)
        np.savez_compressed(HERE / "signals.npz", keys=list(signals), values=values)
        return
    with ThreadPoolExecutor(2) as pool:
        measured = list(pool.map(Case.measure, cases))
    save("features.csv", [row for features, _ in measured for row in features])
    save("verdicts.csv", [row for _, verdicts in measured for row in verdicts])


if __name__ == "__main__":
    main()

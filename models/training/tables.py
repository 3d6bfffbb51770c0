"""The saved tables, as arrays."""

import csv
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
KEYS = ("package", "case", "runs", "kind", "expect", "suspect", "culprit")
Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class Triage:
    """One regression. Its last row is the answer that the diff is innocent."""

    package: str
    case: str
    runs: int
    kind: str
    suspects: list[str]
    # The feature in each column.
    names: list[str]
    features: Numbers
    is_right: NDArray[np.bool_]
    # The relative growth of the total, and the share of the samples that moved between functions.
    growth: float
    shape: float

    def is_explained(self) -> bool:
        return not self.is_right[-1]


def rows(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="") as file:
        return list(csv.DictReader(file))


def triages() -> list[Triage]:
    """Every case whose verdict was a regression."""
    table = rows("features.csv")
    names = sorted(set(table[0]) - set(KEYS))
    verdicts = {tuple(row[key] for key in KEYS[:4]): row for row in rows("verdicts.csv")}
    found = []
    for (package, case, runs, kind), group in groupby(table, lambda row: tuple(row[key] for key in KEYS[:4])):
        own = list(group)
        features = np.array([[float(row[name] or 0) for name in names] for row in own])
        is_right = np.array([row["culprit"] == "1" for row in own])
        change, shape = (float(verdicts[package, case, runs, kind][name]) for name in ("change", "shape"))
        suspects = [row["suspect"] for row in own]
        found.append(Triage(package, case, int(runs), kind, suspects, names, features, is_right, change, shape))
    return found


def signals() -> dict[str, Numbers]:
    """By `package/case/suspect`: the names' log-likelihood, the surprise, and the state."""
    with np.load(HERE / "signals.npz") as saved:
        return dict(zip(saved["keys"].tolist(), saved["values"].astype(np.float64), strict=True))

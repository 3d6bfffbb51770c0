"""The saved table of features, as arrays."""

import csv
import json
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from recipe import HERE

Numbers = NDArray[np.float64]
# The weight of each feature before any case is seen. It also says which features there are.
PRIOR: dict[str, float] = json.loads((HERE / "prior.json").read_text())
SIGNALS = ("names", "surprise")


@dataclass(frozen=True)
class Triage:
    """One regression. Its last row is the answer that the diff is innocent."""

    package: str
    # It has a column for each feature of the prior.
    features: Numbers
    is_right: NDArray[np.bool_]
    # The model's `SIGNALS`, by the row of each change that it read.
    signals: dict[int, list[float]]
    # The relative growth of the total, and the share of the samples that moved between functions.
    growth: float
    shape: float

    def is_explained(self) -> bool:
        return not self.is_right[-1]


def triage_of(rows: list[dict[str, str]]) -> Triage:
    return Triage(
        package=rows[0]["package"],
        features=np.array([[float(row.get(name) or 0) for name in PRIOR] for row in rows]),
        is_right=np.array([row["culprit"] == "1" for row in rows]),
        signals={position: [float(row[name]) for name in SIGNALS] for position, row in enumerate(rows) if row.get(SIGNALS[0])},
        growth=float(rows[-1]["growth"]),
        shape=float(rows[-1]["shape"]),
    )


def triages() -> list[Triage]:
    """Returns every case of the training split whose profiles show a regression."""
    with (HERE / "features.csv").open(newline="") as file:
        groups = groupby(csv.DictReader(file), lambda row: (row["package"], row["case"], row["kind"]))
        return [triage_of(list(rows)) for _, rows in groups]

"""Fits the ranker to the saved tables, writes models/ranker.json, and prints its scores.

Every score is of packages that the fit did not see.
"""

import json
from dataclasses import dataclass
from functools import partial

import choice
import numpy as np
import signals
import tables
from choice import Choice, shares
from tables import HERE, Numbers, Triage

FOLDS = 10
# Generated cases lack much of what real releases have, such as large rewrites. So the fit starts
# from weights that were set by looking at real ones, and keeps them as far as its cases allow.
PRIOR, PENALTY = json.loads((HERE / "prior.json").read_text()), 10.0
# Evidence against a change. Every other feature of a change can only speak for it.
AGAINST = ("carried", "reworded", "test", "woke")
# These mirror crates/rank/src/ranking.rs.
RIVALS, MEASURED, MOSTLY, MOST_INNOCENCE_OF_INPUT = 10, 0.15, 0.4, 0.1
# `high` must be right nine times in ten on programs that are harder than these.
HIGH_PRECISION = 0.93
# Blaming an innocent diff is this much worse than failing to explain a guilty one.
FALSE_BLAME = 2


@dataclass(frozen=True)
class Scored:
    """A case, with the scores of a fit that has not seen its package."""

    triage: Triage
    fold: int
    scores: Numbers
    growth: Numbers
    chain: Numbers

    def order(self) -> list[int]:
        return [int(at) for at in np.argsort(-self.scores[:-1], kind="stable")]

    def shares(self) -> Numbers:
        rivals = [*self.order()[:RIVALS], -1]
        found = np.zeros(len(self.scores))
        found[rivals] = shares(self.scores[rivals])
        return found

    def confidences(self, thresholds: dict[str, float]) -> list[int]:
        """0 is low, 1 medium and 2 high."""
        *own, innocent = self.shares()
        is_high = (np.array(own) >= thresholds["high"]) & (self.growth >= MOSTLY)
        is_tied = np.maximum(self.growth, self.chain) >= MEASURED
        is_medium = (np.array(own) >= thresholds["medium"] * max(own, default=0)) & is_tied
        ceiling = MOST_INNOCENCE_OF_INPUT if self.triage.looks_like_more_input else 1
        is_guilty = innocent <= min(thresholds["innocent"] * max(own, default=0), ceiling)
        return [int(level) for level in np.where(is_high, 2, is_medium) * is_guilty]

    def place(self, thresholds: dict[str, float], votes: Numbers | float = 0.0) -> int:
        """Of the first culprit in the report, counted from 0."""
        levels, scores = self.confidences(thresholds), self.scores[:-1] + votes
        order = sorted(range(len(levels)), key=lambda at: (-levels[at], -scores[at]))
        return next((place for place, at in enumerate(order) if self.triage.is_right[at]), 99)


def fit_evidence(names: list[str], triages: list[Triage]) -> Numbers:
    bounds = [(None, None) if name == "innocent" else (None, 0) if name in AGAINST else (0, None) for name in names]
    centre = np.array([PRIOR.get(name, 0.0) for name in names])
    return choice.fit([Choice(it.features, it.is_right) for it in triages], PENALTY, bounds, centre)


def cross_validate(names: list[str], triages: list[Triage]) -> list[Scored]:
    folds = {package: at % FOLDS for at, package in enumerate(sorted({it.package for it in triages}))}
    weights = [fit_evidence(names, [it for it in triages if folds[it.package] != fold]) for fold in range(FOLDS)]
    growth, chain = names.index("most_growth"), names.index("best_chain")
    return [
        Scored(it, fold, it.features @ weights[fold], it.features[:-1, growth], it.features[:-1, chain])
        for it in triages
        for fold in [folds[it.package]]
    ]


def by_confidence(scored: list[Scored], thresholds: dict[str, float], level: int) -> list[bool]:
    """Whether each suspect of this confidence is a culprit. Of the low ones, only the first five count."""
    return [
        bool(it.triage.is_right[at])
        for it in scored
        for levels in [it.confidences(thresholds)]
        for at in it.order()[:5]
        if levels[at] == level
    ]


def calibrate(scored: list[Scored]) -> dict[str, float]:
    thresholds = {"high": 0.99, "medium": 0.25, "innocent": 0.5, "listed": 0.02}

    def cost(innocent: float) -> int:
        answers = [(any(it.confidences(thresholds | {"innocent": innocent})), it.triage.is_explained()) for it in scored]
        return FALSE_BLAME * answers.count((True, False)) + answers.count((False, True))

    thresholds["innocent"] = min((0.5, 1.0, 1.5), key=cost)
    for high in np.arange(0.6, 0.99, 0.05).round(2):
        if np.mean(by_confidence(scored, thresholds | {"high": high}, 2)) >= HIGH_PRECISION:
            return thresholds | {"high": float(high)}
    return thresholds


def share_of(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / max(len(outcomes), 1):.0%})"


def report_ranking(scored: list[Scored], thresholds: dict[str, float]) -> None:
    explained = [it for it in scored if it.triage.is_explained()]

    def line(label: str, cases: list[Scored]) -> None:
        places = [it.place(thresholds) for it in cases]
        first, early = (share_of([place < limit for place in places]) for limit in (1, 3))
        print(f"  {label:22} first {first:20} in the first three {early}")

    print("Where the verdict is a regression, by evidence alone:")
    for runs in (3, 1):
        line(f"{runs} run(s) a side", [it for it in explained if it.triage.runs == runs])
    for kind in sorted({it.triage.kind for it in explained}):
        line(kind, [it for it in explained if (it.triage.runs, it.triage.kind) == (3, kind)])
    for level, name in enumerate(("low", "medium", "high")):
        print(f"  {name:6} suspects that are culprits: {share_of(by_confidence(scored, thresholds, level))}")
    for is_explained, label in ((True, "the diff holds the cause"), (False, "it does not")):
        own = [it for it in scored if it.triage.is_explained() == is_explained]
        print(f"  `explained` is right where {label}:", share_of([any(it.confidences(thresholds)) == is_explained for it in own]))


def main() -> None:
    names, triages = tables.triages()
    scored = cross_validate(names, triages)
    thresholds = calibrate(scored)
    report_ranking(scored, thresholds)
    weights = dict(zip(names, fit_evidence(names, triages).round(2).tolist(), strict=True))
    shortlists = [
        signals.Shortlist(it.triage, it.fold, it.scores[:-1], partial(it.place, thresholds))
        for it in scored
        if it.triage.runs == 3 and it.triage.is_explained()
    ]
    ranker = {"weights": weights, "thresholds": thresholds} | signals.fit_and_report(shortlists)
    lines = [f'  "{key}": {json.dumps(value, indent=None if key == "head" else 4)}' for key, value in ranker.items()]
    (HERE.parent / "ranker.json").write_text("{\n" + ",\n".join(lines).replace("\n}", "\n  }") + "\n}\n")


if __name__ == "__main__":
    main()

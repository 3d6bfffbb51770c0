"""Fits the weights of the language model's signals on top of the evidence, and measures their worth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import choice
import numpy as np
import tables
from choice import Choice
from tables import Numbers, Triage

MODEL = "smollm2-135m"
NAMES = ("names", "surprise", "head")
# These mirror crates/rank/src/opinion.rs.
SPREADS, LARGEST = np.array([2.0, 1.0, 1.0]), 2.0
PENALTY, HEAD_PENALTY = 1.0, 300.0
ATTEMPTS = {"names": [0], "surprise": [1], "head": [2], "names and surprise": [0, 1], "all three": [0, 1, 2]}


@dataclass(frozen=True)
class Shortlist:
    triage: Triage
    fold: int
    # By a fit of the evidence that has not seen this package.
    scores: Numbers
    # The place of the culprit, given each suspect's votes.
    place: Callable[[Numbers], int]


@dataclass(frozen=True)
class Read:
    """The suspects of a shortlist that the model read."""

    shortlist: Shortlist
    rows: list[int]
    # Less their mean over the shortlist.
    values: Numbers

    def signals(self, direction: Numbers) -> Numbers:
        raw = np.column_stack([self.values[:, :2], self.values[:, 2:] @ direction])
        return np.asarray(np.clip(raw / SPREADS, -LARGEST, LARGEST))

    def choice(self, rows: Numbers, with_evidence: bool) -> Choice:
        return Choice(rows, self.shortlist.triage.is_right[self.rows], self.shortlist.scores[self.rows] * with_evidence)

    def is_first(self, votes: Numbers, with_evidence: bool) -> bool:
        if not with_evidence:
            return bool(self.shortlist.triage.is_right[self.rows[int(np.argmax(votes))]])
        everyone = np.zeros(len(self.shortlist.scores))
        everyone[self.rows] = votes
        return self.shortlist.place(everyone) == 0


def fit_head(reads: list[Read]) -> Numbers:
    """It learns without the evidence, which leaves too few mistakes to learn from."""
    spread: Numbers = np.concatenate([it.values[:, 2:] for it in reads]).std(axis=0)
    return choice.fit([it.choice(it.values[:, 2:] / spread, False) for it in reads], HEAD_PENALTY) / spread


def held_out_signals(reads: list[Read]) -> list[Numbers]:
    folds = {it.shortlist.fold for it in reads}
    heads = {fold: fit_head([it for it in reads if it.shortlist.fold != fold]) for fold in folds}
    return [it.signals(heads[it.shortlist.fold]) for it in reads]


def fit_weights(reads: list[Read], signals: list[Numbers], columns: list[int], with_evidence: bool) -> Numbers:
    choices = [it.choice(own[:, columns], with_evidence) for it, own in zip(reads, signals, strict=True)]
    return choice.fit(choices, PENALTY, [(0, None)] * len(columns))


def firsts(reads: list[Read]) -> dict[tuple[str, bool], Numbers]:
    """For each attempt, alone and with the evidence: in which cases the culprit comes first."""
    found = {(name, both): np.zeros(len(reads)) for name in ATTEMPTS for both in (False, True)}
    for fold in {it.shortlist.fold for it in reads}:
        seen = [it for it in reads if it.shortlist.fold != fold]
        head, signals = fit_head(seen), held_out_signals(seen)
        for (name, both), outcomes in found.items():
            weights = fit_weights(seen, signals, ATTEMPTS[name], both)
            for at, it in enumerate(reads):
                if it.shortlist.fold == fold:
                    outcomes[at] = it.is_first(it.signals(head)[:, ATTEMPTS[name]] @ weights, both)
    return found


def interval(gains: Numbers, packages: list[str]) -> str:
    """95%, by resampling whole packages."""
    groups = np.unique(packages, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, gains), np.bincount(groups)
    drawn = np.random.default_rng(1).integers(len(sums), size=(4000, len(sums)))
    low, high = 100 * np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return f"{100 * gains.mean():+.1f} points ({low:+.1f} to {high:+.1f})"


def fit_and_report(shortlists: list[Shortlist]) -> dict[str, Any]:
    """Returns the model's part of ranker.json."""
    saved, reads = tables.signals(), []
    for it in shortlists:
        keys = [f"{it.triage.package}/{it.triage.case}/{suspect}" for suspect in it.triage.suspects]
        if rows := [at for at, key in enumerate(keys) if key in saved]:
            values = np.array([saved[keys[at]] for at in rows])
            reads.append(Read(it, rows, values - values.mean(axis=0)))
    evidence = np.array([it.is_first(np.zeros(len(it.rows)), True) for it in reads], dtype=np.float64)
    chance = np.mean([it.shortlist.triage.is_right[it.rows].mean() for it in reads])
    print(f"The culprit first, in {len(reads)} cases: evidence alone {evidence.mean():.1%}, chance in the shortlist {chance:.1%}")
    found = firsts(reads)
    for name in ATTEMPTS:
        gain = interval(found[name, True] - evidence, [it.shortlist.triage.package for it in reads])
        print(f"  {name:20} alone {found[name, False].mean():.1%}, with the evidence {found[name, True].mean():.1%}: {gain}")

    def weights(columns: list[int]) -> dict[str, float]:
        fitted = fit_weights(reads, held_out_signals(reads), columns, True)
        return {NAMES[column]: round(weight, 2) for column, weight in zip(columns, fitted, strict=True)}

    head = {"model": MODEL, "signals": weights([0, 1, 2]), "direction": fit_head(reads).round(5).tolist()}
    return {"signals": weights([0, 1]), "head": head}

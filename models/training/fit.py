"""Fits the ranker to the saved tables, writes models/ranker.json, and prints its scores.

Every score is of packages that the fit did not see, and comes from the program's own ranker. That needs cargo.
"""

import json
from dataclasses import dataclass

import choice
import numpy as np
import signals
import tables
from choice import Choice
from ranker import NO_VOTES, Answer, Json, Ranker, saved_case
from tables import HERE, Triage

FOLDS = 10
# Generated cases lack much of what real releases have, such as large rewrites. So the fit starts
# from weights that were set by looking at real ones, and keeps them as far as its cases allow.
PRIOR: dict[str, float] = json.loads((HERE / "prior.json").read_text())
PENALTY = 10.0
# Evidence against a change. Every other feature of a change can only speak for it.
AGAINST = ("carried", "reworded", "test", "woke")
# `high` must be right nine times in ten on programs that are harder than these.
HIGH_PRECISION = 0.93
# Blaming an innocent diff is this much worse than failing to explain a guilty one.
FALSE_BLAME = 2
# A report lists this many suspects, unless --suspects asks for more.
MOST_SUSPECTS = 5


@dataclass(frozen=True)
class HeldOut:
    """The cases in folds of whole packages, each fold with weights that were fitted on the others."""

    triages: list[Triage]
    folds: list[int]
    weights: list[dict[str, float]]
    ranker: Ranker

    def parameters(self, fold: int, thresholds: dict[str, float]) -> Json:
        return {"weights": self.weights[fold], "thresholds": thresholds, "signals": NO_VOTES}

    def rank(self, thresholds: dict[str, float]) -> list[tuple[Triage, Answer]]:
        """Ranks every case by evidence alone, with the weights that have not seen its package."""
        ranked: list[tuple[Triage, Answer]] = []
        for fold in range(FOLDS):
            cases = [case for case, own in enumerate(self.folds) if own == fold]
            answers = self.ranker.ask(self.parameters(fold, thresholds), cases)
            ranked += zip((self.triages[case] for case in cases), answers, strict=True)
        return ranked


def fit_evidence(triages: list[Triage]) -> dict[str, float]:
    """Returns a weight for each feature. One that the tables lack keeps its prior's."""
    names = triages[0].names
    bounds = [(None, None) if name == "innocent" else (None, 0) if name in AGAINST else (0, None) for name in names]
    centre = np.array([PRIOR.get(name, 0.0) for name in names])
    fitted = choice.fit([Choice(triage.features, triage.is_right) for triage in triages], PENALTY, bounds, centre)
    return PRIOR | dict(zip(names, fitted.tolist(), strict=True))


def cross_validate(triages: list[Triage]) -> HeldOut:
    packages = sorted({triage.package for triage in triages})
    folds = [packages.index(triage.package) % FOLDS for triage in triages]
    weights = [fit_evidence([triage for triage, own in zip(triages, folds, strict=True) if own != fold]) for fold in range(FOLDS)]
    return HeldOut(triages, folds, weights, Ranker([saved_case(triage) for triage in triages]))


def by_confidence(ranked: list[tuple[Triage, Answer]], wanted: str) -> list[bool]:
    """Tells for each listed suspect of this confidence whether it is a culprit."""
    return [
        bool(triage.is_right[row])
        for triage, answer in ranked
        for row, confidence in answer.suspects[:MOST_SUSPECTS]
        if confidence == wanted
    ]


def calibrate(held_out: HeldOut) -> dict[str, float]:
    """Chooses the threshold of innocence that errs least, and then the lowest for `high` that is precise enough."""
    thresholds = {"high": 0.99, "medium": 0.25, "innocent": 0.5, "listed": 0.02}

    def cost(innocent: float) -> int:
        ranked = held_out.rank(thresholds | {"innocent": innocent})
        answers = [(answer.blames_the_diff(), triage.is_explained()) for triage, answer in ranked]
        return FALSE_BLAME * answers.count((True, False)) + answers.count((False, True))

    thresholds["innocent"] = min((0.5, 1.0, 1.5), key=cost)
    for high in np.arange(0.6, 0.99, 0.05).round(2).tolist():
        if np.mean(by_confidence(held_out.rank(thresholds | {"high": high}), "high")) >= HIGH_PRECISION:
            return thresholds | {"high": high}
    return thresholds


def share_of(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / max(len(outcomes), 1):.0%})"


def print_places(label: str, ranked: list[tuple[Triage, Answer]], runs: int, kind: str | None = None) -> None:
    """Prints how often the culprit comes early, in the cases that have one, with this many runs and of this kind."""
    cases = [(one, answer) for one, answer in ranked if one.is_explained() and one.runs == runs and kind in (None, one.kind)]
    first, early = (share_of([answer.has_culprit_among_first(count, one) for one, answer in cases]) for count in (1, 3))
    print(f"  {label:26} first {first:20} in the first three {early}")


def report_ranking(held_out: HeldOut, thresholds: dict[str, float]) -> None:
    ranked, in_full = held_out.rank(thresholds), held_out.rank(thresholds | {"listed": 0.0})
    print("Where the verdict is a regression, by evidence alone:")
    for runs in (3, 1):
        print_places(f"{runs} run(s) a side", ranked, runs)
        print_places("the same with --suspects", in_full, runs)
    for kind in sorted({triage.kind for triage in held_out.triages if triage.is_explained()}):
        print_places(kind, ranked, 3, kind)
    for confidence in ("low", "medium", "high"):
        print(f"  {confidence:6} suspects that are culprits: {share_of(by_confidence(ranked, confidence))}")
    for is_explained, label in ((True, "the diff holds the cause"), (False, "it does not")):
        is_right = [answer.blames_the_diff() == is_explained for triage, answer in ranked if triage.is_explained() == is_explained]
        print(f"  `explained` is right where {label}:", share_of(is_right))


def main() -> None:
    triages = tables.triages()
    held_out = cross_validate(triages)
    thresholds = calibrate(held_out)
    report_ranking(held_out, thresholds)

    weights = {name: round(weight, 2) for name, weight in sorted(fit_evidence(triages).items())}
    by_fold = [held_out.parameters(fold, thresholds) for fold in range(FOLDS)]
    ranker = {"weights": weights, "thresholds": thresholds} | signals.fit_and_report(triages, held_out.folds, by_fold)
    lines = [f'  "{key}": {json.dumps(value, indent=None if key == "head" else 4)}' for key, value in ranker.items()]
    (HERE.parent / "ranker.json").write_text("{\n" + ",\n".join(lines).replace("\n}", "\n  }") + "\n}\n")


if __name__ == "__main__":
    main()

"""Fits the ranker to features.csv, writes models/ranker.json, and prints how it does in cross-validation.

The table has only the training split; measure.py gives the figures for the projects that are held out. This needs cargo.
"""

import json

import choice
import numpy as np
import tables
from cases import Json
from choice import Choice
from ranker import Answer, Ranker, saved_case
from recipe import HERE
from tables import PRIOR, SIGNALS, Triage

FOLDS = 10
# The fit starts from the prior's weights, and this holds it close to them. The cases are few and nearly all in Python, and say
# nothing about build flags or inlining hints. A looser fit ranked them no better, and cases in other languages worse.
PENALTY = 30.0
# Evidence against a change, and what can speak either way. Every other feature can only speak for its row.
AGAINST = ("carried", "copy", "reworded", "test", "woke")
EITHER_WAY = ("innocent",)
# These are set by hand, since the cases are too few to choose them by. In cross-validation, `high` was right about as often at
# any threshold from this one up to 0.95.
THRESHOLDS = {"high": 0.75, "medium": 0.5, "innocent": 1.5, "listed": 0.02}
# A report lists this many suspects, unless --suspects asks for more.
MOST_SUSPECTS = 5


def fit_evidence(triages: list[Triage]) -> dict[str, float]:
    bounds = [(None, None) if name in EITHER_WAY else (None, 0) if name in AGAINST else (0, None) for name in PRIOR]
    choices = [Choice(triage.features, triage.is_right) for triage in triages]
    return dict(zip(PRIOR, choice.fit(choices, PENALTY, bounds, np.array(list(PRIOR.values()))).tolist(), strict=True))


def fit_signals(triages: list[Triage], weights: dict[str, float]) -> dict[str, float]:
    """Fits the model's signals on top of the evidence, among the rivals that it read."""
    choices = []
    for triage in (triage for triage in triages if triage.signals):
        rows, signals = list(triage.signals), np.array(list(triage.signals.values()))
        scores = triage.features[rows] @ np.array(list(weights.values()))
        choices.append(Choice(signals - signals.mean(axis=0), triage.is_right[rows], scores))
    return dict(zip(SIGNALS, choice.fit(choices, PENALTY, [(0, None)] * len(SIGNALS)).tolist(), strict=True))


def cross_validate(triages: list[Triage]) -> list[tuple[Triage, Answer]]:
    """Ranks every case by evidence alone, with weights that were fitted without its package."""
    packages = sorted({triage.package for triage in triages})
    folds = [packages.index(triage.package) % FOLDS for triage in triages]
    ranker = Ranker([saved_case(triage) for triage in triages])

    ranked: list[tuple[Triage, Answer]] = []
    for fold in range(FOLDS):
        weights = fit_evidence([triage for triage, own in zip(triages, folds, strict=True) if own != fold])
        parameters = {"weights": weights, "thresholds": THRESHOLDS, "signals": dict.fromkeys(SIGNALS, 0.0)}
        cases = [case for case, own in enumerate(folds) if own == fold]
        ranked += zip((triages[case] for case in cases), ranker.ask(parameters, cases), strict=True)
    return ranked


def by_confidence(ranked: list[tuple[Triage, Answer]], wanted: str) -> list[bool]:
    """Tells for each listed suspect of this confidence whether it is a culprit."""
    return [
        bool(triage.is_right[row])
        for triage, answer in ranked
        for row, confidence in answer.suspects[:MOST_SUSPECTS]
        if confidence == wanted
    ]


def report(ranked: list[tuple[Triage, Answer]]) -> None:
    explained = [(triage, answer) for triage, answer in ranked if triage.is_explained()]
    outcomes = {
        "the culprit is first": [answer.has_culprit_among_first(1, triage) for triage, answer in explained],
        "it is in the first three": [answer.has_culprit_among_first(3, triage) for triage, answer in explained],
        **{f"a `{confidence}` suspect is a culprit": by_confidence(ranked, confidence) for confidence in ("high", "medium", "low")},
        "a guilty diff is blamed": [answer.blames_the_diff() for _, answer in explained],
        "an innocent one is": [answer.blames_the_diff() for triage, answer in ranked if not triage.is_explained()],
    }
    for label, found in outcomes.items():
        print(f"{label}: {sum(found)} of {len(found)}")


def main() -> None:
    triages = tables.triages()
    report(cross_validate(triages))

    weights = fit_evidence(triages)
    ranker: Json = {"weights": weights, "thresholds": THRESHOLDS, "signals": fit_signals(triages, weights)}
    rounded = {part: {name: round(value, 2) + 0.0 for name, value in values.items()} for part, values in ranker.items()}
    (HERE.parent / "ranker.json").write_text(json.dumps(rounded, indent=2) + "\n")


if __name__ == "__main__":
    main()

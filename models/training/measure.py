"""Prints how often `hotdiff triage` is right on the projects that are held out: measure.py HOTDIFF CASES

It runs the program as a user would, with no flags, and again without the model. A case whose profiles show no regression counts
as a miss.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cases import Case, Json, labelled_in


@dataclass(frozen=True)
class Outcome:
    case: Case
    report: Json

    def is_among_first(self, count: int) -> bool:
        return any(suspect["id"] in self.case.culprits() for suspect in self.report["suspects"][:count])

    def are_culprits(self, confidence: str) -> list[bool]:
        return [suspect["id"] in self.case.culprits() for suspect in self.report["suspects"] if suspect["confidence"] == confidence]


def interval(values: list[float], packages: list[str]) -> str:
    """Gives a mean in points, with a 95% interval from resampling whole packages."""
    groups = np.unique(packages, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    drawn = np.random.default_rng(1).integers(len(sums), size=(4000, len(sums)))
    low, high = 100 * np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return f"{100 * np.mean(values):.0f} ({low:.0f} to {high:.0f})"


def print_places(label: str, outcomes: list[Outcome]) -> None:
    packages = [outcome.case.recipe.name() for outcome in outcomes]
    for count in (1, 3):
        found = [float(outcome.is_among_first(count)) for outcome in outcomes]
        print(f"{label}, among the first {count}: {sum(found):.0f} of {len(found)}, in percent {interval(found, packages)}")


def main() -> None:
    hotdiff = str(Path(sys.argv[1]).resolve())
    cases = [case for case in labelled_in(sys.argv[2]) if case.recipe.is_held_out()]
    usual, without = ([Outcome(case, case.triage(hotdiff, *flags)) for case in cases] for flags in ((), ("--model", "none")))

    print(f"{len(cases)} cases of {len({case.recipe.name() for case in cases})} projects")
    print("the verdict is a regression:", sum(outcome.report["verdict"] == "regression" for outcome in usual))
    print_places("all", usual)
    print_places("without the model", without)
    for language in sorted({case.recipe.language for case in cases}):
        print_places(language, [outcome for outcome in usual if outcome.case.recipe.language == language])
    for confidence in ("high", "medium", "low"):
        found = [is_culprit for outcome in usual for is_culprit in outcome.are_culprits(confidence)]
        print(f"a `{confidence}` suspect is a culprit: {sum(found)} of {len(found)}")

    gains = [float(one.is_among_first(1)) - other.is_among_first(1) for one, other in zip(usual, without, strict=True)]
    print("the model is loaded:", sum(bool(outcome.report["model"]) for outcome in usual))
    print("it adds, in points of first places:", interval(gains, [case.recipe.name() for case in cases]))


if __name__ == "__main__":
    main()

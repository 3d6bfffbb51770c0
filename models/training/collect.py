"""Runs `hotdiff triage` on the harvested cases, and saves its numbers: collect.py HOTDIFF CASES

cases.csv lists every pair of releases that was found. features.csv has the evidence about the changes in the
training split's labelled cases and controls. Neither holds any of the packages' code. hotdiff must have its model.
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import controls
from cases import Case, Json, cases_in
from recipe import HERE

# Beyond these, only culprits are kept. The rest have next to no evidence.
MOST_CANDIDATES = 20
ALL_SUSPECTS = ("--suspects", "65535")


def described(case: Case) -> Json:
    recipe, pair = case.recipe, case.pair
    return {
        "package": recipe.name(),
        "split": "held out" if recipe.is_held_out() else "training",
        **{key: pair[key] for key in ("before", "after", "input", "count", "ratio")},
        "changes": case.verified.get("changes"),
        "culprits": " ".join(sorted(case.culprits())),
    }


def rounded(values: dict[str, float]) -> Json:
    return {name: f"{value:.2g}" for name, value in values.items() if value >= 0.005}


def rows_of(case: Case, kind: str, report: Json, culprits: set[str]) -> Iterator[Json]:
    """Yields a row for each likely change, and last one for the answer that none is the cause."""
    if not report.get("innocence"):
        return
    key = {"package": case.recipe.name(), "case": case.folder.name, "kind": kind}
    for place, suspect in enumerate(report["suspects"]):
        if suspect["id"] in culprits or place < MOST_CANDIDATES:
            evidence = suspect["evidence"]
            signals = {"names": evidence["model"], "surprise": evidence["surprise"]}
            read = {name: round(value, 3) for name, value in signals.items() if value is not None}
            yield key | {"suspect": suspect["id"], "culprit": int(suspect["id"] in culprits)} | read | rounded(evidence["features"])

    whole = {"growth": round(report["delta"]["change"], 3), "shape": round(report["noise"]["shape"], 3)}
    yield key | {"suspect": "none", "culprit": int(not culprits)} | whole | rounded(report["innocence"]["features"])


def save(name: str, rows: list[Json]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with (HERE / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    hotdiff, cases = str(Path(sys.argv[1]).resolve()), cases_in(sys.argv[2])
    save("cases.csv", [described(case) for case in cases])

    rows: list[Json] = []
    for case in cases:
        if case.culprits() and not case.recipe.is_held_out():
            rows += rows_of(case, "regression", case.triage(hotdiff, *ALL_SUSPECTS), case.culprits())
            if controls.is_recorded(case):
                rows += rows_of(case, "more input", controls.triage(hotdiff, case, "more", *ALL_SUSPECTS), set())
    save("features.csv", rows)


if __name__ == "__main__":
    main()

"""The cases that harvest.py has left in a folder, and hotdiff's answers to them."""

import json
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from recipe import Recipe, recipes

Json = dict[str, Any]
# A change that recovers less of the regression than this is no culprit.
LEAST_RECOVERED = 0.3
# The culprits must recover this much together, or else a larger cause is missing from the label.
LEAST_EXPLAINED = 0.5
# A set of changes that only work together is a label if it is no larger than this.
LARGEST_SET = 3


def culprits_in(report: Json) -> set[str]:
    """Returns the ids of the changes that reverts have convicted, or none if those explain too little or are too many."""
    tried = {suspect["id"]: suspect["verified"] for suspect in report.get("suspects", []) if "verified" in suspect}
    recovered = {id: it["recovered"] for id, it in tried.items() if it["outcome"] in ("confirmed", "partial")}
    causes = {id for id, share in recovered.items() if share >= LEAST_RECOVERED}
    if sum(recovered[id] for id in causes) < LEAST_EXPLAINED:
        causes = {change["id"] for change in (report.get("verification") or {}).get("narrowed", {}).get("changes", [])}
    return causes if len(causes) <= LARGEST_SET else set()


def answer(hotdiff: str, *words: object) -> Json:
    done = subprocess.run([hotdiff, *map(str, words), "--format", "json"], capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return dict(json.loads(done.stdout))


@dataclass(frozen=True)
class Case:
    """Two releases of a package, of which the after side is slower."""

    recipe: Recipe
    folder: Path

    @cached_property
    def pair(self) -> Json:
        return dict(json.loads((self.folder / "truth.json").read_text()))

    @cached_property
    def verified(self) -> Json:
        """The report of `run --verify`."""
        return dict(json.loads((self.folder / "report.json").read_text() or "{}"))

    def culprits(self) -> set[str]:
        """Returns no label for a case that has no profiles, or whose regression is not one of time."""
        delta = self.verified.get("delta", {})
        has_profiles = self.verified.get("experiment", {}).get("profiles", [[]])[0] and delta["unit"] != "bytes"
        return culprits_in(self.verified) if has_profiles else set()

    def triage(self, hotdiff: str, *flags: str) -> Json:
        """Ranks the changes from the profiles alone, without the counts and the reverts that made the label."""
        before, after = self.verified["experiment"]["profiles"]
        return self.triage_of(hotdiff, before, after, "after", *flags)

    def triage_of(self, hotdiff: str, before: list[Path], after: list[Path], head: str, *flags: str) -> Json:
        diff = ("--repo", self.folder / "repo", "--base", "before", "--head", head)
        return answer(hotdiff, "triage", "--before", *before, "--after", *after, *diff, *flags)


def cases_in(folder: str) -> list[Case]:
    """Returns all cases, with a label or without."""
    top = Path(folder).resolve()
    return [Case(recipe, path.parent) for recipe in recipes() for path in sorted(top.glob(f"{recipe.name()}/*/truth.json"))]


def labelled_in(folder: str) -> list[Case]:
    return [case for case in cases_in(folder) if case.culprits()]

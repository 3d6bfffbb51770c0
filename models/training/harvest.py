"""Finds real regressions between releases, and labels them: harvest.py HOTDIFF CASES [PACKAGE...]

A speed-up that a package published is a regression when it is run backwards. The label is measured: `hotdiff run --verify`
reverts changes until it has the ones that hold the cost. This runs the packages' code, so use a machine that you can throw
away. It can be stopped and started again, and a second one can run beside it.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import own_tests
from cases import Json, culprits_in
from project import INPUTS, RECORDERS, CommandFailed, Project, run
from recipe import recipes
from screen import Pair, Releases, Screen

# No one project may have much of a say in the figures.
MOST_CASES = 4
# A package whose changes cannot be reverted one by one tends to stay so.
MOST_WITHOUT_LABEL = 2
SECONDS_TO_SEARCH = 20


def commit_releases(releases: Releases, versions: dict[str, str], repository: Path) -> None:
    """Makes a repository that has a commit of each release, tagged with its key in `versions`."""
    run("git", "init", "--quiet", repository)
    (repository / ".git/info/exclude").write_text("*.o\n/app\n/target\n/Cargo.lock\n__pycache__\n")
    git = ("git", "-c", "user.name=hotdiff", "-c", "user.email=hotdiff@example.invalid", "--git-dir", repository / ".git")
    for tag, version in versions.items():
        run(*git, "add", "--all", cwd=releases.tree(version))
        run(*git, "commit", "--quiet", "--allow-empty", "--message", version, cwd=releases.tree(version))
        run(*git, "tag", tag, cwd=releases.tree(version))
    run("git", "reset", "--quiet", "--hard", cwd=repository)


def verify(hotdiff: Path, project: Project, pair: Pair, case: Path) -> Json:
    """Returns the report of `run --verify`, whose profiles stay in the case's folder."""
    words = [str(hotdiff), "run", "--base", "before", "--head", "after", "--verify", "--model", "none", "--format", "json"]
    words += ["--budget", "10", "--time-limit", str(SECONDS_TO_SEARCH), *(["--build", project.build] if project.build else [])]
    words += ["--recorder", RECORDERS[project.recipe.language]] if project.recipe.language in RECORDERS else []
    env = project.env | {"HOTDIFF_RUNS": str(case / "runs")}
    with (case / "report.json").open("w") as report, (case / "log.txt").open("w") as log:
        subprocess.run(
            [*words, "--", *project.command(pair.input, pair.count)],
            cwd=case / "repo",
            env=env,
            stdout=report,
            stderr=log,
            check=False,
        )
    return dict(json.loads((case / "report.json").read_text() or "{}"))


def label(hotdiff: Path, releases: Releases, pair: Pair) -> str:
    """Makes the folder of a case, with `truth.json` in it, and says what came of it."""
    case = releases.project.folder / f"{pair.before}..{pair.after}"
    commit_releases(releases, {"before": pair.before, "after": pair.after}, case / "repo")
    report = verify(hotdiff, releases.project, pair, case)

    (case / "truth.json").write_text(json.dumps(asdict(pair), indent=1))
    return f"{case.name} {'labelled' if culprits_in(report) else 'has no label'}"


def slower_pairs(releases: Releases) -> Iterator[Pair]:
    recipe = releases.project.recipe
    if recipe.language == "python":
        yield from own_tests.slower_pairs(releases)
    for input in INPUTS if recipe.step else []:
        yield from Screen(releases, input).slower_pairs()


def harvest(hotdiff: Path, project: Project) -> str:
    """Labels the newest steps of one package, and says what came of it."""
    project.prepare()
    releases = Releases(project)
    outcomes: dict[frozenset[str], str] = {}
    for pair in slower_pairs(releases):
        if (versions := frozenset((pair.before, pair.after))) not in outcomes:
            outcomes[versions] = label(hotdiff, releases, pair)
        if len(outcomes) == MOST_CASES or sum("no label" in outcome for outcome in outcomes.values()) == MOST_WITHOUT_LABEL:
            break

    for folder in ("releases", "target"):
        shutil.rmtree(project.folder / folder, ignore_errors=True)
    return "; ".join(outcomes.values()) or "no release is much slower than its neighbour"


def main() -> None:
    hotdiff, cases, *wanted = sys.argv[1:]
    for recipe in recipes():
        folder = Path(cases).resolve() / recipe.name()
        if folder.exists() or (wanted and recipe.package not in wanted):
            continue
        try:
            print(f"{recipe.name()}: {harvest(Path(hotdiff).resolve(), Project(recipe, folder))}", flush=True)
        except (CommandFailed, OSError) as error:
            print(f"{recipe.name()}: failed: {str(error)[-400:]}", flush=True)


if __name__ == "__main__":
    main()

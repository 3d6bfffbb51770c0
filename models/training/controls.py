"""Records cases whose diff is innocent, and counts hotdiff's answers to them: controls.py HOTDIFF CASES

The innocent diff is that of a labelled case without its one culprit. It is recorded with the same input, which must not be a
regression, and with twice the input, which must not be blamed on the diff. Only scripts are used, since they need no build.
"""

import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from cases import Case, Json, answer, labelled_in
from project import RECORDERS, CommandFailed, Project, run

RUNS = 3
# The revision of each set of recordings, and how many times the case's count of steps it takes.
RECORDINGS = {"before": ("before", 1), "same": ("innocent", 1), "more": ("innocent", 2)}


def recordings(case: Case, name: str) -> list[Path]:
    return [case.folder / "controls" / f"{name}-{number}.pb.gz" for number in range(RUNS)]


def is_recorded(case: Case) -> bool:
    return recordings(case, "more")[-1].exists()


def record(hotdiff: str, case: Case, culprit: str) -> None:
    """Tags the after side without the culprit as `innocent`, and records it in turns with the before side."""
    project, repository = Project(case.recipe, case.folder.parent), case.folder / "repo"
    revert = f"{shlex.quote(hotdiff)} verify --print-patch {culprit} --base before --head after | git apply --unidiff-zero --index"
    commit = "git -c user.name=hotdiff -c user.email=hotdiff@example.invalid commit -qm innocent && git tag -f innocent"
    run("sh", "-c", f"git checkout -qf after && {revert} && {commit}", cwd=repository)
    for revision in ("before", "innocent"):
        run("git", "worktree", "add", "--detach", case.folder / "controls" / revision, revision, cwd=repository)

    # The number is left out of the command that the profile names, as it would be if it came from a file.
    for number in range(RUNS):
        for name, (revision, factor) in RECORDINGS.items():
            *command, count = project.command(case.pair["input"], factor * case.pair["count"])
            (case.folder / "controls/count").write_text(count)
            line = f"exec {shlex.join(command)} $(cat ../count)"
            words = (
                hotdiff,
                "record",
                "--recorder",
                RECORDERS.get(case.recipe.language, "node"),
                "-o",
                recordings(case, name)[number],
            )
            run(*words, "--", "sh", "-c", line, cwd=case.folder / "controls" / revision, env=project.env)


def triage(hotdiff: str, case: Case, name: str, *flags: str) -> Json:
    return case.triage_of(hotdiff, recordings(case, "before"), recordings(case, name), "innocent", "--model", "none", *flags)


def answers(hotdiff: str, case: Case) -> Iterator[tuple[str, Json]]:
    """Yields each row of the table that this case counts in, with hotdiff's answer."""
    for one, other in permutations(recordings(case, "before"), 2):
        yield "one build against itself, one run a side", answer(hotdiff, "compare", "--before", one, "--after", other)
    yield "an innocent diff", triage(hotdiff, case, "same")
    yield "an innocent diff and twice the input", triage(hotdiff, case, "more")


def main() -> None:
    hotdiff, folder = str(Path(sys.argv[1]).resolve()), sys.argv[2]
    table: dict[str, Counter[str]] = defaultdict(Counter)
    by_package: dict[str, tuple[Case, str]] = {}
    for case in labelled_in(folder):
        [culprit, *others] = case.culprits()
        verified: Json = next((it.get("verified", {}) for it in case.verified["suspects"] if it["id"] == culprit), {})
        is_whole_cure = verified.get("outcome") == "confirmed" and not (others or verified["with"] or verified.get("applied_forwards"))
        if is_whole_cure and case.recipe.language in ("python", "javascript"):
            by_package.setdefault(case.recipe.name(), (case, culprit))

    for case, culprit in by_package.values():
        try:
            if not (case.folder / "controls").exists():
                record(hotdiff, case, culprit)
        except CommandFailed as error:
            print(f"{case.folder}: {str(error)[-300:]}", file=sys.stderr)
        if is_recorded(case) and case.recipe.is_held_out():
            for row, report in answers(hotdiff, case):
                table[row]["regression, blamed on the diff" if report.get("explained") else report["verdict"]] += 1

    for row, counts in table.items():
        print(f"{row}: {dict(sorted(counts.items()))} of {counts.total()}")


if __name__ == "__main__":
    main()

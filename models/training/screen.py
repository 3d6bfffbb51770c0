"""Finds consecutive releases of a package of which one is clearly slower than the other. Such a pair is a step."""

import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import registries
from project import CommandFailed, Project

# A release counts as slower if it takes between these many times as long.
SLOWER, TOO_SLOW = 1.3, 10.0
# A release that prints a number which differs by more than this does other work.
SAME_RESULT = 1.1
# This many evenly spread releases are timed at first. Only a gap with a step in it is looked into.
FIRST_LOOKS = {"c": 5, "cpp": 5, "javascript": 9, "python": 9, "rust": 6}
# The CPU seconds of a run, beyond those that it takes to start. V8 needs long to warm up.
SECONDS = {"c": 0.08, "cpp": 0.08, "javascript": 0.15, "python": 0.12, "rust": 0.08}
LONGEST_START, LONGEST_RUN = 0.13, 1.5
MOST_STEPS = 10**8
# A release in which more than this share of the source is new is a rewrite, and has no one change to blame.
REWRITTEN = 0.35
SOURCE_ENDINGS = (".c", ".cjs", ".cpp", ".h", ".hpp", ".js", ".mjs", ".py", ".rs")
# Many old releases cannot be unpacked, built or run any longer.
FAILURES = (CommandFailed, OSError, ValueError)


@dataclass(frozen=True)
class Pair:
    """Two consecutive releases, in either order of time, with the input and the count of steps that show the difference."""

    before: str
    after: str
    input: str
    count: int
    ratio: float


class Releases:
    """The releases of one package, each of which is fetched and built when it is first needed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.addresses = registries.releases(project.recipe.registry, project.recipe.package)
        oldest = registries.numbers_of(project.recipe.since)
        self.versions = [version for version in self.addresses if registries.numbers_of(version) >= oldest]

    def tree(self, version: str) -> Path:
        tree = self.project.folder / "releases" / version
        if not tree.exists():
            self.project.check_out(self.addresses[version], tree)
            self.project.compile(tree)
        return tree

    def source_lines(self, version: str) -> set[bytes]:
        package = self.tree(version) / "package"
        files = (path for path in package.rglob("*") if path.suffix in SOURCE_ENDINGS and path.is_file())
        program = (path for path in files if "test" not in str(path.relative_to(package)))
        return {line.strip() for path in program for line in path.read_bytes().splitlines()}

    def is_rewrite(self, older: str, newer: str) -> bool:
        old, new = self.source_lines(older), self.source_lines(newer)
        return len(new - old) > REWRITTEN * len(new)


class Screen:
    """Times the releases of one package on one input, each at most once unless it is part of a step."""

    def __init__(self, releases: Releases, input: str, count: int = 0) -> None:
        """Without a `count` of steps, it finds one."""
        self.releases, self.project, self.input = releases, releases.project, input
        self.count, self.has_own_count = count, not count
        # This is `None` for a release on which the workload does not run.
        self.seconds: dict[str, float | None] = {}

    def run(self, version: str, count: int) -> tuple[float, float]:
        return self.project.time(self.releases.tree(version), self.project.command(self.input, count), LONGEST_RUN)

    def count_for(self, version: str) -> int:
        """Returns the count of steps that takes a release the language's `SECONDS`, or longer if it starts slowly."""
        start = min(self.run(version, 0)[0] for _ in range(2))
        if start > LONGEST_START:
            raise CommandFailed("the workload takes too long to start")
        wanted = max(SECONDS[self.project.recipe.language], 1.5 * start)
        count = 1
        while (took := self.run(version, count)[0] - start) < wanted / 2:
            count *= 16 if took < wanted / 12 else 3
            if count > MOST_STEPS:
                raise CommandFailed("the workload does nothing with this input")
        return max(1, round(count * wanted / took))

    def works(self, version: str) -> bool:
        if version not in self.seconds:
            self.seconds[version] = None
            with suppress(*FAILURES):
                self.count = self.count or self.count_for(version)
                # The first run of Python also compiles the source.
                self.run(version, 0)
                self.seconds[version] = self.run(version, self.count)[0]
        return self.seconds[version] is not None

    def steps_between(self, older: str, newer: str) -> list[tuple[str, str]]:
        """Halves the releases between two that work, for as long as a half has a step in it."""
        fast, slow = sorted(self.seconds[version] or 0.0 for version in (older, newer))
        if slow < SLOWER * fast:
            return []

        versions = self.releases.versions
        between = versions[versions.index(older) + 1 : versions.index(newer)]
        if not between:
            return [(older, newer)]
        middle = between[len(between) // 2]
        return self.steps_between(middle, newer) + self.steps_between(older, middle) if self.works(middle) else []

    def confirm(self, one: str, other: str) -> Pair | None:
        """Times a step again in turns, since one run of each often shows a step by chance."""
        before, after = sorted((one, other), key=lambda version: self.seconds[version] or 0.0)
        ratios = []
        for _ in range(2):
            (fast, expected), (slow, result) = self.run(before, self.count), self.run(after, self.count)
            ratios.append(slow / fast)
            if not SLOWER < slow / fast < TOO_SLOW or not expected / SAME_RESULT <= result <= expected * SAME_RESULT:
                return None
        count = self.count_for(before) if self.has_own_count else self.count
        return Pair(before, after, self.input, count, round(statistics.mean(ratios), 2))

    def slower_pairs_among(self, newest_first: list[str]) -> Iterator[Pair]:
        """Yields the steps that hold up between some releases. Older ones are not timed until they are needed."""
        for newer, older in pairwise(filter(self.works, newest_first)):
            for step in self.steps_between(older, newer):
                pair = None
                with suppress(*FAILURES):
                    pair = None if self.releases.is_rewrite(*step) else self.confirm(*step)
                if pair:
                    yield pair

    def slower_pairs(self) -> Iterator[Pair]:
        """Yields the steps in the package's whole history, newest first."""
        versions, looks = self.releases.versions, FIRST_LOOKS[self.project.recipe.language]
        positions = sorted({round(look * (len(versions) - 1) / (looks - 1)) for look in range(looks)}, reverse=True)
        return self.slower_pairs_among([versions[position] for position in positions])

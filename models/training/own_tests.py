"""Finds releases of a Python package between which one of its own tests got clearly slower or faster.

The tests reach far more of a package than one workload does. Both sides run the older release's copy of the test.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from project import run
from screen import FAILURES, Pair, Releases, Screen

# All tests are timed on every few releases, going back from the newest. Only a test that differs is timed on those between.
RELEASES_APART = 3
MOST_LOOKS, MOST_FAILURES = 14, 4
# The time of a shorter test is mostly that of calling it.
SHORTEST_TEST = 8e-6
# A test must differ by more than a whole run, since the start of the program dilutes it.
LEAST_RATIO = 1.45
# A test is repeated until it takes the faster release the first of these times, or the slower one the second.
SECONDS = (0.15, 0.7)


def copy_tests(releases: Releases, version: str) -> Path:
    """Puts a release's tests in a folder of their own, where no revert reaches them."""
    package, folder = releases.tree(version) / "package", releases.project.folder / "tests" / version
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in ("*/*/tests", "*/tests", "*/test", "test*"):
        for path in package.glob(pattern):
            if path.is_dir():
                shutil.copytree(path, folder / path.name, dirs_exist_ok=True)
            else:
                shutil.copy(path, folder)
    return folder


def seconds_by_test(releases: Releases, version: str, tests: Path) -> dict[str, float]:
    project = releases.project
    printed = run("timeout", "10", *project.test_command(str(tests)), cwd=releases.tree(version), env=project.env)
    return dict(json.loads(printed.splitlines()[-1]))


def most_changed(releases: Releases, older: str, newer: str) -> list[Screen] | None:
    """Finds the test that slowed down most and the one that sped up most, if any did clearly. It is `None` if none runs."""
    tests = copy_tests(releases, older)
    old = seconds_by_test(releases, older, tests)
    if not old:
        return None
    new = seconds_by_test(releases, newer, tests)

    screens = []
    for fast, slow in ((old, new), (new, old)):
        ratios = {name: slow[name] / fast[name] for name in fast if name in slow and fast[name] >= SHORTEST_TEST}
        name = max(ratios, key=ratios.__getitem__, default="")
        if name and ratios[name] >= LEAST_RATIO:
            count = max(1, round(min(SECONDS[0] / fast[name], SECONDS[1] / slow[name])))
            screens.append(Screen(releases, f"tests/{older}::{name}", count))
    return screens


def slower_pairs(releases: Releases) -> Iterator[Pair]:
    """Yields the steps that hold up, newest first. It gives up once no test has run for a while."""
    looked_at = releases.versions[::-RELEASES_APART][: MOST_LOOKS + 1]
    failures = 0
    for newer, older in pairwise(looked_at):
        screens = None
        with suppress(*FAILURES, IndexError):
            screens = most_changed(releases, older, newer)
        failures = 0 if screens is not None else failures + 1
        if failures == MOST_FAILURES:
            return
        for screen in screens or []:
            yield from screen.slower_pairs_among([newer, older])

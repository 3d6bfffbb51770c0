"""The recipes in `recipes/`, each of which names a package and a workload for it."""

import hashlib
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Of the packages that hotdiff had never been tried on, this many in five are held out.
HELD_OUT_OF_FIVE = 3


@dataclass(frozen=True)
class Recipe:
    package: str
    language: str
    registry: str
    # The kind of document that the workload reads, as `inputs.py` names it.
    input: str = ""
    # The body of a function that turns one document, `text`, into a number. A Python package's own tests are
    # workloads too, so it needs none.
    step: str = ""
    # The code above that function.
    setup: str = ""
    # The oldest release to try.
    since: str = "0"
    # The packages that it needs. They are the same for every release.
    requires: list[str] = field(default_factory=list)
    # For C and C++, the patterns of the bundled library's folder, and of the files to compile in it.
    root: str = ""
    sources: str = ""
    # Whether hotdiff was tried or tuned on this project before the split was made.
    familiar: bool = False

    def name(self) -> str:
        return f"{self.language}-{self.package.replace('/', '-').lstrip('@')}"

    def is_held_out(self) -> bool:
        """Goes by a checksum of the name, so that nothing about a project's cases can decide its split."""
        return not self.familiar and hashlib.sha256(self.package.encode()).digest()[0] % 5 < HELD_OUT_OF_FIVE


def recipes() -> list[Recipe]:
    """Returns all recipes. What stands above a file's first package goes for each package in it."""
    found = []
    for path in sorted(HERE.glob("recipes/*.toml")):
        entries = tomllib.loads(path.read_text())
        shared = {key: value for key, value in entries.items() if isinstance(value, str)}
        found += [Recipe(name, path.stem, **shared | own) for name, own in entries.items() if name not in shared]
    return found

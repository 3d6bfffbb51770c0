"""Makes Python import the checkout that hotdiff measures, and not the user's own work tree.

`pip install -e .` points an environment at the work tree, either with a path or with a finder.
hotdiff puts this file first on PYTHONPATH, so that every interpreter runs it at its start.
"""

from __future__ import annotations

import atexit
import os
import sys

# Importing `typing` would slow every start down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def counterpart(path: str) -> str:
    """The checkout's copy of a path in the work tree, or else the path itself."""
    work_tree, checkout = os.environ["HOTDIFF_WORK_TREE"], os.environ["HOTDIFF_TREE"]
    real = os.path.realpath(path) + os.sep
    if not real.startswith(work_tree + os.sep):
        return path

    copy = os.path.normpath(checkout + real[len(work_tree) :])
    return copy if os.path.exists(copy) else path


def redirect_finder(finder: Any) -> None:  # noqa: ANN401
    """Makes a finder that an installer added return the checkout's files."""
    find_spec = finder.find_spec

    def find_in_checkout(name: str, *arguments: object, **options: object) -> ModuleSpec | None:
        spec: ModuleSpec | None = find_spec(name, *arguments, **options)
        if spec is None or not spec.origin or counterpart(spec.origin) == spec.origin:
            return spec

        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, counterpart(spec.origin))

    finder.find_spec = find_in_checkout


def list_modules() -> None:
    """Tells hotdiff which files were imported. Python closes them too quickly for it to see."""
    with open(os.environ["HOTDIFF_IMPORTS"], "ab") as listing:
        for module in list(sys.modules.values()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(path, str):
                listing.write(os.fsencode(path) + b"\n")


def run_the_users_own() -> None:
    """Runs the sitecustomize that this one hides, if there is one."""
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = this
        if error.name != "sitecustomize":
            raise


def main() -> None:
    sys.path[:] = [counterpart(path) for path in sys.path if path != os.path.dirname(__file__)]
    for finder in sys.meta_path:
        if hasattr(finder, "find_spec") and not finder.__module__.startswith("_frozen_importlib"):
            redirect_finder(finder)

    if "HOTDIFF_IMPORTS" in os.environ:
        atexit.register(list_modules)
    run_the_users_own()


main()

"""Makes Python import the checkout that hotdiff measures, and not the user's own work tree.

`pip install -e .` points an environment at the work tree, either with a path or with a finder.
hotdiff puts this file first on PYTHONPATH, so that every interpreter runs it at its start.
In the run that is made for that, it also counts calls.
"""

from __future__ import annotations

import atexit
import os
import sys

# Importing `typing` would slow every start down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, FrameType
    from typing import Any, NoReturn

# These flags mark generators and coroutines. Each time that one is resumed looks like a call.
RESUMABLE = 0x20 | 0x80 | 0x200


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


def count_calls(log: str) -> None:
    """Counts the calls of every function, in all threads and in forked children.

    A process appends `start` to the log, then `CALLS LINE NAME PATH` for each function, and `end`.
    A function is logged with 0 calls as soon as it first runs, so that a kill cannot hide it.
    `lost` says that the hook was replaced or switched off, as a debugger does.
    """
    import threading

    # Code objects of different files can be equal, so the key is an id, which `seen` keeps valid.
    calls: dict[int, int] = {}
    seen: dict[int, tuple[CodeType, str]] = {}
    real_paths: dict[str, str] = {}
    set_trace, exit_now = sys.settrace, os._exit

    def write(text: str) -> None:
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.write(descriptor, os.fsencode(text))
        os.close(descriptor)

    def on_call(frame: FrameType, _event: str, _argument: object) -> None:
        try:
            calls[id(frame.f_code)] += 1
        except KeyError:
            on_first_call(frame.f_code)

    def on_first_call(code: CodeType) -> None:
        if code.co_filename not in real_paths:
            real_paths[code.co_filename] = os.path.realpath(code.co_filename)
        place = f"{code.co_firstlineno}\t{code.co_name}\t{real_paths[code.co_filename]}\n"
        write(f"0\t{place}")
        seen[id(code)] = (code, place)
        calls[id(code)] = 1

    def start() -> None:
        calls.update(dict.fromkeys(calls, 0))
        write("start\n")

    def end() -> None:
        counted = [(key, place) for key, (code, place) in seen.copy().items() if not code.co_flags & RESUMABLE]
        totals = "".join([f"{calls.get(key, 0)}\t{place}" for key, place in counted])
        write(totals + ("end\n" if sys.gettrace() is on_call else "lost\n"))

    def end_and_exit(status: int) -> NoReturn:
        end()
        exit_now(status)

    def set_another_trace(function: Any) -> None:  # noqa: ANN401
        if function is not on_call:
            write("lost\n")
        set_trace(function)

    start()
    atexit.register(end)
    os.register_at_fork(after_in_child=start)
    vars(os)["_exit"] = end_and_exit
    vars(sys)["settrace"] = set_another_trace
    threading.settrace(on_call)
    set_trace(on_call)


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
    if "HOTDIFF_CALLS" in os.environ:
        count_calls(os.environ["HOTDIFF_CALLS"])
    run_the_users_own()


main()

"""Records which lines hold a Python process's memory when that is at its peak.

hotdiff puts this file first on PYTHONPATH as `sitecustomize`, so that every interpreter runs it at
its start. Each process saves a profile in speedscope's format when it exits.
"""

from __future__ import annotations

import ast
import atexit
import contextlib
import functools
import json
import os
import sys
import threading
import time
import tracemalloc

# Each allocation keeps this many frames. More would slow the program down further.
FRAMES = 16
SECONDS_BETWEEN_LOOKS = 0.005
# A snapshot takes long, so a new one is only made once memory has grown by this factor.
GROWTH_FOR_SNAPSHOT = 1.2


class Peak:
    """The snapshot of the moment at which the most memory was seen in use."""

    def __init__(self) -> None:
        self.size = 0
        self.snapshot: tracemalloc.Snapshot | None = None
        self.lock = threading.Lock()

    def look(self) -> None:
        with self.lock:
            size, _ = tracemalloc.get_traced_memory()
            if size > GROWTH_FOR_SNAPSHOT * self.size:
                self.size, self.snapshot = size, tracemalloc.take_snapshot()

    def follow(self) -> None:
        while tracemalloc.is_tracing():
            time.sleep(SECONDS_BETWEEN_LOOKS)
            self.look()

    def save(self, folder: str, owner: int) -> None:
        """Saves the snapshot, unless this is a forked child, which has no thread that follows it."""
        if os.getpid() != owner:
            return
        self.look()
        with self.lock:
            tracemalloc.stop()
        if self.snapshot:
            with open(os.path.join(folder, f"{owner}.json"), "w") as file:
                json.dump(as_speedscope(self.snapshot), file)


@functools.lru_cache(maxsize=None)  # noqa: UP033 (older releases of Python have no `cache`)
def functions_in(path: str) -> list[tuple[range, str]]:
    """Lists the lines and the name of each function in a file, the outer ones first."""
    try:
        with open(path, "rb") as file:
            nodes = ast.walk(ast.parse(file.read()))
    except (OSError, SyntaxError, ValueError):
        return []
    functions = [node for node in nodes if type(node) is ast.FunctionDef or type(node) is ast.AsyncFunctionDef]
    return [(range(node.lineno, (node.end_lineno or node.lineno) + 1), node.name) for node in functions]


def function_at(path: str, line: int) -> str:
    """Names the innermost function that has a line, since tracemalloc keeps no names."""
    around = [name for lines, name in functions_in(path) if line in lines]
    return around[-1] if around else "<module>"


def as_speedscope(snapshot: tracemalloc.Snapshot) -> dict[str, object]:
    """Makes a profile with one sample for each stack, which weighs the bytes that it holds."""
    numbers: dict[tuple[str, int], int] = {}
    stacks = [stack for stack in snapshot.statistics("traceback") if all(frame.filename != __file__ for frame in stack.traceback)]
    samples = [[numbers.setdefault((frame.filename, frame.lineno), len(numbers)) for frame in stack.traceback] for stack in stacks]

    frames = [{"name": function_at(path, line), "file": path, "line": line} for path, line in numbers]
    profile = {"type": "sampled", "unit": "bytes", "samples": samples, "weights": [stack.size for stack in stacks]}
    return {"shared": {"frames": frames}, "profiles": [profile]}


def run_the_hidden_one() -> None:
    """Runs the next sitecustomize on the path, if there is one."""
    sys.path.remove(os.path.dirname(__file__))
    this = sys.modules.pop("sitecustomize")
    with contextlib.suppress(ModuleNotFoundError):
        __import__("sitecustomize")
    sys.modules.setdefault("sitecustomize", this)


def main() -> None:
    run_the_hidden_one()

    peak = Peak()
    atexit.register(peak.save, os.environ["HOTDIFF_OUTPUT"], os.getpid())
    tracemalloc.start(FRAMES)
    threading.Thread(target=peak.follow, daemon=True).start()


main()

"""Slow paths that both sides have, and that only the after side takes.

Few conditions of a real package guard enough work to be measured. Here the work is planted on both
sides, so that it grows on lines that the diff does not touch.
"""

import os
import random
from dataclasses import dataclass, replace

from mutations import Edit
from syntax import Syntax, fill

TOPICS = ("audit", "trace", "verify", "recount", "profile", "sample")


@dataclass(frozen=True)
class Latent:
    """Edits for each side. They differ in the first only, whose last difference is the cause."""

    kind: str
    before: list[Edit]
    after: list[Edit]

    def culprit_lines(self, first: int) -> tuple[int, int]:
        """`first` is the line at which the edit that differs starts."""
        old, new = (edits[0].text.lstrip("\n").split("\n") for edits in (self.before, self.after))
        line = first + len(new) - len(os.path.commonprefix([old[::-1], new[::-1]])) - 1
        return line, line


def latent(work: Edit, source: bytes, syntax: Syntax, rng: random.Random) -> Latent:
    """`work` is an edit that is known to slow the workload down."""
    topic, end = rng.choice(TOPICS), syntax.statement_end
    level, helper = f"{topic.upper()}_LEVEL", f"{topic}_step"
    indent = work.text.rsplit("\n", 1)[1]

    def at_site(text: str) -> Edit:
        return replace(work, text=(text + "\n").replace("\n", "\n" + indent))

    def at_top_level(*definitions: str) -> Edit:
        text = "\n\n".join(definitions) + "\n"
        if syntax.ending in (".c", ".js"):
            return replace(work, start=0, end=0, text=text)
        return replace(work, start=len(source), end=len(source), text="\n" * (not source.endswith(b"\n")) + text)

    def constant(value: int) -> str:
        return fill(syntax.constant, level, value)

    def function(*body: str, name: str = helper) -> str:
        return fill(syntax.function, name, "\n".join(body))

    def dispatch(rounds: str, *fast_path: str) -> Edit:
        general = function(fill(syntax.loop, rounds, work.inserted), done, name=f"{topic}_fully")
        return at_top_level(constant(2), general, function(*fast_path, f"return {topic}_fully(){end}"))

    def shortcut(limit: int) -> str:
        return fill(syntax.guarded, f"{level} < {limit}", f"{work.inserted}\nreturn 0{end}")

    def guarded(condition: str) -> Edit:
        return at_site(fill(syntax.guarded, condition, work.inserted))

    done, leave = f"return 1{end}", fill(syntax.guarded, f"{level} < 3", f"return 0{end}")
    call, rounds = at_site(f"{helper}(){end}"), rng.choice(("3", f"{level} + 1"))
    kind, before, after, shared = rng.choice(
        [
            ("guard changed", guarded(f"{level} > 4"), guarded(f"{level} > 0"), at_top_level(constant(2))),
            (
                "early exit deleted",
                at_top_level(constant(2), function(leave, work.inserted, done)),
                at_top_level(constant(2), function(work.inserted, done)),
                call,
            ),
            ("lost fast path", dispatch("3", shortcut(3)), dispatch(rounds), call),
            ("lost fast path", dispatch("3", shortcut(3)), dispatch(rounds, shortcut(1)), call),
            ("lost fast path", dispatch("3", shortcut(3)), dispatch(rounds), call),
            (
                "distant constant",
                at_top_level(constant(0)),
                at_top_level(constant(1)),
                at_site(fill(syntax.loop, level, work.inserted)),
            ),
            (
                "distant condition",
                at_top_level(constant(2), function(f"return {level} - 2{end}")),
                at_top_level(constant(2), function(f"return {level}{end}")),
                guarded(f"{helper}() > 1"),
            ),
        ]
    )
    return Latent(kind, [before, shared], [after, shared])

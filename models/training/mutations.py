"""Edits that may slow a program down, and edits that should not. Measurement tells which do."""

import os
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from syntax import Syntax, fill
from tree_sitter import Node, Parser

# The share of the samples that pass through each (file, line).
Heat = dict[tuple[str, int], float]
HOT = 0.01
CALLS = ("call", "call_expression")
FUNCTIONS = ("function_item", "function_definition", "function_declaration", "method_definition")
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!=", "===": "==="}
NAMES = ("found", "is_ready", "outcome", "applies", "current", "wanted")
# Edits of the harness, as (kind, pattern, slow replacement, harmless replacement).
KNOBS = (
    ("constant", r"(RETRIES(?:: usize)?(?: =)?) 0", r"\1 1", r"\1 (1 - 1)"),
    ("cache defeated", r"(REMEMBERED(?:: usize)? =) 16", r"\1 3", r"\1 32"),
    ("cache defeated", r"(?m)( {4}(?:return )?position) % 4$", r"\1", r"\1 & 3"),
    ("cache defeated", r"> REMEMBERED", "> REMEMBERED.min(2)", ">= REMEMBERED"),
    ("hasher", r"u32, BuildHasherDefault<Multiply>", "u32", "u64, BuildHasherDefault<Multiply>"),
    ("build flag", r"debug = true", "debug = true\nopt-level = 1", "debug = true\nrpath = false"),
    ("build flag", r"-O2", "-O0", "-O2 -Wall"),
)


@dataclass(frozen=True)
class Edit:
    """Replaces a file's bytes from `start` to `end`."""

    kind: str
    file: str
    start: int
    end: int
    text: str
    # The same behind a switch, with `@@` for its condition, so that one build tries many.
    switched: str | None = None
    # What it puts in front of a statement, without that statement's indentation.
    inserted: str = ""

    def collides(self, other: "Edit") -> bool:
        return self.file == other.file and self.start <= other.end + 1 and other.start <= self.end + 1


@dataclass(frozen=True)
class Site:
    """A statement that starts a line inside a function."""

    file: str
    node: Node
    indent: str
    heat: float
    function_heat: float

    def edit(self, kind: str, text: str, switched: str | None = None) -> Edit:
        """Puts lines in front of the statement."""

        def above(lines: str) -> str:
            return (lines + "\n").replace("\n", "\n" + self.indent)

        at = self.node.start_byte
        return Edit(kind, self.file, at, at, above(text), switched and above(switched), text)


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def walk(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(node.named_children))


class Mutator:
    """Proposes edits for the files of a package that ran."""

    def __init__(self, repo: Path, syntax: Syntax, heat: Heat, rng: random.Random) -> None:
        self.repo, self.syntax, self.heat, self.rng = repo, syntax, heat, rng
        files = sorted({file for file, _ in heat if file.startswith("package/")})
        self.sources = {file: (repo / file).read_bytes() for file in files}
        parser = Parser(syntax.grammar)
        self.roots = {file: parser.parse(data).root_node for file, data in self.sources.items()}
        self.sites = [site for file in files for site in self.sites_in(file)]

    def heat_of(self, file: str, node: Node) -> float:
        rows = range(node.start_point.row + 1, node.end_point.row + 2)
        return min(1.0, sum(self.heat.get((file, row), 0.0) for row in rows))

    def functions(self, file: str) -> Iterator[Node]:
        for node in walk(self.roots[file]):
            is_function = node.type in (*FUNCTIONS, "function_expression")
            if is_function and not re.match(r"[^{(]*\bconst fn", text_of(node)):
                yield node

    def sites_in(self, file: str) -> Iterator[Site]:
        found: dict[int, Site] = {}
        for function in self.functions(file):
            heat = self.heat_of(file, function)
            for block in (node for node in walk(function) if node.type in self.syntax.blocks):
                for node in block.named_children:
                    line = self.sources[file][node.start_byte - node.start_point.column : node.start_byte]
                    is_statement = not re.search("comment|item|label|case|preproc", node.type)
                    is_marked = node.prev_sibling and node.prev_sibling.type == "attribute_item"
                    if is_statement and not is_marked and not line.strip():
                        site = Site(file, node, line.decode(), self.heat_of(file, node), heat)
                        found[node.start_byte] = site
        yield from found.values()

    def pick(self, sites: list[Site], count: int) -> list[Site]:
        return self.rng.sample(sites, min(count, len(sites)))

    def condition(self, site: Site) -> tuple[Node, Node] | None:
        """The `if` that a statement is, and its condition."""
        node = site.node
        if node.type == "expression_statement" and node.named_children:
            node = node.named_children[0]
        test = node.child_by_field_name("condition") if node.type.startswith("if_") else None
        if test is None or test.type.startswith("let_") or "\n" in text_of(test):
            return None
        return node, test.named_children[0] if test.type == "parenthesized_expression" else test

    def work(self, site: Site, kind: str) -> Edit:
        text = fill(self.rng.choice(self.syntax.work), size=self.rng.choice(self.syntax.sizes))
        return site.edit(kind, text, fill(self.syntax.guarded, "@@", text))

    def slowdowns(self) -> list[Edit]:
        """Candidates that have a switch."""
        syntax, hot = self.syntax, [site for site in self.sites if site.heat >= HOT]
        edits = [self.work(site, "work on a hot line") for site in self.pick(hot, 10)]
        for site in self.pick([site for site in hot if site.heat >= 0.2], 14):
            calls = (text_of(node) for node in walk(site.node) if node.type in CALLS)
            call = next(calls, "\n")
            if "\n" not in call and site.node.start_point.row == site.node.end_point.row:
                text = fill(self.rng.choice(syntax.repeat), call, size=self.rng.randint(2, 3))
                edits.append(site.edit("calls more", text, fill(syntax.guarded, "@@", text)))
        branches = [s for s in self.sites if s.function_heat >= 0.03 and self.condition(s)]
        return edits + [self.lost_branch(site) for site in self.pick(branches, 30)]

    def lost_branch(self, site: Site) -> Edit:
        statement, test = self.condition(site) or (site.node, site.node)
        syntax, old, never = self.syntax, text_of(test), self.rng.choice(self.syntax.never)
        place = ("lost fast path", site.file, test.start_byte, test.end_byte)
        off = f"({old}) {syntax.both} {fill(syntax.negation, '@@')}"
        has_else = statement.child_by_field_name("alternative") is not None
        if has_else and self.rng.random() < 0.5:
            always = fill(syntax.negation, never)
            return Edit(*place, f"{old} {syntax.either} {always}", f"({old}) {syntax.either} @@")
        if has_else or not site.node.next_named_sibling or self.rng.random() < 0.4:
            return Edit(*place, f"({old}) {syntax.both} {never}", off)
        switched = text_of(site.node).replace(old, off, 1) + "\n" + site.indent
        return Edit(place[0], site.file, site.node.start_byte, site.node.next_named_sibling.start_byte, "", switched)

    def inlining(self, hot: bool) -> list[Edit]:
        """Forbids inlining a small function: one that runs much, or one that never does."""
        edits = []
        for file, source in self.sources.items():
            for node in self.functions(file):
                heat, lines = self.heat_of(file, node), node.end_point.row - node.start_point.row
                if self.syntax.no_inline and lines < (8 if hot else 14) and (heat >= 0.05 if hot else heat == 0):
                    hints = [n for n in (node.prev_sibling,) if n and "#[inline" in text_of(n)]
                    start, end = (hints[0].start_byte, hints[0].end_byte) if hints else (node.start_byte,) * 2
                    above = "" if hints else "\n" + " " * node.start_point.column
                    if hints or b"inline" not in source[max(start - 80, 0) : start + 30]:
                        edits.append(Edit("lost inline", file, start, end, self.syntax.no_inline + above))
        self.rng.shuffle(edits)
        return edits

    def constants(self, harmless: bool) -> list[Edit]:
        """Shrinks a constant that hot lines use, or spells its value another way."""
        hot = " ".join(text_of(site.node) for site in self.sites if site.heat >= HOT)
        pattern = rb"(?m)^\s*(?:pub\S* )?(?:const |#define |var )?([A-Z_]{4,})(?:: \w+)?(?: =|\s)\s*(\d+)\b;?$"
        edits = []
        for file, source in self.sources.items():
            for found in re.finditer(pattern, source):
                value = int(found[2])
                text = f"({value - 1} + 1)" if harmless else str(max(value // 16, value * 2 // 3 if value < 24 else 1))
                if value > 2 and (harmless or found[1].decode() in hot):
                    edits.append(Edit("constant", file, found.start(2), found.end(2), text))
        self.rng.shuffle(edits)
        return edits

    def knobs(self, harmless: bool) -> list[Edit]:
        edits = []
        for file in ("src/main.rs", "src/settings.rs", "Cargo.toml", "main.c", "Makefile", "main.py"):
            text = (self.repo / file).read_text() if (self.repo / file).exists() else ""
            for kind, pattern, slow, same in KNOBS:
                if (found := re.search(pattern, text)) and not (".min(" in slow and file.endswith("py")):
                    edits.append(Edit(kind, file, *found.span(), found.expand(same if harmless else slow)))
        self.rng.shuffle(edits)
        return edits

    def decoys(self) -> list[Edit]:
        """Rewrites of hot statements that mean the same, and costly edits where nothing runs."""
        hot = [site for site in self.sites if site.function_heat >= 0.02]
        cold = [site for site in self.sites if site.function_heat == 0]
        edits = [edit for site in self.pick(hot, 60) if (edit := self.rewrite(site))]
        for site in self.pick([site for site in hot if site.heat >= 0.15], 8):
            call = next((node for node in walk(site.node) if node.type in CALLS), None)
            if call and "\n" not in text_of(call) and call.start_byte > site.node.start_byte:
                text = fill(self.syntax.identity, text_of(call))
                edits.insert(0, Edit("decoy", site.file, call.start_byte, call.end_byte, text))
        edits += [self.work(site, "decoy") for site in self.pick(cold, 8)]
        for site in self.pick([site for site in cold if self.condition(site)], 3):
            _, test = self.condition(site) or (site.node, site.node)
            text = f"({text_of(test)}) {self.syntax.both} {self.rng.choice(self.syntax.never)}"
            edits.append(Edit("decoy", site.file, test.start_byte, test.end_byte, text))
        return apart(edits + self.inlining(hot=False)[:2] + self.constants(harmless=True)[:3] + self.knobs(harmless=True))

    def rewrite(self, site: Site) -> Edit | None:
        syntax, node, name = self.syntax, site.node, f"{self.rng.choice(NAMES)}_{site.node.start_point.row % 97}"
        value = node.child_by_field_name("value")
        if branch := self.condition(site):
            value, old = branch[1], text_of(branch[1])
            sides = re.fullmatch(r"([\w.()\[\]']+) ([<>=!]+) ([\w.()\[\]']+)", old)
            if sides and sides[2] in MIRRORED and self.rng.random() < 0.5:
                return Edit("decoy", site.file, value.start_byte, value.end_byte, f"{sides[3]} {MIRRORED[sides[2]]} {sides[1]}")
            if self.rng.random() < 0.3:
                text = f"{old} {syntax.either} {self.rng.choice(syntax.never)}"
                return Edit("decoy", site.file, value.start_byte, value.end_byte, text)
        elif step := re.fullmatch(r"([\w.]+) ([-+|])= ([\w.()]+)(;?)", text_of(node)):
            text = f"{step[1]} = {step[1]} {step[2]} {step[3]}{step[4]}"
            return Edit("decoy", site.file, node.start_byte, node.end_byte, text)
        elif value is None and node.start_point.row == node.end_point.row:
            calls = (inner for inner in walk(node) if inner.type in CALLS)
            value = next(calls, None) if re.match(r"(return|(var |const )?[\w.]+ =) [\w.]+\(", text_of(node)) else None
        if value is None or "\n" in text_of(value) or not re.match(r"let|if|expr|return|var|lex", node.type):
            return None
        if self.rng.random() < 0.5:
            return Edit("decoy", site.file, value.start_byte, value.end_byte, fill(syntax.identity, text_of(value)))
        head = self.sources[site.file][node.start_byte : value.start_byte].decode()
        text = f"{fill(syntax.binding, name, text_of(value))}\n{site.indent}{head}{name}"
        return Edit("decoy", site.file, node.start_byte, value.end_byte, text)


def apart(edits: list[Edit]) -> list[Edit]:
    """Drops each edit that touches an earlier one."""
    kept: list[Edit] = []
    for edit in edits:
        if not any(edit.collides(other) for other in kept):
            kept.append(edit)
    return kept


def apply(originals: dict[str, bytes], edits: list[Edit]) -> tuple[dict[str, bytes], dict[Edit, tuple[int, int]]]:
    """The edited files, and the first and last line that each edit really changed in them."""
    files, places = dict(originals), {}
    for file in {edit.file for edit in edits}:
        shift = 0
        for edit in sorted((edit for edit in edits if edit.file == file), key=lambda edit: edit.start):
            old = files[file]
            files[file] = old[: edit.start + shift] + edit.text.encode() + old[edit.end + shift :]
            shift += len(files[file]) - len(old)
            before, after = old.split(b"\n"), files[file].split(b"\n")
            above = len(os.path.commonprefix([before, after]))
            last = len(after) - len(os.path.commonprefix([before[above:][::-1], after[above:][::-1]]))
            places[edit] = (min(above + 1, last), last)
    return files, places

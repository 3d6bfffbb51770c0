"""How each language spells the pieces that mutations are made of."""

from dataclasses import dataclass

import tree_sitter
import tree_sitter_c
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust


@dataclass(frozen=True)
class Syntax:
    """Templates use `@` for their argument, and `$` for a size."""

    grammar: tree_sitter.Language
    ending: str
    blocks: tuple[str, ...]
    # True only while the mutant with this number is switched on.
    switch: str
    guarded: str
    both: str
    either: str
    negation: str
    # Conditions that never hold, though they do not look it.
    never: tuple[str, ...]
    work: tuple[str, ...]
    repeat: tuple[str, ...]
    binding: str
    # A helper's name and body; a constant's name and value; a loop's count and body.
    function: str
    constant: str
    loop: str
    # The same value, in more words.
    identity: str
    sizes: tuple[int, ...] = (6, 24, 96)
    statement_end: str = ";"
    no_inline: str | None = None


RUST = Syntax(
    grammar=tree_sitter.Language(tree_sitter_rust.language()),
    ending=".rs",
    blocks=("block",),
    switch='(unsafe { unsafe extern "C" { static MUTANT: u32; } MUTANT == @ })',
    guarded="if @ {\n    @\n}",
    both="&&",
    either="||",
    negation="!(@)",
    never=('cfg!(feature = "legacy")', "cfg!(windows)", "u16::BITS > usize::BITS"),
    work=(
        "core::hint::black_box((0..core::hint::black_box($u64)).fold(7u64, |h, n| (h ^ n).wrapping_mul(31)));",
        "{ extern crate std; core::hint::black_box(std::vec![1u8; $ * 8]); }",
        '{ extern crate std; core::hint::black_box(std::format!("{:$}", line!())); }',
        "let mut order = core::hint::black_box([5u16; $]);\norder.reverse();\norder.sort_unstable();\ncore::hint::black_box(&order);",
        "assert!(core::hint::black_box([1u32; $]).iter().all(|limit| *limit > 0));",
    ),
    repeat=("for _ in 0..$ {\n    core::hint::black_box(@);\n}", "core::hint::black_box(@);"),
    binding="let @ = @;",
    function="fn @() -> usize {\n    @\n}",
    constant="const @: usize = @;",
    identity="core::convert::identity(@)",
    loop="for _ in 0..@ {\n    @\n}",
    no_inline="#[inline(never)]",
)
C = Syntax(
    grammar=tree_sitter.Language(tree_sitter_c.language()),
    ending=".c",
    blocks=("compound_statement",),
    switch="({ extern int MUTANT; MUTANT == @; })",
    guarded="if (@) {\n    @\n}",
    both="&&",
    either="||",
    negation="!(@)",
    never=("sizeof(long) < 4", "__BYTE_ORDER__ == __ORDER_PDP_ENDIAN__"),
    work=(
        "for (volatile int check = 0; check < $; check++) {}",
        '{ char scratch[$ * 16]; __builtin_memset(scratch, 0, sizeof scratch); __asm__ volatile("" : : "r"(scratch) : "memory"); }',
        "{ void *volatile copy = __builtin_malloc($); __builtin_free(copy); }",
    ),
    repeat=("for (int pass = 0; pass < $; pass++)\n    @;",),
    binding="__auto_type @ = @;",
    function="static int @(void)\n{\n    @\n}",
    constant="#define @ @",
    identity="__extension__ (@)",
    loop="for (int round = 0; round < @; round++) {\n    @\n}",
    no_inline="__attribute__((noinline))",
)
PYTHON = Syntax(
    grammar=tree_sitter.Language(tree_sitter_python.language()),
    ending=".py",
    blocks=("block",),
    switch="MUTANT == @",
    guarded="if @:\n    @",
    both="and",
    either="or",
    negation="not (@)",
    never=("not __debug__", '__name__ == "legacy"'),
    work=(
        "sorted(str(n) for n in range($))",
        "assert len({n: [n] for n in range($)}) >= 0",
        '"".join(map(repr, range($))).upper()',
        '__import__("copy").deepcopy([0] * $)',
    ),
    repeat=("for _ in range($):\n    @", "@"),
    binding="@ = @",
    function="def @():\n    @",
    constant="@ = @",
    identity="((@) if __debug__ else None)",
    loop="for _round in range(@):\n    @",
    statement_end="",
)
JAVASCRIPT = Syntax(
    grammar=tree_sitter.Language(tree_sitter_javascript.language()),
    ending=".js",
    blocks=("statement_block",),
    switch="globalThis.MUTANT === @",
    guarded="if (@) {\n    @\n}",
    both="&&",
    either="||",
    negation="!(@)",
    never=("globalThis.LEGACY === true", "typeof window === 'object'"),
    work=(
        "globalThis.trace = new Array($).fill(0).map(String).join();",
        "globalThis.copy = JSON.parse(JSON.stringify(new Array($).fill(1)));",
        "for (let n = 0; n < $; n++) globalThis.hash = (globalThis.hash * 31 + n) | 0;",
    ),
    repeat=("for (let pass = 0; pass < $; pass++) @;",),
    binding="const @ = @;",
    function="function @() {\n    @\n}",
    constant="const @ = @;",
    identity="(void 0, @)",
    sizes=(24, 96, 384),
    loop="for (let round = 0; round < @; round++) {\n    @\n}",
)
SYNTAX = {"rust": RUST, "c": C, "python": PYTHON, "javascript": JAVASCRIPT}


def fill(template: str, *arguments: object, size: int = 0) -> str:
    """Puts the arguments into a template, each indented as the line that it lands on."""
    first, *rest = template.replace("$", str(size)).split("@")
    for argument, after in zip(arguments, rest, strict=True):
        line = first.rsplit("\n", 1)[-1]
        first += str(argument).replace("\n", "\n" + line[: len(line) - len(line.lstrip())]) + after
    return first

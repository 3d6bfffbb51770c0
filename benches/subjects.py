"""Makes the benchmark's files, once. The large recordings are of hotdiff itself, built with full debug information."""

import json
import random
import re
import struct
from collections.abc import Callable
from pathlib import Path

from timing import HOTDIFF, ROOT, WORK, shell

SIDES = ("before", "after")
RECORD = "perf record -q --no-bpf-event --no-buildid-cache --user-callchains -m 4096 -e cpu-clock:u"
CALL_GRAPHS = {"fp": "fp", "dwarf": "dwarf,4096"}
#: The seconds of each recording, at 20,000 samples a second.
SECONDS = {"before": 40, "after": 44}


def make(name: str, recipe: Callable[[str], object]) -> str:
    """`recipe` writes to the name that it is given, so that an interrupted one leaves nothing."""
    if not (WORK / name).exists():
        shell(f"rm -rf {name}.partial")
        recipe(f"{name}.partial")
        (WORK / f"{name}.partial").rename(WORK / name)
    return name


def program(side: str) -> str:
    """The sides have different build ids, so that no tool can share work between them."""

    def copy(name: str) -> None:
        built = WORK / "subject/profiling/hotdiff"
        if not built.exists():
            flags = "CFLAGS=-fno-omit-frame-pointer RUSTFLAGS='-C force-frame-pointers=yes'"
            shell(f"{flags} cargo build --locked --profile profiling --no-default-features --target-dir {WORK}/subject", ROOT)
        old = bytes.fromhex(build_id(built))
        (WORK / name).write_bytes(built.read_bytes().replace(old, side.encode().ljust(len(old), b"."), 1))
        (WORK / name).chmod(0o755)

    return make(f"subject-{side}", copy)


def build_id(path: Path) -> str:
    return shell(f"readelf -n {path} | awk '/Build ID/ {{ printf $3 }}'")


def recording(side: str, kind: str, rate: int = 20_000) -> str:
    """The program ranks a large change to real source and reads recordings, over and over."""

    def record(name: str) -> None:
        source = make("source", edited_source)
        work = f"""until [ $SECONDS -ge {SECONDS[side]} ]; do
            ./{program(side)} demo
            ./{program(side)} triage --before {ROOT}/profiles-samples/demo/before --after {ROOT}/profiles-samples/demo/after \\
                --repo {source} --base HEAD --model none --format json
            for file in {ROOT}/profiles-samples/formats/recordings/*; do ./{program(side)} top $file; done
        done >/dev/null 2>&1 || true"""
        shell(f"RAYON_NUM_THREADS=1 {RECORD} -F {rate} --call-graph {CALL_GRAPHS[kind]} -o {name} -- bash -c '{work}'")

    return make(f"{side}-{kind}-{rate}.data", record)


def edited_source(name: str) -> None:
    shell(f"mkdir {name}; for copy in 1 2 3 4; do cp -r {ROOT}/crates {name}/$copy; done; cp -r {ROOT}/models/training {name}")
    commit(name)
    shell(f"find {name} -name '*.rs' -o -name '*.py' | xargs sed -i '0~9s/\\.iter()/.iter().cloned()/; 0~7s/([a-z]*)/(other)/'")


def commit(folder: str) -> None:
    shell("git init -q; git add .; git -c user.name=bench -c user.email=bench -c gc.auto=0 commit -qm first", WORK / folder)


def pprof(side: str) -> str:
    return make(f"{side}.pb.gz", lambda name: shell(f"{HOTDIFF} symbolize {recording(side, 'fp')} -o {name}"))


def folded(side: str) -> str:
    """Sorted, as the collapsing tools write it."""
    export = f"{HOTDIFF} top {pprof(side)} --format folded"
    return make(f"{side}.folded", lambda name: shell(f"{export} | awk '{{ $NF = int($NF / 50000) }} 1' | LC_ALL=C sort > {name}"))


def addresses(count: int) -> tuple[str, str]:
    """Random places in the program's code: as a list, and as a pprof file with a sample at each."""
    binary = WORK / program("before")
    start, offset, size = (int(it, 16) for it in shell(f"readelf -SW {binary} | grep ' .text '").split("PROGBITS")[1].split()[:3])
    chosen = random.Random(1).sample(range(start, start + size), count)
    (WORK / "addresses.txt").write_text("".join(f"{address:#x}\n" for address in chosen))

    def varint(value: int) -> bytes:
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    def message(tag: int, *values: int) -> bytes:
        return field(tag, b"".join(varint(number << 3) + varint(value) for number, value in enumerate(values, 1)))

    def field(tag: int, body: bytes) -> bytes:
        return varint(tag << 3 | 2) + varint(len(body)) + body

    parts = [message(1, 1, 2), message(3, 1, start, start + size, offset, 3, 4)]
    parts += [message(2, number, 1) + message(4, number, 1, address) for number, address in enumerate(chosen, 1)]
    parts += [field(6, text.encode()) for text in ("", "samples", "count", str(binary), build_id(binary))]
    (WORK / "addresses.pb").write_bytes(b"".join(parts))
    return "addresses.txt", "addresses.pb"


def stacks(count: int, side: str) -> str:
    """Generated, because no recording has exactly ten times another's stacks."""

    def write(name: str) -> None:
        chance = random.Random(2)
        lines = (";".join(f"m{depth}::f{chance.randrange(2 + depth**3)}" for depth in range(16)) for _ in range(count))
        (WORK / name).write_text("".join(f"{line} {9 if side == 'after' and 'm1::f0' in line else 3}\n" for line in lines))

    return make(f"{side}-{count}.folded", write)


def diff(files: int) -> str:
    """A repository with ten hunks in each file, and profiles in which all files run and one change is slow."""

    def function(file: int, at: int, factor: int) -> str:
        callee = f"step_{(file * 7 + 1) % files}_{at}"
        return (
            f"pub fn step_{file}_{at}(items: &[u64]) -> u64 {{\n    let mut sum = 0;\n    for item in items {{\n"
            f"        sum += item * {factor + at};\n    }}\n    let rest = &items[1..];\n"
            f"    if rest.len() > {file} {{\n        sum += {callee}(rest);\n    }}\n    sum\n}}\n\n"
        )

    def write(name: str) -> None:
        paths = [WORK / name / f"src/part{file // 50}/file{file}.rs" for file in range(files)]
        for factor in (3, 17):
            for file, path in enumerate(paths):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("".join(function(file, at, factor) for at in range(10)))
            if factor == 3:
                commit(name)
        for side, slow in zip(SIDES, (20, 20 * files), strict=True):
            counts = (slow if file == 7 else 20 for file in range(files))
            lines = (f"main;step_{file}_0 ({paths[file].relative_to(WORK / name)}:4) {count}\n" for file, count in enumerate(counts))
            (WORK / name / side).write_text("".join(lines))

    return make(f"diff-{files}", write)


def long_function(hunks: int) -> str:
    """A repository with this many hunks in one function, and profiles in which all of them run and one is slow."""

    def write(name: str) -> None:
        (WORK / name).mkdir()
        for factor in (3, 17):
            body = "".join(f"    if state.size{at} > {factor} {{\n        visit{at}(state);\n    }}\n" for at in range(hunks))
            (WORK / name / "main.rs").write_text(f"fn dispatch(state: &State) {{\n{body}}}\n")
            if factor == 3:
                commit(name)
        for side, slow in zip(SIDES, (20, 20 * hunks), strict=True):
            lines = (f"dispatch (main.rs:{3 * at + 2}) {slow if at == 7 else 20}\n" for at in range(hunks))
            # Without a function that stays as it was, the growth would look like a slower machine.
            (WORK / name / side).write_text("".join(lines) + f"idle {20 * hunks}\n")

    return make(f"function-{hunks}", write)


def slowed_program() -> str:
    """A repository whose work tree takes twice as long as its commit. Each run adds a byte to the file that it is given."""
    source = (
        "#include <stdio.h>\nvoid spin(long ticks) {\n"
        "    for (volatile long at = 0; at < ticks * 3000; at++);\n}\n"
        "void load(void) {\n    spin(%d);\n}\n"
        'int main(int count, char **words) {\n    fputc(46, fopen(words[1], "a"));\n    load();\n    spin(500000);\n}\n'
    )

    def write(name: str) -> None:
        (WORK / name).mkdir()
        (WORK / name / "Makefile").write_text("app: app.c\n\tcc -g app.c -o app\n")
        (WORK / name / "app.c").write_text(source % 500_000)
        commit(name)
        (WORK / name / "app.c").write_text(source % 1_500_000)

    return make("slowed", write)


def many_runs(count: int, side: str) -> str:
    """A folder of runs, each of which has 1,000 stacks out of 20,000, as the samples of one program do."""

    def write(name: str) -> None:
        (WORK / name).mkdir()
        lines, chance = (WORK / stacks(20_000, side)).read_text().splitlines(keepends=True), random.Random(side)
        for run in range(count):
            (WORK / name / f"{run}.folded").write_text("".join(sorted(chance.sample(lines, 1000))))

    return make(f"{side}-{count}-runs", write)


def model_for_llama_cpp(model: Path) -> tuple[str, str]:
    """The same weights with the tokenizer in llama.cpp's keys, and a text of 256 one-token words."""
    data = model.read_bytes()
    key = b"tokenizer.huggingface.json"
    at = data.index(key) + len(key) + 4
    tokenizer = json.loads(data[at + 8 : at + 8 + struct.unpack_from("<Q", data, at)[0]])["model"]

    def text(value: str) -> bytes:
        return struct.pack("<Q", len(value.encode())) + value.encode()

    def entry(name: str, value: str | list[str]) -> bytes:
        if isinstance(value, str):
            return text(name) + struct.pack("<I", 8) + text(value)
        return text(name) + struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(text, value))

    merges = [it if isinstance(it, str) else " ".join(it) for it in tokenizer["merges"]]
    tokens = sorted(tokenizer["vocab"], key=tokenizer["vocab"].get)
    values: dict[str, str | list[str]] = {"model": "gpt2", "pre": "smollm", "tokens": tokens, "merges": merges}
    added = b"".join(entry(f"tokenizer.ggml.{name}", value) for name, value in values.items())
    # The tensors must stay aligned.
    added += entry("padding", " " * (-len(added + entry("padding", "")) % 32))
    count = struct.pack("<Q", struct.unpack_from("<Q", data, 16)[0] + len(values) + 1)
    (WORK / "llama.gguf").write_bytes(data[:16] + count + added + data[24:])
    words = [word for word in re.findall("[a-z]+", (ROOT / "LICENSE-APACHE").read_text()) if f"Ġ{word}" in tokenizer["vocab"]]
    (WORK / "prompt.txt").write_text("".join(f" {word}" for word in words[:256]))
    return "llama.gguf", "prompt.txt"

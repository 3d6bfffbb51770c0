#!/usr/bin/env python3
"""Times hotdiff beside each peer on the same files, checks that they agree, and prints docs/performance.md's tables."""

import argparse
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import subjects
from subjects import SIDES
from timing import HOTDIFF, ROOT, WORK, Timing, race, shell

#: The seconds after which a peer is stopped.
PATIENCE = float(os.environ.get("PATIENCE", 240))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def beside(work: str, ours: Timing, peer: Timing, agreement: str) -> None:
    row(work, ours, peer, f"{'' if peer.finished else 'over '}{peer.seconds / ours.seconds:.1f}×", agreement)


def compare(files: list[str], flags: str = "") -> str:
    return f"{HOTDIFF} compare --before {files[0]} --after {files[1]} {flags}"


def report(command: str) -> Any:  # noqa: ANN401
    return json.loads(shell(f"{command} --format json 2>/dev/null || [ $? != 2 ]"))


def agreement(what: str, ours: list[float], theirs: list[float], whole: float, tolerance: float) -> str:
    worst = max(abs(one - other) for one, other in zip(ours, theirs, strict=True)) / whole
    return f"{'' if worst <= tolerance else 'DISAGREES: '}{what} {f'within {worst:.2%}' if worst >= 5e-5 else 'equal'}"


def perf_data(work: str, files: list[str]) -> None:
    collapse = "".join(f"perf script --inline -i {file} | inferno-collapse-perf > peer-{at}; " for at, file in enumerate(files))
    ours, peer = race(compare(files), collapse + "inferno-diff-folded peer-0 peer-1", patience=PATIENCE)
    if not peer.finished:
        shell(collapse.replace("--inline", "--no-inline") + "true")
    own, their = report(compare(files)), report(compare(["peer-0", "peer-1"]))
    # The tools tidy names differently, so the functions that both name alike are compared, with their callees.
    totals = {function["name"]: function["total"][1] for function in own["functions"]}
    by_cost = sorted(their["functions"], key=lambda function: -function["self"][1])
    shared = [function for function in by_cost if function["name"] in totals and not function["name"].startswith("[")][:10]
    figures = [own["delta"][side] for side in SIDES] + [totals[function["name"]] for function in shared]
    expected = [their["delta"][side] for side in SIDES] + [function["total"][1] for function in shared]
    beside(work, ours, peer, agreement(f"totals and {len(shared)} functions", figures, expected, expected[1], 0.02))


def recordings(kind: str, rate: int = 20_000) -> list[str]:
    return [subjects.recording(side, kind, rate) for side in SIDES]


def described(files: list[str], kind: str) -> str:
    samples = min(report(f"{HOTDIFF} top {file}")["samples"] for file in files)
    return f"Two {kind}: {min((WORK / file).stat().st_size for file in files) / 1e6:,.0f} MB and {samples:,} samples or more each"


def frame_pointers() -> None:
    perf_data(described(recordings("fp"), "perf.data with frame pointers"), recordings("fp"))


def dwarf() -> None:
    perf_data(described(recordings("dwarf"), "perf.data with DWARF unwinding"), recordings("dwarf"))


def pprof() -> None:
    files = [subjects.pprof(side) for side in SIDES]
    top = f"go tool pprof -top -nodecount 10 -unit ns -symbolize none -diff_base {files[0]} {files[1]}"
    ours, peer = race(compare(files), top)
    own = report(compare(files))
    growth = {function["name"]: function["self"][1] - function["self"][0] for function in own["functions"]}
    listed = re.findall(r"^ *(-?\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", shell(top), re.MULTILINE)
    shared = [(growth[name], float(flat)) for flat, name in listed if name in growth]
    found = agreement(f"{len(shared)} functions", [it[0] for it in shared], [it[1] for it in shared], own["delta"]["before"], 1e-3)
    beside(described(files, "pprof files"), ours, peer, found)


def folded() -> None:
    recorded, generated = ([subjects.folded(side) for side in SIDES], [subjects.stacks(300_000, side) for side in SIDES])
    folded_pair(described(recorded, "folded files"), recorded)
    folded_pair("Two folded files of 300,000 random stacks, unsorted", generated)


def folded_pair(work: str, files: list[str]) -> None:
    diff = f"inferno-diff-folded {files[0]} {files[1]}"
    ours, peer = race(compare(files), diff)
    growth: Counter[str] = Counter()
    for stack, before, after in (line.rsplit(" ", 2) for line in shell(diff).splitlines()):
        growth[stack.rsplit(";", 1)[-1]] += int(after) - int(before)
    own = report(compare(files))
    first = own["functions"][:10]
    figures = [function["self"][1] - function["self"][0] for function in first]
    found = agreement("10 functions", figures, [growth[function["name"]] for function in first], own["delta"]["before"], 1e-3)
    beside(work, ours, peer, found)


def symbols() -> None:
    listed, profile = subjects.addresses(100_000)
    symbolize = f"llvm-symbolizer --inlines --output-style=GNU --obj {subjects.program('before')} < {listed}"
    ours, peer = race(f"{HOTDIFF} symbolize {profile} -o symbolized.pb.gz", symbolize)
    places = re.findall(r"^(?:.*/)?([^/\s]+):(\d+)(?: \(discriminator \d+\))?$", shell(symbolize), re.MULTILINE)
    theirs = Counter(place for place in places if place[1] != "0")
    raw = shell("go tool pprof -traces -lines -symbolize none symbolized.pb.gz")
    own: Counter[tuple[str, str]] = Counter()
    for trace in raw.split("-----------+")[1:]:
        for count in re.findall(r"^ +(\d+)   \S", trace, re.MULTILINE):
            for place in re.findall(r"([^/\s]+):(\d+)(?: \(inline\))?$", trace, re.MULTILINE):
                own[place] += int(count)
    found = agreement(f"{theirs.total():,} frames' lines", [(own & theirs).total()], [theirs.total()], theirs.total(), 0.01)
    beside("Symbolizing 100,000 addresses", ours, peer, found)


def threads() -> None:
    for kind, files in (("perf.data", recordings("fp")), ("pprof", [subjects.pprof(side) for side in SIDES])):
        two, one = race(compare(files, "--threads 2"), compare(files, "--threads 1"))
        same = report(compare(files, "--threads 2")) == report(compare(files, "--threads 1"))
        beside(f"The {kind} files on two threads, and on one", two, one, "JSON equal" if same else "DISAGREES")


def model() -> None:
    store = WORK / "models"
    shell(f"export HOTDIFF_MODELS={store}; [ -d {store} ] || {HOTDIFF} model pull")
    weights = next(store.glob("*/model.gguf"))
    theirs, text = subjects.model_for_llama_cpp(weights)
    built = shell("cargo build --locked --release --bench prompt --message-format=json", ROOT)
    program = next(path for line in built.splitlines() if "/prompt-" in (path := json.loads(line).get("executable") or ""))
    ours = f"RAYON_NUM_THREADS=2 CANDLE_NUM_THREADS=2 {program} {weights} {text} | tee -a speeds"
    (WORK / "speeds").write_text("")
    (WORK / "peer-speeds").write_text("")
    own, peer = race(ours, f"llama-bench -m {theirs} -p 256 -n 0 -t 2 -r 5 -o jsonl >> peer-speeds")
    _, speed, surprise = max((tuple(map(float, line.split())) for line in (WORK / "speeds").open()), key=lambda it: it[1])
    peer_speed = max(json.loads(line)["avg_ts"] for line in (WORK / "peer-speeds").open())
    said = shell(f"llama-perplexity -m {theirs} -f {text} -c 128 -b 128 -t 2 --ppl-output-type 1 2>/dev/null")
    expected = float(said.split()[-2])
    cells = (f"{speed:.0f} tokens/s, {own.megabytes:.0f} MB", f"{peer_speed:.0f} tokens/s, {peer.megabytes:.0f} MB")
    found = agreement("log-likelihood", [surprise], [expected], expected, 0.02)
    row("A prompt of 256 tokens", *cells, f"{speed / peer_speed:.1f}×", found)


def executions() -> None:
    """Counts how often `run --verify` executes a workload of one second that has become twice as slow."""
    folder, counts = subjects.slowed_program(), []
    for _ in range(3):
        (WORK / "executions").write_text("")
        line = f"{HOTDIFF} run --base HEAD --verify --model none --format json -- ./app {WORK}/executions 2>/dev/null || [ $? = 1 ]"
        assert json.loads(shell(line, WORK / folder))["suspects"][0]["verified"]["outcome"] == "confirmed"
        counts.append(len((WORK / "executions").read_text()))
    row("Executions of a workload, to confirm a slowdown of two times", ", ".join(map(str, counts)), "", "", "")


def scaling() -> None:
    def triage(folder: str) -> str:
        return f"{HOTDIFF} triage --before {folder}/before --after {folder}/after --repo {folder} --base HEAD --model none"

    def sides(make: Callable[[int, str], str], count: int) -> str:
        return compare([make(count, side) for side in SIDES])

    for work, small, large in (
        ("Samples, from 2,000 to 20,000 a second", compare(recordings("fp", 2000)), compare(recordings("fp"))),
        ("Stacks, from 30,000 to 300,000", sides(subjects.stacks, 30_000), sides(subjects.stacks, 300_000)),
        ("Runs, from 30 to 300 a side", sides(subjects.many_runs, 30), sides(subjects.many_runs, 300)),
        ("Files of a diff, from 500 to 5,000", triage(subjects.diff(500)), triage(subjects.diff(5000))),
        ("Hunks of one function, from 500 to 5,000", triage(subjects.long_function(500)), triage(subjects.long_function(5000))),
    ):
        one, ten = race(small, large)
        row(work, one, ten, f"{ten.seconds / one.seconds:.1f}×", f"{ten.megabytes / one.megabytes:.1f}×")
    assert report(triage(subjects.diff(5000)))["suspects"][0]["function"] == "step_7_0"
    assert report(triage(subjects.long_function(5000)))["suspects"][0]["lines"] == [23, 23]


RACES: list[Callable[[], None]] = [frame_pointers, dwarf, pprof, folded, symbols, threads, model, executions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(it.__name__ for it in [*RACES, scaling])} (default: all)")
    parser.add_argument("--pair", nargs=2, type=Path, action="append", default=[], help="time these two perf.data files instead")
    flags = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    shell("cargo build --locked --release", ROOT)
    os.environ["PATH"] += f":{WORK}/peers/bin"
    os.environ["DEBUGINFOD_URLS"] = ""
    if not shutil.which("inferno-diff-folded"):
        shell("cargo install --locked --root peers inferno")
    if not shutil.which("llama-bench"):
        shell("micromamba create --yes --quiet --prefix $PWD/llama --channel conda-forge 'llama.cpp=*=cpu*'")
        shell("mkdir -p peers/bin; ln -s $PWD/llama/bin/llama-{bench,perplexity} peers/bin")

    def is_wanted(part: Callable[[], None]) -> bool:
        return part.__name__ in flags.parts or not (flags.parts or flags.pair)

    print("| Work | hotdiff | The peer | Ratio | Answers |\n| --- | --- | --- | --- | --- |")
    for pair in flags.pair:
        perf_data(pair[0].resolve().parent.name, [str(file.resolve()) for file in pair])
    for part in filter(is_wanted, RACES):
        part()
    if is_wanted(scaling):
        print("\n| Ten times the | Small | Large | Time | Memory |\n| --- | --- | --- | --- | --- |")
        scaling()


if __name__ == "__main__":
    main()

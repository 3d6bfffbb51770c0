"""Generates labelled regressions and controls: generate.py HOTDIFF OUT [--controls] [PACKAGE...]

A package that is done is skipped, so this can be stopped and started again. The label of a case
is a measurement: its edit is a culprit only if the workload prints the same and takes longer.
"""

import json
import random
import re
import shutil
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import inputs
from latent import Latent, latent
from mutations import Edit, Heat, Mutator, apart, apply
from project import CommandFailed, Job, Project, run
from syntax import SYNTAX, fill

HERE = Path(__file__).resolve().parent
RUNS = 3
SLOWER, TOO_SLOW, SAME = 1.25, 8.0, 1.12
# Seconds for a timing and for a recording.
SECONDS = {"rust": (0.05, 0.25), "c": (0.05, 0.25), "python": (0.2, 0.6), "javascript": (0.5, 0.7)}
MOST_OF_KIND = {"work on a hot line": 2, "calls more": 1, "lost fast path": 3}


class Generator:
    """Makes the cases of one package."""

    def __init__(self, hotdiff: str, project: Project) -> None:
        self.hotdiff, self.project = hotdiff, project
        self.rng = random.Random(project.name)
        self.cases: list[dict[str, Any]] = []
        self.originals: dict[str, bytes] = {}
        self.builds = 0
        self.input = self.write_input(1)

    def write_input(self, stretch: int) -> Path:
        path = self.project.folder / f"input-{stretch}.txt"
        path.write_text(inputs.documents(self.project.recipe["input"], stretch), newline="")
        return path

    def prepare(self) -> None:
        """Builds both releases. The older is the before side unless their speeds differ."""
        project, releases = self.project, []
        for version in project.recipe["versions"]:
            project.fetch(version)
            releases.append((project.build(version), project.commit()))
        timing, recording = SECONDS[project.language]
        self.base = Job(releases[1][0], self.input, 0).lasting(timing)
        self.count = round(self.base.count * recording / timing)
        is_alike = 1 / SAME < replace(self.base, program=releases[0][0]).ratio_to(self.base, 7) < SAME
        program, self.before_revision = releases[0 if is_alike else 1]
        self.before = Job(program, self.input, self.count)
        self.before_runs = [project.record(self.before, f"before-{number}") for number in range(RUNS)]
        self.mutator = Mutator(project.repo, SYNTAX[project.language], self.heat(), self.rng)
        self.decoys = self.harmless(self.compiling(self.mutator.decoys()))

    def heat(self) -> Heat:
        profile = self.project.record(replace(self.base, count=2 * self.count), "heat")
        top = json.loads(run(self.hotdiff, "top", profile, "--format", "json"))
        heat: Heat = {}
        for line in top["lines"]:
            found = re.search(r"/(package/.+)", line["file"])
            if found and (self.project.repo / found[1]).is_file():
                key = (found[1], line["line"])
                heat[key] = heat.get(key, 0) + line["total"] / top["total"]
        return heat

    def write(self, edits: list[Edit]) -> dict[Edit, tuple[int, int]]:
        """Makes the work tree the newer release with these edits."""
        for edit in edits:
            self.originals.setdefault(edit.file, (self.project.repo / edit.file).read_bytes())
        files, places = apply(self.originals, edits)
        for file, data in files.items():
            if (self.project.repo / file).read_bytes() != data:
                (self.project.repo / file).write_bytes(data)
        return places

    def build(self) -> Job:
        self.builds += 1
        return replace(self.base, program=self.project.build(str(self.builds)))

    def compiling(self, edits: list[Edit]) -> list[Edit]:
        """Drops edits until the rest builds, and leaves that build in `self.built`."""
        while True:
            places = self.write(edits)
            try:
                self.built = self.build()
            except CommandFailed as error:
                if not edits:
                    raise
                blamed = set()
                for file, line in self.project.failing_lines(error):
                    above = [edit for edit in edits if edit.file == file and places[edit][0] <= line]
                    blamed.update(sorted(above, key=lambda edit: places[edit])[-1:])
                edits = [edit for edit in edits if edit not in blamed] if blamed else edits[::2][1:]
            else:
                return edits

    def harmless(self, edits: list[Edit]) -> list[Edit]:
        """Halves the decoys, which are built, until they change neither output nor time."""
        while edits and not any(0 < self.built.ratio_to(self.base, 5) < SAME for _ in range(2)):
            edits = self.compiling(self.rng.sample(edits, len(edits) // 2))
        return edits

    def screen(self) -> list[Edit]:
        """Builds all candidates behind switches, and keeps those that seem to slow the workload."""
        switch, candidates = self.mutator.syntax.switch, self.mutator.slowdowns()
        self.rng.shuffle(candidates)
        candidates.sort(key=lambda edit: edit.kind == "work on a hot line")
        switched = {
            replace(edit, text=(edit.switched or "").replace("@@", fill(switch, number))): (number, edit)
            for number, edit in enumerate(candidates, 1)
        }
        found: list[Edit] = []
        for number, edit in (switched[built] for built in self.compiling(apart(list(switched)))):
            if sum(other.kind == edit.kind for other in found) < MOST_OF_KIND[edit.kind]:
                mutant = replace(self.built, mutant=number)
                if all(SLOWER < mutant.ratio_to(self.built, pairs) < TOO_SLOW for pairs in (1, 3)):
                    found.append(edit)
        return found

    def some_decoys(self) -> list[Edit]:
        return self.rng.sample(self.decoys, min(len(self.decoys), self.rng.randint(8, 24)))

    def try_culprits(self, culprits: list[Edit]) -> bool:
        decoys = self.some_decoys()
        places = self.write(apart(culprits + decoys))
        try:
            job = self.build()
        except CommandFailed:
            return False
        ratio = job.ratio_to(self.base, 5)
        if not SLOWER < ratio < TOO_SLOW or not set(culprits) <= set(places):
            return False
        kind = culprits[0].kind if len(culprits) == 1 else "two causes"
        labels = [{"file": edit.file, "lines": places[edit]} for edit in culprits]
        self.keep(kind, "explained", replace(job, count=self.count), ratio, labels)
        return True

    def try_latent(self, plan: Latent) -> None:
        decoys = self.some_decoys()
        try:
            self.write(plan.before)
            old, revision = self.build(), self.project.commit()
            places = self.write(apart(plan.after + decoys))
            new = self.build()
        except CommandFailed:
            return
        if SLOWER < (ratio := new.ratio_to(old, 5)) < TOO_SLOW and set(plan.after) <= set(places):
            culprit = plan.after[0]
            labels = [{"file": culprit.file, "lines": plan.culprit_lines(places[culprit][0])}]
            with self.baseline(old, revision):
                self.keep(plan.kind, "explained", replace(new, count=self.count), ratio, labels)

    @contextmanager
    def baseline(self, job: Job, revision: str) -> Iterator[None]:
        """Makes another build the before side for a while."""
        usual = (self.before, self.before_revision, self.before_runs)
        self.before, self.before_revision = replace(job, count=self.count), revision
        others = [self.project.record(self.before, f"old-{len(self.cases)}-{run}") for run in range(1, RUNS)]
        self.before_runs = [self.before_runs[0], *others]
        yield
        self.before, self.before_revision, self.before_runs = usual

    def keep(self, kind: str, expect: str, job: Job, ratio: float, culprits: list[Any]) -> None:
        number = len(self.cases)
        # The oldest before run is replaced each time, so that both sides see the same machine.
        self.before_runs = [*self.before_runs[1:], self.project.record(self.before, f"before-{RUNS + number}")]
        after = [self.project.record(job, f"after-{number}-{run}") for run in range(RUNS)]
        self.cases.append(
            {
                "kind": kind,
                "expect": expect,
                "ratio": round(ratio, 2),
                "culprits": culprits,
                "base": self.before_revision,
                "head": self.project.commit(),
                "before": [path.name for path in self.before_runs],
                "after": [path.name for path in after],
            }
        )

    def controls(self) -> None:
        """Decoys alone: with the same input, and with more or other input."""
        self.write(self.some_decoys())
        job = self.build()
        if 0 < (ratio := job.ratio_to(self.base, 5)) < SAME:
            self.keep("no slowdown", "pass", replace(job, count=self.count), ratio, [])
        others = {"more input": replace(job, count=job.count * 2), "other input": replace(job, input=self.write_input(4))}
        for kind, other in others.items():
            if SLOWER < (ratio := other.ratio_to(self.base, 5)) < TOO_SLOW:
                self.keep(kind, "unexplained", replace(other, count=other.count * self.count // self.base.count), ratio, [])

    def dependency_bump(self, culprit: Edit) -> None:
        """The package leaves the repository, and its next version has the culprit."""
        project, revisions, jobs = self.project, [], []
        decoys = [edit for edit in self.decoys if edit.file.startswith("src/")]
        manifest = project.repo / "Cargo.toml"
        for version, edits in (("1.0.0", []), ("1.1.0", [culprit, *decoys])):
            self.write(edits)
            outside = project.folder / "registry" / f"{project.name}-{version}"
            shutil.copytree(project.repo / "package", outside)
            text = re.sub(r'path = "[^"]*"', f'path = "../registry/{outside.name}"', manifest.read_text())
            manifest.write_text(text)
            jobs.append(self.build())
            (project.repo / ".gitignore").write_text("/package\n")
            project.git("rm", "-rq", "--cached", "--ignore-unmatch", "package")
            revisions.append(project.commit())
        if SLOWER < (ratio := jobs[1].ratio_to(jobs[0], 5)) < TOO_SLOW:
            line = text[: text.index("path = ")].count("\n") + 1
            labels = [{"file": "Cargo.toml", "lines": [line, line]}]
            with self.baseline(jobs[0], revisions[0]):
                self.keep("dependency bump", "explained", replace(jobs[1], count=self.count), ratio, labels)

    def generate_controls(self) -> list[dict[str, Any]]:
        """With other decoys than those of the cases that the ranker was fitted on."""
        self.rng.seed(f"{self.project.name} controls")
        self.prepare()
        self.controls()
        return self.cases

    def generate(self) -> list[dict[str, Any]]:
        self.prepare()
        screened = self.screen()
        work = [edit for edit in screened if edit.kind == "work on a hot line"]
        slow = [edit for edit in screened if edit not in work[1:] and self.try_culprits([edit])]
        for edit in (work * 3)[:3]:
            self.try_latent(latent(edit, self.mutator.sources[edit.file], self.mutator.syntax, self.rng))
        unscreened = self.mutator.inlining(hot=True)[:2] + self.mutator.constants(harmless=False)[:1]
        for edit in unscreened + self.mutator.knobs(harmless=False)[:1]:
            self.try_culprits([edit])
        if len(slow) > 1 and self.rng.random() < 0.5:
            self.try_culprits(self.rng.sample(slow, 2))
        self.controls()
        if slow and self.project.language == "rust" and self.rng.random() < 0.45:
            self.dependency_bump(self.rng.choice(slow))
        return self.cases


def main() -> None:
    hotdiff, out, *names = (word for word in sys.argv[1:] if word != "--controls")
    recipes = tomllib.loads((HERE / "packages.toml").read_text())
    for name in names or recipes:
        folder = Path(out).resolve() / name
        if (folder / "cases.json").exists():
            continue
        shutil.rmtree(folder, ignore_errors=True)
        try:
            generator = Generator(hotdiff, Project(name, recipes[name], folder))
            cases = generator.generate_controls() if "--controls" in sys.argv else generator.generate()
        except CommandFailed as error:
            print(f"{name}: failed: {str(error)[-600:]}", flush=True)
            continue
        shutil.rmtree(folder / "target", ignore_errors=True)
        (folder / "cases.partial").write_text(json.dumps(cases, indent=1))
        (folder / "cases.partial").rename(folder / "cases.json")
        print(f"{name}: {dict(Counter(case['kind'] for case in cases))}", flush=True)


if __name__ == "__main__":
    main()

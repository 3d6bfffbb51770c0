"""A workload and one package in a git repository: fetching, building, timing and recording."""

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

HARNESS = Path(__file__).resolve().parent / "harness"
MANIFEST = """[package]
name = "app"
version = "0.1.0"
edition = "2021"

[workspace]
exclude = ["package"]

[dependencies]
{name} = {{ path = "package"{features} }}

[profile.release]
debug = true
"""
JAVASCRIPT_MAIN = """globalThis.MUTANT = Number(process.env.MUTANT || 0);
const documents = require('fs').readFileSync(process.argv[2], 'utf8').split('\\f');

function step(text) {{
{step}
}}

let sum = 0;
for (let position = 0; position < Number(process.argv[3]); position++) {{
    sum += step(documents[position % documents.length]);
}}
console.log(sum);
"""


class CommandFailed(Exception):
    """Holds what the command wrote to standard error."""


def run(*words: object, cwd: Path | None = None, env: dict[str, str] | None = None, timeout: float = 600) -> str:
    try:
        done = subprocess.run(
            [str(word) for word in words],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise CommandFailed("timed out") from error
    if done.returncode:
        raise CommandFailed(done.stderr)
    return done.stdout


@dataclass(frozen=True)
class Job:
    """One way to run the workload."""

    program: tuple[str, ...]
    input: Path
    count: int
    mutant: int = 0

    def words(self) -> list[str]:
        return [*self.program, str(self.input), str(self.count)]

    def time(self, limit: float = 3) -> tuple[float, str]:
        """CPU seconds, and what it printed."""

        def used() -> float:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return usage.ru_utime + usage.ru_stime

        start = used()
        printed = run(*self.words(), env={"MUTANT": str(self.mutant)}, timeout=limit)
        return used() - start, printed

    def lasting(self, seconds: float) -> "Job":
        """The same, with the count that takes about this long."""
        job = replace(self, count=8)
        while (took := job.time(20)[0]) < seconds * 0.7:
            job = replace(job, count=job.count * 2)
        return replace(job, count=max(8, round(job.count * seconds / took)))

    def ratio_to(self, base: "Job", pairs: int) -> float:
        """The median over pairs of runs. It is 0 if this fails or prints something else."""
        ratios = []
        for _ in range(pairs):
            try:
                (old, expected), (new, printed) = base.time(), self.time()
            except CommandFailed:
                return 0
            if printed != expected and (self.input, self.count) == (base.input, base.count):
                return 0
            ratios.append(new / old)
        return statistics.median(ratios)


class Project:
    """The repository of one recipe of packages.toml."""

    def __init__(self, name: str, recipe: dict[str, Any], folder: Path) -> None:
        self.name, self.recipe, self.folder = name, recipe, folder
        self.language: str = recipe["language"]
        self.repo = folder / "repo"
        self.repo.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        (self.repo / ".git/info/exclude").write_text("*.o\n/app\n__pycache__\n")
        self.write_harness()

    def git(self, *words: object) -> str:
        identity = ("-c", "user.name=hotdiff", "-c", "user.email=hotdiff@example.invalid")
        return run("git", *identity, "-c", "core.autocrlf=false", *words, cwd=self.repo)

    def commit(self) -> str:
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Update")
        return self.git("rev-parse", "HEAD").strip()

    def write_harness(self) -> None:
        step = textwrap.indent(self.recipe["step"], "    ")
        if self.language == "javascript":
            (self.repo / "main.js").write_text(JAVASCRIPT_MAIN.format(step=step))
            return
        shutil.copytree(HARNESS / self.language, self.repo, dirs_exist_ok=True)
        if self.language == "rust":
            (self.repo / "src/step.rs").write_text(f"pub fn step(text: &str) -> usize {{\n{step}\n}}\n")
            chosen = self.recipe.get("features")
            features = f", default-features = false, features = {json.dumps(chosen)}" if chosen else ""
            (self.repo / "Cargo.toml").write_text(MANIFEST.format(name=self.name, features=features))
        elif self.language == "c":
            head = "unsigned long step(const char *text, unsigned long length)"
            (self.repo / "step.c").write_text(f"{head}\n{{\n{step}\n}}\n")
        else:
            head = "import sys\n\nsys.path.insert(0, sys.path[0] + '/package')\n\n\ndef step(text):"
            (self.repo / "step.py").write_text(f"{head}\n{step}\n")

    def fetch(self, version: str) -> None:
        """Puts one release in package/."""
        package = self.repo / "package"
        shutil.rmtree(package, ignore_errors=True)
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            if self.language == "python":
                pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile")
                run(*pip, "--target", package, f"{self.name}=={version}")
                shutil.rmtree(package / "bin", ignore_errors=True)
            elif self.language == "javascript":
                run("npm", "pack", f"{self.name}@{version}", cwd=scratch)
                with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
                    archive.extractall(self.repo, filter="data")
            elif self.language == "rust":
                ignore = shutil.ignore_patterns(".cargo*", ".git*")
                shutil.copytree(self.crate(version, scratch), package, copy_function=shutil.copy, ignore=ignore)
            else:
                package.mkdir()
                crate = self.crate(version, scratch)
                for path in (path for pattern in self.recipe["sources"] for path in crate.glob(pattern)):
                    if path.name not in self.recipe.get("programs", []):
                        shutil.copy(path, package)

    def crate(self, version: str, scratch: Path) -> Path:
        run("cargo", "init", "--vcs", "none", "--name", "fetch", cwd=scratch)
        run("cargo", "add", f"{self.name}@={version}", cwd=scratch)
        packages = json.loads(run("cargo", "metadata", "--format-version=1", cwd=scratch))["packages"]
        return Path(next(it["manifest_path"] for it in packages if it["name"] == self.name)).parent

    def build(self, label: str) -> tuple[str, ...]:
        """Builds the work tree, and returns the program, which is kept under builds/."""
        kept = self.folder / "builds" / label
        shutil.rmtree(kept, ignore_errors=True)
        if self.language in ("python", "javascript"):
            shutil.copytree(self.repo, kept, ignore=shutil.ignore_patterns(".git"))
            if self.language == "javascript":
                return ("node", str(kept / "main.js"))
            run(sys.executable, "-m", "compileall", "-q", kept)
            return (sys.executable, "-S", str(kept / "main.py"))
        if self.language == "rust":
            target = self.folder / "target"
            env = {"CARGO_TARGET_DIR": str(target), "RUSTFLAGS": "--cap-lints allow -C force-frame-pointers=yes"}
            run("cargo", "build", "--release", "--message-format=short", "-j1", cwd=self.repo, env=env)
            built = target / "release/app"
        else:
            run("make", "--silent", "--keep-going", cwd=self.repo)
            built = self.repo / "app"
        kept.mkdir(parents=True)
        return (str(shutil.copy(built, kept)),)

    def failing_lines(self, error: CommandFailed) -> set[tuple[str, int]]:
        return {(file, int(line)) for file, line in re.findall(r"(?m)^(\S+?):(\d+):\d+: error", str(error))}

    def record(self, job: Job, label: str) -> Path:
        path = self.folder / "profiles" / label
        path.parent.mkdir(exist_ok=True)
        if self.language == "javascript":
            flags = ("--cpu-prof", "--cpu-prof-interval=400", f"--cpu-prof-dir={path.parent}", f"--cpu-prof-name={label}")
            run("node", *flags, *job.words()[1:])
        elif self.language == "python":
            try:
                run("py-spy", "record", "-r", "700", "-f", "raw", "--full-filenames", "-o", path, "--", *job.words())
            except CommandFailed:
                # py-spy can fail to reap a child after it has saved the profile.
                if not path.exists():
                    raise
        else:
            # With BPF events, perf waits up to a second before it exits.
            flags = ("--no-bpf-event", "--no-buildid-cache", "-e", "cpu-clock")
            run("perf", "record", "-q", *flags, "-F", "3999", "-g", "-o", path, "--", *job.words())
        return path

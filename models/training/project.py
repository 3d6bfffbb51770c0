"""One release of a package beside its workload, in a folder where it can be built and run."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
from pathlib import Path
from string import Template

import inputs
import registries
from recipe import HERE, Recipe

# For each language: the command that builds the workload, if one does, and the command that runs it.
COMMANDS = {
    "c": ("make --silent", ["./app"]),
    "cpp": ("make --silent", ["./app"]),
    "javascript": (None, ["node", "main.js"]),
    "python": (None, [os.path.realpath(sys.executable), "-S", "main.py"]),
    "rust": ("cargo build --quiet --release -j1", ["target/release/app"]),
}

# At py-spy's own rate, runs this short would have too few samples. Other languages have the recorder that hotdiff chooses.
RECORDERS = {"python": "py-spy record --rate 997 --full-filenames --format speedscope --output {output} -- {command}"}
# The rows of a document in each input. Short ones show what a call costs, and long ones what grows faster than they do.
INPUTS = {"long": 200, "short": 2}


class CommandFailed(Exception):
    """Holds what the command wrote to standard error."""


def run(*words: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise CommandFailed(done.stderr)
    return done.stdout


class Project:
    """The folder of one recipe. It has the inputs, the packages that all releases need, and the releases."""

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self.recipe, self.folder = recipe, folder
        self.build, self.program = COMMANDS[recipe.language]
        self.env = os.environ | {
            "NODE_PATH": str(folder / "required/node_modules"),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONHASHSEED": "0",
            "PYTHONPATH": str(folder / "required"),
            "RUSTFLAGS": "--cap-lints allow",
        }

    def prepare(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, length in INPUTS.items() if self.recipe.step else []:
            (self.folder / name).write_text(inputs.documents(self.recipe.input, length), newline="")
        required, requires = self.folder / "required", self.recipe.requires
        if requires and self.recipe.language == "python":
            run(sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-deps", "--target", required, *requires)
        elif requires:
            run("npm", "install", "--ignore-scripts", "--no-audit", "--prefix", required, *requires)

    def command(self, input: str, count: int) -> list[str]:
        """Returns the command that takes `count` steps through one of the `INPUTS`, or repeats one of the package's tests."""
        path = str(self.folder / input)
        return [*self.program, path, str(count)] if input in INPUTS else [*self.test_command(path), str(count)]

    def test_command(self, tests: str) -> list[str]:
        return [*self.program[:-1], "own_tests.py", tests]

    def check_out(self, address: str, tree: Path) -> None:
        """Makes a new folder with the workload, and with a release in `package`."""
        self.write_workload(tree)
        if not self.recipe.root:
            registries.unpack(address, tree / "package")
            return

        # A bundled library's folder often has the version in its name, which would make every file new.
        with tempfile.TemporaryDirectory() as scratch:
            registries.unpack(address, Path(scratch, "release"))
            roots = sorted(Path(scratch, "release").glob(self.recipe.root))
            if not roots:
                raise CommandFailed(f"nothing matches {self.recipe.root}")
            shutil.copytree(roots[-1], tree / "package")

    def write_workload(self, tree: Path) -> None:
        recipe = self.recipe
        step = textwrap.indent(recipe.step, "    ")
        fields = {"package": recipe.package, "setup": recipe.setup, "sources": recipe.sources, "step": step}
        templates = HERE / "workloads" / ("c" if recipe.language == "cpp" else recipe.language)

        tree.mkdir(parents=True)
        for template in templates.iterdir():
            name = template.stem + ("pp" if template.stem == "main.c" and recipe.language == "cpp" else "")
            (tree / name).write_text(Template(template.read_text()).safe_substitute(fields))

    def compile(self, tree: Path) -> None:
        """Builds a release. Rust's releases share one target folder, so that their dependencies are built once."""
        if self.build:
            run(*self.build.split(), cwd=tree, env=self.env | {"CARGO_TARGET_DIR": str(self.folder / "target")})
        if self.recipe.language == "rust":
            (tree / "target/release").mkdir(parents=True)
            shutil.copy(self.folder / "target/release/app", tree / "target/release")

    def time(self, tree: Path, command: list[str], limit: float) -> tuple[float, float]:
        """Returns the CPU seconds of a run, and the number that it printed."""
        with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as errors:
            child = subprocess.Popen(command, cwd=tree, env=self.env, stdout=printed, stderr=errors)
            alarm = threading.Timer(limit, child.kill)
            alarm.start()
            _, child.returncode, usage = os.wait4(child.pid, 0)
            alarm.cancel()

            printed.seek(0)
            errors.seek(0)
            if child.returncode:
                raise CommandFailed(errors.read().decode(errors="replace") or "it timed out")
            return usage.ru_utime + usage.ru_stime, float(printed.read().split()[-1])

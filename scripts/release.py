#!/usr/bin/env python3
"""Builds the release archive: the program, the default model, licences, a bill of materials and checksums."""

import argparse
import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|unlicense)", re.IGNORECASE)
Package = dict[str, Any]


def run(*command: str | Path, **variables: str) -> str:
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True).stdout


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def build(features: list[str]) -> Path:
    lines = run("cargo", "build", "--locked", "--release", "--message-format=json-render-diagnostics", *features).splitlines()
    return Path([path for line in lines if (path := json.loads(line).get("executable"))][-1])


def add_model(program: Path, source: Path | None, scratch: Path) -> dict[str, Any]:
    """Installs the model beside the program, and returns its manifest."""
    name = tomllib.loads((ROOT / "models/catalogue.toml").read_text())["model"][0]["name"]
    store = {}
    if source:
        store = {"HOTDIFF_MODELS": str(scratch / "store")}
        run(program, "model", "import", source.resolve(), **store)
    elif subprocess.run([program, "model", "verify", name], capture_output=True).returncode != 0:
        store = {"HOTDIFF_MODELS": str(scratch / "store")}
        run("cargo", "run", "--locked", "--release", "--", "model", "pull", name, **store)
    # The bundle has the text of the licence, which a store may lack.
    run(program, "model", "export", "-o", scratch / "model.tar", **store)
    run(program, "model", "import", scratch / "model.tar", HOTDIFF_MODELS=str(program.with_name("models")))
    (program.with_name("models") / ".lock").unlink()
    manifest: dict[str, Any] = json.loads(next(program.with_name("models").glob("*/manifest.json")).read_text())
    return manifest


def add_manual(program: Path) -> None:
    """`man` finds a folder `man` beside a program that is on the PATH."""
    scripts = {"bash": "hotdiff.bash", "zsh": "_hotdiff", "fish": "hotdiff.fish", "powershell": "_hotdiff.ps1"}
    files = {f"completions/{name}": run(program, "completions", shell) for shell, name in scripts.items()}
    for name, text in (files | {"man/man1/hotdiff.1": run(program, "man")}).items():
        (program.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (program.parent / name).write_text(text, encoding="utf-8")


def linked_packages(features: list[str], host: str) -> list[Package]:
    """`cargo metadata` resolves features for the whole workspace, so `cargo tree` says which are in this build."""
    tree = run("cargo", "tree", "--locked", "--edges=normal", "--prefix=none", "--format={p}", *features)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host, *features))
    packages = [package for package in metadata["packages"] if (package["name"], "v" + package["version"]) in linked]
    return sorted(packages, key=lambda package: (package["name"], package["version"]))


def bill_of_materials(packages: list[Package], model: dict[str, Any]) -> dict[str, Any]:
    """In CycloneDX 1.5."""
    locked = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    hashes = {(entry["name"], entry["version"]): entry.get("checksum") for entry in locked}

    def component(kind: str, name: str, version: str, licence: str, digest: str | None) -> dict[str, Any]:
        return {
            "type": kind,
            "name": name,
            "version": version,
            "licenses": [{"expression": licence.replace(" / ", "/").replace("/", " OR ")}],
            "hashes": [{"alg": "SHA-256", "content": digest}] if digest else [],
        }

    def crate(package: Package) -> dict[str, Any]:
        name, version = package["name"], package["version"]
        kind = "application" if name == "hotdiff" else "library"
        fields = component(kind, name, version, package["license"] or "NOASSERTION", hashes[name, version])
        return fields | {"purl": f"pkg:cargo/{name}@{version}"}

    crates = [crate(package) for package in packages]
    weights = component("machine-learning-model", model["repository"], model["revision"], model["licence"], model["sha256"])
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": next(it for it in crates if it["type"] == "application")},
        "components": [it for it in crates if it["type"] == "library"] + [weights],
    }


def third_party_licences(packages: list[Package]) -> str:
    """Each distinct text once, under the packages that carry it. Bundled C sources keep theirs a folder or two down."""
    users: dict[str, list[str]] = {}
    for package in (package for package in packages if package["source"]):
        folder = Path(package["manifest_path"]).parent
        found = (path for depth in ("*", "*/*", "*/*/*") for path in sorted(folder.glob(depth)))
        files = [path for path in found if LICENCE_FILE.match(path.name) and path.is_file() and path.suffix != ".rs"]
        texts = [path.read_text(errors="replace").strip() for path in files]
        for text in dict.fromkeys(texts or [f"These packages name {package['license']}, and carry no text of it."]):
            users.setdefault(text, []).append(f"{package['name']} {package['version']} ({package['license']})")
    rule = "=" * 79
    return "".join(f"{rule}\n" + "\n".join(names) + f"\n{rule}\n\n{text}\n\n" for text, names in users.items())


def pack(folder: Path, archive: Path) -> None:
    """Without owners or dates, so that the same files give the same archive."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    (folder / "SHA256SUMS").write_text("".join(f"{sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in files))

    def plain(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        entry.mtime = int(os.environ.get("SOURCE_DATE_EPOCH", 0))
        entry.mode = 0o755 if entry.mode & 0o100 else 0o644
        return entry

    partial = archive.with_suffix(".partial")
    with partial.open("wb") as file, gzip.GzipFile("", "wb", 6, file, 0) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        tar.add(folder, folder.name, filter=plain)
    partial.replace(archive)
    Path(f"{archive}.sha256").write_text(f"{sha256(archive)}  {archive.name}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="what `hotdiff model import` takes (default: the installed model, or a download)")
    parser.add_argument("--with-pull", action="store_true", help="keep `model pull`, and so an HTTP client, in the program")
    parser.add_argument("--into", type=Path, default=ROOT / "target/dist", help="the folder for the archive (default: target/dist)")
    flags = parser.parse_args()
    features = [] if flags.with_pull else ["--no-default-features"]

    built = build(features)
    host = run("rustc", "--print", "host-tuple").strip()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, f"hotdiff-{run(built, '--version').split()[1]}-{host}")
        shutil.copytree(ROOT / "docs", folder / "docs")
        for path in (built, ROOT / "README.md", ROOT / "LICENSE-APACHE", ROOT / "LICENSE-MIT"):
            shutil.copy(path, folder)
        program = folder / built.name
        add_manual(program)
        model = add_model(program, flags.model, Path(scratch))
        packages = linked_packages(features, host)
        (folder / "sbom.cdx.json").write_text(json.dumps(bill_of_materials(packages, model), indent=2) + "\n")
        (folder / "LICENSES-THIRD-PARTY.txt").write_text(third_party_licences(packages), encoding="utf-8")
        flags.into.mkdir(parents=True, exist_ok=True)
        archive = flags.into.resolve() / f"{folder.name}.tar.gz"
        pack(folder, archive)
    print(archive)


if __name__ == "__main__":
    main()

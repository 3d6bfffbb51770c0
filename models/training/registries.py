"""Lists and unpacks the releases of a package on PyPI, npm or crates.io. None of its code runs here."""

import json
import re
import shutil
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

# Pre-releases are left out. A crate's build metadata, as in `1.2.3+zlib.1.3`, is part of its version.
STABLE = re.compile(r"\d+(\.\d+)*(\+.*)?")


def download(address: str, accept: str = "*/*") -> bytes:
    with urllib.request.urlopen(urllib.request.Request(address, headers={"Accept": accept}), timeout=120) as reply:
        return bytes(reply.read())


def on_pypi(package: str) -> dict[str, str]:
    """Prefers the source distribution, which has the tests and documents that a repository would."""
    listing = f"https://pypi.org/pypi/{package}/json"
    archives = {}
    for version, files in json.loads(download(listing))["releases"].items():
        addresses = [file["url"] for ending in (".tar.gz", ".zip", "-any.whl") for file in files if file["url"].endswith(ending)]
        if addresses:
            archives[version] = urljoin(listing, addresses[0])
    return archives


def on_npm(package: str) -> dict[str, str]:
    listing = json.loads(download(f"https://registry.npmjs.org/{package}", "application/vnd.npm.install-v1+json"))
    return {version: release["dist"]["tarball"] for version, release in listing["versions"].items()}


def on_crates_io(package: str) -> dict[str, str]:
    folder = f"3/{package[0]}" if len(package) == 3 else f"{package[:2]}/{package[2:4]}"
    versions = [json.loads(line)["vers"] for line in download(f"https://index.crates.io/{folder}/{package}").splitlines()]
    return {version: f"https://static.crates.io/crates/{package}/{package}-{version}.crate" for version in versions}


REGISTRIES = {"pypi": on_pypi, "npm": on_npm, "crates.io": on_crates_io}


def numbers_of(version: str) -> list[int]:
    return [int(number) for number in version.split("+")[0].split(".")]


def releases(registry: str, package: str) -> dict[str, str]:
    """Returns the address of each stable release's archive by its version, oldest first."""
    archives = REGISTRIES[registry](package)
    return {version: archives[version] for version in sorted(filter(STABLE.fullmatch, archives), key=numbers_of)}


def unpack(address: str, folder: Path) -> None:
    """Makes `folder` the top of a release, without git's own files, which would change what is committed."""
    with tempfile.TemporaryDirectory() as scratch:
        archive, unpacked = Path(scratch, "archive"), Path(scratch, "unpacked")
        archive.write_bytes(download(address))
        if address.endswith((".zip", ".whl")):
            shutil.unpack_archive(archive, unpacked, "zip")
        else:
            shutil.unpack_archive(archive, unpacked, "gztar", filter="data")

        entries = list(unpacked.iterdir())
        top = entries[0] if len(entries) == 1 else unpacked
        ignore = shutil.ignore_patterns(".git*", ".cargo*")
        shutil.copytree(top, folder, symlinks=True, ignore=ignore, copy_function=shutil.copyfile)

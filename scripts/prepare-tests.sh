#!/usr/bin/env bash
# Installs the profilers, compilers and browser that the tests drive, if any is missing.
# System packages come from Debian's apt, with sudo. The rest goes into target/ and node_modules/.
set -euo pipefail
cd "$(dirname "$0")/.."

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# Each is a program, and the package that has it.
missing=()
for need in objcopy:binutils chromium:chromium clang:clang dwz:dwz g++:g++ git:git go:golang-go perf:linux-perf \
    javac:default-jdk-headless lld-link:lld llvm-dwp:llvm make:make man:man-db node:nodejs npm:npm \
    ps:procps python3:python3-venv shellcheck:shellcheck strace:strace unshare:util-linux \
    valgrind:valgrind zsh:zsh; do
    command -v "${need%%:*}" >/dev/null || missing+=("${need#*:}")
done
python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
if [ ${#missing[@]} -gt 0 ]; then
    echo "The tests need these packages, which apt-get will now install: ${missing[*]}" >&2
    as_root apt-get update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
fi

if ! cmp --silent tests/requirements.txt target/python/installed.txt; then
    echo "Installing the tests' Python packages into target/python." >&2
    python3 -m venv target/python
    target/python/bin/pip install --quiet -r tests/requirements.txt
    cp tests/requirements.txt target/python/installed.txt
fi

# Debian has no package of this linter for GitHub's workflows.
if ! PATH=$PATH:target/tools/bin command -v actionlint >/dev/null; then
    echo "Installing actionlint into target/tools." >&2
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$PWD/target/tools" --channel conda-forge actionlint
    else
        GOBIN=$PWD/target/tools/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.6.26
    fi
fi

if ! cmp --silent package-lock.json node_modules/installed.json; then
    echo "Installing the tests' npm packages into node_modules." >&2
    npm ci --silent
    cp package-lock.json node_modules/installed.json
fi

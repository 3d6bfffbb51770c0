#!/usr/bin/env bash
# Runs all tests, after installing what they need. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/prepare-tests.sh
cargo test --locked --workspace "$@"

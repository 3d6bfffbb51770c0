#!/usr/bin/env bash
# Installs hotdiff from the release archive, from git and from its packages, and has each triage the
# demo and a fresh recording: outside the checkout, with an empty home and no network.
# It needs Linux, perf, gcc and a committed work tree. Arguments choose among: archive git packages.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target/installs}
cd "$work"

# Runs a shell script with the program of this folder, in a network namespace that has no interface up.
offline() {
    local home
    home=$(mktemp -d -p "$work")
    (cd "$home" && env -i HOME="$home" PATH="$1:/usr/local/bin:/usr/bin:/bin" SAMPLE="$work/app.c" \
        unshare --user --map-root-user --net bash -euo pipefail -c "$2")
}

# shellcheck disable=SC2016
triage='
    hotdiff model verify
    hotdiff demo | grep "suspect sessions.c:19"
    git init -q app && cd app && cp "$SAMPLE" . && git add . && git -c user.name=test -c user.email=test commit -qm first
    record() { gcc -O1 -g -fno-omit-frame-pointer app.c -o "../$1" && hotdiff record -o "../$1.pb.gz" -- "../$1"; }
    record before
    sed -i "s,sum += step,sum += step / (sum % 7 + 1)," app.c
    record after
    hotdiff triage --before ../before.pb.gz --after ../after.pb.gz --base HEAD | tee ../report.txt || [ $? = 1 ]
    tail -n 1 ../report.txt | grep -q "suspect app.c:3 "'
cat >app.c <<'SOURCE'
volatile unsigned long sum;
__attribute__((noinline)) void add(void) {
    for (unsigned long step = 0; step < 200000000; step++) sum += step;
}
__attribute__((noinline)) void idle(void) { for (long at = 0; at < 400000000; at++) sum = at; }
int main(void) { add(); idle(); }
SOURCE

tar -xf "$("$checkout/scripts/release.py" --into "$work")"
archive=$(echo "$work"/hotdiff-*/)
offline "$archive" "hotdiff model export -o '$work/model.tar'"

check_archive() {
    sha256sum --quiet --check hotdiff-*.sha256
    (cd "$archive" && sha256sum --quiet --check SHA256SUMS)
    ls "$archive"/{man/man1/hotdiff.1,completions/hotdiff.bash}
    offline "$archive" "$triage"
}

check_git() {
    # Cargo would take the checkout's own crates for those of the clone.
    cargo clean --quiet --release --workspace --manifest-path "$checkout/Cargo.toml"
    cargo install --locked --git "file://$checkout" --root git
    offline "$work/git/bin" "hotdiff model import '$work/model.tar'; $triage"
}

# The packages join the vendored dependencies, as they would in a site's own registry.
check_packages() {
    local vendor=$CARGO_TARGET_DIR/vendor package
    (cd "$checkout" && cargo package --locked --workspace --no-verify && cargo vendor --quiet --locked "$vendor")
    for package in "$CARGO_TARGET_DIR"/package/*.crate; do
        tar -xmf "$package" -C "$vendor"
        printf '{"files":{},"package":"%s"}' "$(sha256sum <"$package" | cut -c -64)" \
            >"$vendor/$(basename "$package" .crate)/.cargo-checksum.json"
    done
    CARGO_HOME=$work/cargo unshare --user --map-root-user --net cargo install --offline --locked --no-default-features \
        --config 'source.crates-io.replace-with="vendored"' --config "source.vendored.directory=\"$vendor\"" \
        --target-dir "$CARGO_TARGET_DIR/vendored" --root packages hotdiff
    offline "$work/packages/bin" "hotdiff model import '$work/model.tar'; $triage"
}

[ $# -gt 0 ] || set -- archive git packages
for way; do
    "check_$way"
    echo "ok: $way"
done

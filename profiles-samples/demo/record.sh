#!/usr/bin/env bash
# Records the demo again. Needs gcc, objcopy, patch, gzip and perf.
# source/ is the after side, and change.diff leads to it from the before side.
set -euo pipefail
cd "$(dirname "$0")"
demo=$PWD
scratch=$(mktemp -d /tmp/logstat.XXXXXX)
trap 'rm -rf "$scratch"' EXIT

mkdir -p before after symbols
cp -r source "$scratch/before"
cp -r source "$scratch/after"
patch --silent --reverse --strip=1 --directory="$scratch/before" <change.diff

for side in before after; do
    (cd "$scratch/$side" &&
        gcc -O2 -g -fno-omit-frame-pointer -ffile-prefix-map="$PWD"=/build/logstat -o logstat ./*.c)
    objcopy --only-keep-debug "$scratch/$side/logstat" "symbols/$side.debug"
    chmod -x "symbols/$side.debug"
done

cd "$scratch"
for run in 1 2 3; do
    for side in before after; do
        perf record --quiet --no-buildid-cache -e cpu-clock:u -F 1999 -g -o run.data \
            -- "$side/logstat" >/dev/null
        gzip -9n <run.data >"$demo/$side/$run.perf.data.gz"
    done
done

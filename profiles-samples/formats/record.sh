#!/usr/bin/env bash
# Records the programs with each profiler again. Needs gcc, perf, samply, valgrind, py-spy and a JDK.
# Adding a file to recordings/ adds it to the tests in tests/cli/formats.rs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# The folder's name ends up in the recordings.
mkdir /tmp/app && trap 'rm -rf /tmp/app' EXIT
cd /tmp/app && cp "$here"/programs/* . && mkdir out

gcc -O1 -g app.c -o app
perf record -q --no-bpf-event --no-buildid-cache -e cpu-clock:u -F 1999 --call-graph dwarf -o app.data ./app
samply import app.data --save-only --profile-name app -o out/c.samply.json
perf script -i app.data --inline >out/c.perf-script.txt
valgrind -q --tool=callgrind --callgrind-out-file=out/c.callgrind ./app
objcopy --only-keep-debug app "$here/app.debug" && chmod -x "$here/app.debug"

# py-spy can fail to reap its child after it has saved the profile.
py-spy record -r 200 -f speedscope -o out/python.speedscope.json -- python3 -S app.py || true
py-spy record -r 200 -f raw -o out/python.folded -- python3 -S app.py || true

javac App.java
events=+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms
for event in ActiveSetting ObjectAllocationSample ThreadSleep; do
    events+=,+jdk.$event#enabled=true,+jdk.$event#stackTrace=true
done
java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints \
    "-XX:StartFlightRecording=settings=none,$events,filename=out/java.jfr" App

for file in out/*; do gzip -9nc "$file" >"$here/recordings/${file#out/}.gz"; done

#!/usr/bin/env bash
# Loads each build of the shop with k6, three times in turns, and keeps k6's summary, the traces, the
# log and a JFR recording of each run. It needs a JDK (17 was used) and k6.
set -euo pipefail
cd "$(dirname "$0")"
export PORT=${PORT:-18080} K6_NO_USAGE_REPORT=true
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
builds=(base again heavier pool calls)

for build in "${builds[@]}"; do
    cp -r source "$work/$build"
    [ ! -f "$build.diff" ] || patch --quiet -p1 -d "$work/$build" <"$build.diff"
    javac -g -d "$work/$build/classes" "$work/$build"/shop/*.java
    mkdir -p "recordings/$build" "logs/$build"
done
# Samples only: other events hold the machine's paths and environment.
echo '<configuration version="2.0"><event name="jdk.ExecutionSample"><setting name="enabled">true</setting>
<setting name="period">2 ms</setting></event><event name="jdk.ActiveSetting"><setting name="enabled">true</setting></event></configuration>' >"$work/samples.jfc"

for run in 1 2 3; do
    for build in "${builds[@]}"; do
        kept=recordings/$build/$run
        java -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -Dsun.net.httpserver.nodelay=true \
            -cp "$work/$build/classes" shop.Shop "$PORT" "$work/traces.json" >"$work/log" &
        until grep -qs listening "$work/log"; do sleep 0.1; done
        WARM_UP=1 k6 run --quiet --address '' --no-thresholds --iterations 100 --vus 4 load.js >/dev/null
        jcmd $! JFR.start name=run settings="$work/samples.jfc" >/dev/null
        k6 run --quiet --address '' --summary-export "$kept.k6.json" load.js >/dev/null
        jcmd $! JFR.stop name=run filename="$work/run.jfr" >/dev/null
        kill $!
        wait $! || true
        gzip -9n <"$work/traces.json" >"$kept.traces.json.gz"
        gzip -9n <"$work/run.jfr" >"$kept.jfr.gz"
        gzip -9n <"$work/log" >"logs/$build/$run.log.gz"
        rm "$work/log"
    done
done

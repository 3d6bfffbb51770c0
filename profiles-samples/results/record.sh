#!/usr/bin/env bash
# Runs each tool on a build that is fine, one that is slow, one that fails and one that is killed,
# and with other settings. `record.sh k6 go` records only those two.
#
# These were used: k6 1.2, Debian's JMeter 2.13, Prometheus 2.42, hyperfine 1.15 and, as
# `hyperfine2`, 2.0, Go, pytest-benchmark and Google Benchmark.
set -euo pipefail
cd "$(dirname "$0")"
here=$PWD
export PORT=${PORT:-18090} K6_NO_USAGE_REPORT=true PYTHONDONTWRITEBYTECODE=1
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
cp source/* "$work"
cd "$work"

# Runs a command while the service is up, as the build that $BUILD names.
served() {
    python3 server.py "$PORT" "$BUILD" 2>/dev/null &
    local server=$!
    until curl -so /dev/null "http://127.0.0.1:$PORT/metrics"; do sleep 0.1; done
    "$@" || true
    kill "$server"
    wait "$server" || true
}

k6_run() {
    k6 run --quiet --address '' --vus 2 "$@" load.js
}

record_k6() {
    local outputs=(--summary-export "$kept/$BUILD.json" --out "json=$kept/$BUILD.jsonl")
    if [ "$BUILD" = killed ]; then
        served timeout -s INT 1.5 k6 run --quiet --address '' --vus 2 --duration 3s "${outputs[@]}" load.js
    else
        served k6_run --duration 3s "${outputs[@]}"
    fi
    [ "$BUILD" = base ] || return 0
    served k6_run --duration 3s --summary-trend-stats 'med,p(99)' --summary-export "$kept/other-statistics.json"
    served k6_run --duration 3s --vus 8 --summary-export "$kept/more-users.json"
}

jmeter_run() {
    local log=$1 save=-Djmeter.save.saveservice
    shift
    java -cp "$jars" -Dport="$PORT" "$save.print_field_names=true" "$save.autoflush=true" \
        "$save.subresults=true" "$save.output_format=${log##*.}" "$@" Plan "$kept/$log"
}

kill_jmeter_midway() {
    jmeter_run "$1" &
    until [ "$(grep -sc cart "$kept/$1")" -gt 20 ] 2>/dev/null; do sleep 0.02; done
    pkill -KILL -f -- "Plan $kept/$1"
}

record_jmeter() {
    local run=jmeter_run jars='.:/usr/share/jmeter/lib/*:/usr/share/jmeter/lib/ext/*:/usr/share/jmeter/bin/*'
    [ -f Plan.class ] || javac -nowarn -cp "$jars" Plan.java
    [ "$BUILD" != killed ] || run=kill_jmeter_midway
    served "$run" "$BUILD.csv"
    served "$run" "$BUILD.xml"
    case $BUILD in
    base)
        served jmeter_run dates.csv '-Djmeter.save.saveservice.timestamp_format=dd.MM.yyyy HH:mm:ss.SSS'
        served jmeter_run more-users.csv -Dusers=4
        for _ in 1 2 3; do served jmeter_run appended.csv && sleep 2; done
        ;;
    slow) served jmeter_run appended.csv ;;
    esac
}

scrape_under_load() {
    echo "{global: {scrape_interval: 250ms}, scrape_configs: [{job_name: shop, static_configs: [{targets: ['127.0.0.1:$PORT']}]}]}" >scrape.yml
    local api=127.0.0.1:$((PORT + 1)) end
    prometheus --config.file scrape.yml --storage.tsdb.path "data-$BUILD" --web.listen-address "$api" 2>/dev/null &
    k6_run --duration 16s || true
    end=$(date +%s)
    ask() {
        curl -s "http://$api/api/v1/query_range" -d "start=$((end - 8))&end=$((end - 1))&step=0.5" \
            --data-urlencode "query=$2" -o "$kept/$BUILD/$1.json"
    }
    mkdir "$kept/$BUILD"
    ask counters '{__name__=~"http_.*|request_.*"}'
    ask errors 'sum(rate(http_requests_total{code="500"}[2s]))'
    ask p95 'histogram_quantile(0.95, sum by (le) (rate(request_duration_milliseconds_bucket[2s])))'
    kill $!
}

record_prometheus() {
    [ "$BUILD" = killed ] || served scrape_under_load
}

record_hyperfine() {
    case $BUILD in
    base) echo 'sleep 0.05' ;;
    slow) echo 'sleep 0.15' ;;
    fails) echo 'exit 3' ;;
    killed) echo 'kill -KILL $$' ;;
    esac >job.sh
    hyperfine -i -N -r 8 --export-json "$kept/$BUILD.1.json" 'sh job.sh'
    hyperfine2 -i -N -r 8 --export-json "$kept/$BUILD.2.json" 'sh job.sh'
}

record_go() {
    [ -f go.mod ] || go mod init cart
    CGO_ENABLED=0 go test -trimpath -bench . -benchmem -benchtime 5x -count 6 cart_test.go >"$kept/$BUILD.txt" || true
}

record_google() {
    [ -f cart ] || c++ cart.cc -lbenchmark -lpthread -o cart
    ./cart --benchmark_out="$kept/$BUILD.json" || true
    sed -i 's/"host_name": "[^"]*"/"host_name": ""/' "$kept/$BUILD.json"
}

record_pytest() {
    [ "$BUILD" != killed ] || return 0
    python3 -m pytest -q test_cart.py --benchmark-json all.json || true
    python3 -c 'import json; print(json.dumps({"benchmarks": json.load(open("all.json"))["benchmarks"]}))' >"$kept/$BUILD.json"
}

[ $# -gt 0 ] || set -- k6 jmeter prometheus hyperfine go google pytest
for tool in "$@"; do
    kept=$here/$tool
    rm -rf "$kept"
    mkdir "$kept"
    for BUILD in base slow fails killed; do
        export BUILD
        "record_$tool" >/dev/null
    done
    find "$kept" -type f -size +8k -exec gzip -9n {} +
done

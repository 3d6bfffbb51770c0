#!/usr/bin/env bash
# Records app.cjs with the SDK versions named here.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
npm install --silent --prefix "$work" @opentelemetry/{api@1.9.0,resources@2.0.1,sdk-trace-node@2.0.1,exporter-trace-otlp-http@0.203.0}
for way in once each; do
    NODE_PATH=$work/node_modules node app.cjs $way | gzip -9n >$way.jsonl.gz
done

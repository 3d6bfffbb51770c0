//! The examples at the end of each command's help.

pub const ALL: &str = "\
Examples:
  hotdiff demo
  hotdiff triage --before old.data --after new.data --base main
  hotdiff run --base main --build 'make' --verify -- ./app input.txt

Exit status: 0 pass, 1 regression, 2 could not run, 3 inconclusive.
Flags that a team repeats can go in hotdiff.toml.";

pub const TRIAGE: &str = "\
Examples:
  hotdiff triage --before old.data --after new.data --base main
  hotdiff triage --before old/ --after new/ --base v1.4 --head v1.5 --symbols builds/
  git diff main | hotdiff triage --before old/ --after new/ --diff - --format html -o report.html";

pub const COMPARE: &str = "\
Examples:
  hotdiff compare --before old-*.data --after new-*.data
  hotdiff compare --before old.pb.gz --after new.pb.gz --metric alloc_space --function parse
  hotdiff compare --before old/ --after new/ --format pprof -o delta.pb.gz";

pub const TOP: &str = "\
Examples:
  hotdiff top perf.data
  hotdiff top run.jfr --metric alloc --format html -o top.html";

pub const DEMO: &str = "\
Examples:
  hotdiff demo --pull-model
  hotdiff demo --format html -o demo.html";

pub const SYMBOLIZE: &str = "\
Example:
  hotdiff symbolize perf.data --symbols builds/ -o run.pb.gz";

pub const RUN: &str = "\
Examples:
  hotdiff run --base main --build 'cargo build --release' --verify -- ./target/release/app input.txt
  hotdiff run --base main --build make --ready './ping.sh' --load './load.sh' -- ./server";

pub const VERIFY: &str = "\
Examples:
  hotdiff verify report.json --build make -- ./app input.txt
  hotdiff verify --print-patch 3074111a --base main | git apply --unidiff-zero";

pub const BISECT: &str = "\
Example:
  hotdiff bisect --base v1.4 --head v1.5 --build make -- ./app input.txt";

pub const RECORD: &str = "\
Examples:
  hotdiff record -o run.pb.gz -- ./app input.txt
  hotdiff record -o run.pb.gz --pid 4242 --duration 30s";

pub const REVIEW: &str = "\
Examples:
  hotdiff review --before old.jtl --after new.jtl --slo 'Checkout p95 < 100ms'
  hotdiff review --baseline main --after k6.json --after-traces traces.json --base main --save
  hotdiff review --list results.json";

pub const BASELINE: &str = "\
Examples:
  hotdiff baseline set main k6-*.json traces.json run.jfr
  hotdiff baseline accept main new/ --reason 'TLS on every call'
  hotdiff baseline show main";

pub const ALERT: &str = "\
Examples:
  hotdiff alert bug.json
  hotdiff alert bug.txt --filed 2026-03-02 --before base/ --after try/ --base BASE_REV --head NEW_REV";

pub const REPORT: &str = "\
Examples:
  hotdiff report report.json --format markdown
  hotdiff report report.json --redact --format html -o report.html";

pub const MODEL: &str = "\
Examples:
  hotdiff model pull
  hotdiff model export -o model.tar
  hotdiff model import model.tar";

pub const COMPLETIONS: &str = "\
Examples:
  hotdiff completions bash > ~/.local/share/bash-completion/completions/hotdiff
  hotdiff completions fish > ~/.config/fish/completions/hotdiff.fish";

pub const MAN: &str = "\
Example:
  hotdiff man | man -l -";

pub const INIT: &str = "Examples:
  hotdiff init
  hotdiff init --ci github -- ./target/release/app input.txt";

pub const MCP: &str = "Examples:
  hotdiff mcp
  hotdiff mcp --allow-commands ~/project ~/profiles";

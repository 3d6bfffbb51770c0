//! Small files of each format, and what two sides of them show.

use hotdiff_results::{
    Contents, ErrorCounts, Objective, Results, ResultsError, Source, assess, judge, new_errors,
};
use hotdiff_schema::{Assessment, MetricChange, MetricOutcome, NoiseTest, Omission, Pair, Verdict};

fn read(text: &str) -> Result<Contents, ResultsError> {
    hotdiff_results::read(text, Source::default())
}

fn judged(before: &[String], after: &[String]) -> Vec<MetricChange> {
    let side = |files: &[String]| {
        Results::of(&files.iter().map(|it| read(it).unwrap()).collect::<Vec<_>>())
    };
    judge(
        &Pair {
            before: side(before),
            after: side(after),
        },
        0.05,
        &mut Vec::new(),
    )
    .metrics
}

/// A JMeter log of 200 requests to each of two pages.
fn jmeter(checkout: u32, failing: u32) -> String {
    let row = |at: u32| {
        let (label, elapsed) = if at.is_multiple_of(2) {
            ("Checkout", checkout)
        } else {
            ("Home", 40)
        };
        format!(
            "{},{},{label},200,OK,users 1-1,text,{}\n",
            1_700_000_000_000 + u64::from(at),
            elapsed + at % 17,
            at >= failing
        )
    };
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success\n".to_owned()
        + &(0..400).map(row).collect::<String>()
}

#[test]
fn each_format_gives_its_name_its_unit_and_its_direction() {
    let hundred_to = |template: &str, to: f64| {
        let run = |centre: f64, at: usize| template.replace('$', &(centre + at as f64).to_string());
        let [before, after] =
            [100.0, to].map(|centre| (0..5).map(|at| run(centre, at)).collect::<Vec<_>>());
        let first = judged(&before, &after).remove(0);
        (first.name, first.before.round(), first.outcome)
    };
    for (template, to, name, before) in [
        (
            r#"{"results":[{"command":"a b","times":[$]}]}"#,
            150.0,
            "a b",
            102e9,
        ),
        (r#"{"iters":[2.0],"times":[$]}"#, 150.0, "benchmark", 51.0),
        (
            r#"{"benchmarks":[{"name":"BM","run_type":"iteration","real_time":$,"cpu_time":1,"time_unit":"us"}]}"#,
            150.0,
            "BM",
            102e3,
        ),
        ("BenchmarkA-8 10 $ ns/op\n", 150.0, "BenchmarkA-8", 102.0),
        (
            r#"[{"benchmark":"a.B.c","mode":"thrpt","primaryMetric":{"scoreUnit":"ops/s","rawData":[[$]]}}]"#,
            50.0,
            "a.B.c",
            102.0,
        ),
        (
            r#"{"benchmarks":[{"fullname":"t.py::a","stats":{"data":[$]}}]}"#,
            150.0,
            "t.py::a",
            102e9,
        ),
        (
            r#"12:00 INFO PERFHERDER_DATA: {"framework":{"name":"talos"},"suites":[{"name":"s","value":$,"lowerIsBetter":false,"subtests":[]}]}"#,
            50.0,
            "s",
            102.0,
        ),
        (
            r#"{"data":{"resultType":"matrix","result":[{"metric":{"__name__":"wait_seconds","pod":"p$"},"values":[[1,"$"]]}]}}"#,
            150.0,
            "wait_seconds",
            102e9,
        ),
        (
            r#"{"metrics":{"http_req_duration":{"avg":$,"p(95)":1}}}"#,
            150.0,
            "",
            102e6,
        ),
        (
            "{\"type\":\"Metric\",\"metric\":\"http_req_duration\",\"data\":{\"type\":\"trend\",\"contains\":\"time\"}}\n{\"type\":\"Point\",\"metric\":\"http_req_duration\",\"data\":{\"value\":$,\"tags\":{\"name\":\"/a/17\"}}}",
            150.0,
            "/a/{id}",
            102e6,
        ),
        (
            r#"<testResults><httpSample t="$" lb="a" s="true"/></testResults>"#,
            150.0,
            "a",
            102e6,
        ),
    ] {
        assert_eq!(
            hundred_to(template, to),
            (name.to_owned(), before, MetricOutcome::Regression),
            "{template}"
        );
    }
}

#[test]
fn a_spreadsheet_does_not_change_a_jmeter_log() {
    let clean = jmeter(1200, 3);
    let each_row = |change: &dyn Fn(Vec<&str>) -> String| {
        let (header, rows) = clean.split_once('\n').unwrap();
        let rows = rows
            .lines()
            .map(|row| change(row.split(',').collect()) + "\r\n");
        header.replace(',', ";") + "\r\n" + &rows.collect::<String>()
    };
    let with = |stamp: &str, elapsed: &dyn Fn(&str) -> String| {
        each_row(&|cells| format!("{stamp};{};{}", elapsed(cells[1]), cells[2..].join(";")))
    };
    for saved in [
        clean.replace(',', "\t"),
        format!("\u{feff}Load test of May,,,\n\n{clean}"),
        format!("sep=;\n{}", clean.replace(',', ";")),
        clean
            .replace("true", "TRUE")
            .replace("false", "FALSE")
            .replace("elapsed,label", "Elapsed,LABEL"),
        with("1,7E+12", &|it| format!("{it},00")),
        with("14.11.2023 22:13", &|it| {
            if it.len() > 3 {
                format!("{}.{}", &it[..1], &it[1..])
            } else {
                it.to_owned()
            }
        }),
    ] {
        // A rounded time stamp gives no throughput.
        let series = |text: &str| {
            let all = read(text).unwrap().series.into_iter();
            all.filter(|it| it.measure != "throughput")
                .collect::<Vec<_>>()
        };
        assert_eq!(series(&saved), series(&clean), "{saved:.200}");
    }
    let refusal = |text: String| read(&text).unwrap_err().to_string();
    assert!(refusal(clean.replace(",1202,", ",#####,")).contains("line 4"));
    assert!(refusal(clean.replace("elapsed", "Dauer")).contains("`elapsed`"));
}

#[test]
fn a_jmeter_log_with_translated_truth_values_is_refused() {
    let translated = jmeter(100, 3)
        .replace("true", "WAHR")
        .replace("false", "FALSCH");
    let (_, without_header) = translated.split_once('\n').unwrap();
    let xml = r#"<testResults><httpSample t="9" lb="a" s="FALSCH"/></testResults>"#;

    for (log, expected) in [
        (
            translated.as_str(),
            "`FALSCH` where true or false belongs; spell the column `success`",
        ),
        (
            without_header,
            "says true or false; spell the column `success`",
        ),
        (xml, "neither true nor false"),
    ] {
        let refusal = read(log).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert!(matches!(
        read("1,2,3,200,5,6\n"),
        Err(ResultsError::Unknown)
    ));
}

#[test]
fn mending_nan_leaves_the_text_of_strings_alone() {
    let file = r#"{"benchmarks": [
        {"name": "in: NaN \": Infinity\\", "real_time": 5, "cpu_time": NaN, "rate": -Infinity}
    ]}"#;

    let series = read(file).unwrap().series;
    let titles: Vec<_> = series.iter().map(|series| series.title()).collect();
    assert_eq!(titles, [r#"in: NaN ": Infinity\ real_time"#]);
}

#[test]
fn one_run_must_clear_the_band_and_errors_count() {
    let first =
        |checkout, failing| judged(&[jmeter(100, 0)], &[jmeter(checkout, failing)]).remove(0);
    assert_eq!(
        [100, 110, 140].map(|it| first(it, 0).outcome),
        [
            MetricOutcome::Unchanged,
            MetricOutcome::Inconclusive,
            MetricOutcome::Regression
        ]
    );
    assert!(first(140, 0).rests_on_one_run());
    assert_eq!(
        (first(100, 60).outcome, first(100, 60).test),
        (MetricOutcome::Regression, NoiseTest::Failures)
    );
}

#[test]
fn many_metrics_of_one_build_seldom_raise_an_alarm() {
    let mut chance = fastrand::Rng::with_seed(1);
    let mut side = || {
        [(0..40 * 6)
            .map(|at| {
                format!(
                    "Benchmark{} 1 {} ns/op\n",
                    at % 40,
                    100.0 + 40.0 * chance.f64()
                )
            })
            .collect::<String>()]
    };
    let alarms = (0..100)
        .filter(|_| judged(&side(), &side())[0].outcome == MetricOutcome::Regression)
        .count();
    assert!(alarms <= 5, "{alarms}");
}

#[test]
fn objectives_are_met_failed_or_said_to_be_unchecked() {
    let series = read(&jmeter(100, 8)).unwrap().series;
    let met = |text: &str| {
        text.parse::<Objective>()
            .unwrap()
            .check(&series, &mut Vec::new())
            .met
    };
    assert_eq!(
        [
            "checkout p95 < 0.2s",
            "Home median <= 60 ms",
            "error rate < 3%"
        ]
        .map(met),
        [Some(true); 3]
    );
    assert_eq!(
        ["Checkout p95 < 100ms", "Checkout errors < 1%"].map(met),
        [Some(false); 2]
    );
    assert_eq!(["Cart p95 < 1s", "Checkout p95 < 100"].map(met), [None; 2]);
    assert!("Checkout is fast".parse::<Objective>().is_err());
}

#[test]
fn an_error_is_new_only_if_its_words_are() {
    let counts = |log: &str| {
        let mut counts = ErrorCounts::default();
        counts.add(log);
        counts
    };
    let loki = r#"{"data":{"resultType":"streams","result":[{"stream":{"level":"error"},"values":[["1","pool empty for 31 ms"],["2","pool empty for 7 ms"],["3","2026-01-02T10:00:09Z ERROR no user 8"]]}]}}"#;
    let new = new_errors(
        &counts("2026-01-01T09:00:00Z ERROR no user 17\nINFO fine"),
        &counts(loki),
    );
    assert_eq!(
        new.iter()
            .map(|it| (&*it.text, it.count))
            .collect::<Vec<_>>(),
        [("pool empty for # ms", 2)]
    );
}

#[test]
fn damaged_files_never_panic() {
    let trace = r#"{"batches":[{"scopeSpans":[{"spans":[{"traceId":"01","spanId":"02","parentSpanId":"03","startTimeUnixNano":"5","endTimeUnixNano":9},{"traceId":"01","spanId":"03","startTimeUnixNano":1,"endTimeUnixNano":7}]}]}]}"#;
    let mut chance = fastrand::Rng::with_seed(2);
    let mut readable = 0;
    for clean in [
        &jmeter(9, 1)[..400],
        trace,
        "BenchmarkA 1 2 ns/op 3 B/op\n",
        r#"{"metrics":{"checks":{"passes":1,"fails":20}}}"#,
    ] {
        for _ in 0..300 {
            let mut text = clean.to_owned();
            let at = chance.usize(..text.len());
            text.replace_range(
                at..=at,
                chance
                    .choice([
                        "",
                        "0",
                        "2",
                        "-",
                        "e99",
                        "\n",
                        "\"",
                        "é",
                        "99999999999999999999",
                    ])
                    .unwrap(),
            );
            if let Ok(contents) = read(&text) {
                judge(
                    &Pair {
                        before: Results::of([&read(clean).unwrap()]),
                        after: Results::of([&contents]),
                    },
                    0.05,
                    &mut Vec::new(),
                );
                readable += 1;
            }
        }
    }
    assert!(readable > 300, "{readable}");
}

/// Each side is a list of files, with their names.
fn review(before: &[(&str, String)], after: &[(&str, String)]) -> Assessment {
    let side = |files: &[(&str, String)]| {
        let read = |(name, text): &(&str, String)| {
            hotdiff_results::read(
                text,
                Source {
                    name,
                    description: None,
                },
            )
            .unwrap()
        };
        Results::of(&files.iter().map(read).collect::<Vec<_>>())
    };
    let sides = Pair {
        before: side(before),
        after: side(after),
    };
    assess(
        judge(&sides, 0.05, &mut Vec::new()),
        sides.after.own_objectives(),
        None,
    )
}

/// An answer with 20 points for each set of labels, which rise by a step or stay at it.
fn answer(series: &[(&str, f64)]) -> String {
    let result = |(labels, step): &(&str, f64)| {
        let rises = labels.contains("_total");
        let value = |at: u32| {
            step * if rises {
                f64::from(at)
            } else {
                1.0 + f64::from(at % 3) / 100.0
            }
        };
        let points: Vec<_> = (0..20)
            .map(|at| format!(r#"[{at},"{}"]"#, value(at)))
            .collect();
        format!(
            r#"{{"metric":{{{labels}}},"values":[{}]}}"#,
            points.join(",")
        )
    };
    let all: Vec<_> = series.iter().map(result).collect();
    format!(
        r#"{{"data":{{"resultType":"matrix","result":[{}]}}}}"#,
        all.join(",")
    )
}

#[test]
fn queries_without_names_stay_apart() {
    let side = |names: [&'static str; 2], second: f64| {
        [
            (names[0], answer(&[("", 500.0)])),
            (names[1], answer(&[("", second)])),
        ]
    };
    let named = review(
        &side(["rps.json", "p95-old.json"], 1.0),
        &side(["rps.json", "p95-new.json"], 3.0),
    );
    assert_eq!(
        (named.verdict, &*named.metrics[0].measure),
        (Verdict::Regression, "p95")
    );

    let numbered = |second| review(&side(["1", "2"], 1.0), &side(["1", "2"], second)).verdict;
    assert_eq!(
        [1.0, 3.0].map(numbered),
        [Verdict::Pass, Verdict::Inconclusive]
    );
}

#[test]
fn instances_add_up_unless_they_are_times() {
    let on_pods = |metric: &str, values: &[f64]| {
        let labels: Vec<_> = (0..values.len())
            .map(|pod| format!(r#""__name__":"{metric}","pod":"{pod}""#))
            .collect();
        let series: Vec<_> = labels
            .iter()
            .map(String::as_str)
            .zip(values.iter().copied())
            .collect();
        [("", answer(&series))]
    };
    let verdict =
        |metric, after: &[f64]| review(&on_pods(metric, &[8.0]), &on_pods(metric, after)).verdict;
    assert_eq!(verdict("requests_total", &[4.0, 4.0]), Verdict::Pass);
    assert_eq!(verdict("latency_seconds", &[8.0, 8.0]), Verdict::Pass);
    assert_eq!(verdict("memory_bytes", &[8.0, 8.0]), Verdict::Regression);
}

#[test]
fn only_its_ending_makes_a_metric_no_cost() {
    let verdict = |metric: &str| {
        let labels = format!(r#""__name__":"{metric}""#);
        let side = |value| [("", answer(&[(r#""__name__":"up""#, 1.0), (&labels, value)]))];
        review(&side(1.0), &side(3.0)).verdict
    };
    assert_eq!(verdict("cold_start_seconds"), Verdict::Regression);
    assert_eq!(verdict("process_start_time_seconds"), Verdict::Pass);
}

#[test]
fn an_empty_answer_is_zero_only_for_failures_and_a_partial_one_never_passes() {
    let load = || ("rps", answer(&[("", 9.0)]));
    let verdict = |name, before: &[_], after: &[_]| {
        review(
            &[load(), (name, answer(before))],
            &[load(), (name, answer(after))],
        )
        .verdict
    };
    assert_eq!(verdict("errors", &[("", 2.0)], &[]), Verdict::Pass);
    assert_eq!(verdict("errors", &[], &[("", 2.0)]), Verdict::Regression);
    assert_eq!(verdict("latency", &[("", 2.0)], &[]), Verdict::Inconclusive);
    assert_eq!(verdict("other", &[], &[("", 2.0)]), Verdict::Inconclusive);

    let partial = load()
        .1
        .replacen('{', r#"{"warnings":["a store timed out"],"#, 1);
    assert_eq!(
        review(&[load()], &[("rps", partial)]).verdict,
        Verdict::Inconclusive
    );
}

#[test]
fn jmeters_ids_are_grouped_and_its_sub_results_are_no_requests() {
    let page = |at: u32| {
        format!(
            "9,400,Open order {at},true\n9,150,Open order {at}-0,true\n9,1,Open order {at}-1,true\n9,-1,Step {},false\n",
            at % 2
        )
    };
    let log =
        "timeStamp,elapsed,label,success\n".to_owned() + &(0..50).map(page).collect::<String>();
    let series = read(&log)
        .unwrap()
        .series
        .into_iter()
        .filter(|it| it.measure == "latency");
    assert_eq!(
        series.map(|it| it.name).collect::<Vec<_>>(),
        ["Open order {id}", ""]
    );
}

#[test]
fn only_the_last_night_of_a_log_counts() {
    let (header, today) = jmeter(300, 0)
        .split_once('\n')
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .unwrap();
    let earlier = jmeter(100, 0)
        .replace(&header, "")
        .replace("\n1700000", "\n1600000");
    let appended = read(&format!("{header}{earlier}{today}")).unwrap();
    assert_eq!(appended.series, read(&jmeter(300, 0)).unwrap().series);
    assert_eq!(appended.omissions, [Omission::EarlierRuns { total: 2 }]);
}

#[test]
fn a_sampled_benchmarks_percentile_is_one_of_its_calls() {
    let file = r#"[{"benchmark":"get","mode":"sample","primaryMetric":{"scoreUnit":"ms/op","rawDataHistogram":[[[[1,95],[100,5]]]]}}]"#;
    let series = read(file).unwrap().series;
    let value = |text: &str| {
        text.parse::<Objective>()
            .unwrap()
            .check(&series, &mut Vec::new())
            .value
    };
    assert_eq!(
        ["get p99 < 9ms", "get p90 < 9ms"].map(value),
        [Some(100e6), Some(1e6)]
    );
}

#[test]
fn each_loggers_errors_are_seen_and_its_other_lines_are_not() {
    for [error, other] in [
        [
            r#"{"level":50,"msg":"no pool"}"#,
            r#"{"level":30,"msg":"up"}"#,
        ],
        [
            r#"{"levelname":"ERROR","message":"no pool"}"#,
            r#"{"levelname":"INFO","message":"up"}"#,
        ],
        [r#"{"@mt":"no pool","@l":"Error"}"#, r#"{"@mt":"up"}"#],
        [
            r#"{"level":400,"message":"no pool"}"#,
            r#"{"level":200,"message":"up"}"#,
        ],
        [
            r#"{"log":{"level":"error"},"message":"no pool"}"#,
            r#"{"log":{"level":"info"}}"#,
        ],
        [
            r#"{"log":"{\"level\":60,\"msg\":\"no pool\"}\n","stream":"stdout"}"#,
            "{}",
        ],
        [
            r#"api-1  | {"level":50,"msg":"no pool"}"#,
            r#"api-1  | {"level":30,"msg":"up"}"#,
        ],
        [
            r#"ERROR no pool {"msg":"hello"}"#,
            r#"INFO up {"status":200}"#,
        ],
        [
            "10:00AM \x1b[31mERR\x1b[0m no pool",
            "10:00AM \x1b[32mINF\x1b[0m up",
        ],
        ["[10:00:00 ERR] no pool", "[10:00:00 INF] up"],
        [
            "E0102 10:00:00.000001 7 a.go:1] no pool",
            "I0102 10:00:00.000001 7 a.go:1] up",
        ],
        [
            r#"ts=1 level=error msg="no pool""#,
            "ts=1 level=info msg=up errors=0",
        ],
    ] {
        let mut counts = ErrorCounts::default();
        counts.add(&format!("{other}\n{error}\n"));
        let new = new_errors(&ErrorCounts::default(), &counts);
        assert!(
            new.len() == 1 && new[0].text.contains("no pool"),
            "{error}: {new:?}"
        );
    }
}

#[test]
fn a_build_that_is_quick_because_it_does_no_work_does_not_pass() {
    let log = |row: &dyn Fn(u32) -> (&'static str, u32, u32)| {
        let rows = (0..400).map(|at| {
            let (label, status, bytes) = row(at);
            format!("9,{label},{status},true,{bytes}\n")
        });
        [(
            "",
            "elapsed,label,responseCode,success,bytes\n".to_owned() + &rows.collect::<String>(),
        )]
    };
    let page = |at: u32| if at.is_multiple_of(2) { "Home" } else { "Pay" };
    let verdict =
        |row: &dyn Fn(u32) -> _| review(&log(&|at| (page(at), 200, 900)), &log(row)).verdict;

    assert_eq!(verdict(&|at| (page(at), 200, 300)), Verdict::Pass);
    assert_eq!(verdict(&|at| (page(at), 200, 0)), Verdict::Inconclusive);
    assert_eq!(verdict(&|at| (page(at), 401, 900)), Verdict::Regression);
    assert_eq!(
        verdict(&|at| (if at < 40 { page(at) } else { "Home" }, 200, 900)),
        Verdict::Inconclusive
    );
}

#[test]
fn a_query_whose_points_stop_being_numbers_does_not_pass() {
    let whole = answer(&[("", 100.0)]);
    let endless = whole.replace(r#""102""#, r#""+Inf""#);
    assert_eq!(
        review(&[("p95", whole)], &[("p95", endless)]).verdict,
        Verdict::Inconclusive
    );
}

#[test]
fn transactions_do_not_dilute_the_rate_of_ignored_statuses() {
    let rows = |at: u64| {
        let stamp = 1_700_000_000_000 + at;
        let status = if at.is_multiple_of(2) { 503 } else { 200 };
        format!(
            "{stamp},40,Home,{status},OK,true\n\
             {stamp},40,Visit,200,Number of samples in transaction : 1,true\n"
        )
    };
    let header = "timeStamp,elapsed,label,responseCode,responseMessage,success\n";
    let log = [header.to_owned() + &(0..200).map(rows).collect::<String>()];

    let metrics = judged(&log, &log);
    let ignored = metrics.iter().find(|it| it.measure.starts_with("ignored"));
    assert_eq!(ignored.unwrap().after, 0.5);
}

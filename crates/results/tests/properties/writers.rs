//! Writes a file of each format, with costs that are drawn by chance.

use serde_json::{Value, json};

/// The draws of one file.
pub struct Draw {
    pub chance: fastrand::Rng,
    /// The standard deviation of each value's logarithm.
    pub noise: f64,
    /// How many benchmarks or endpoints there are, and how many values each has.
    pub labels: usize,
    pub values: usize,
    /// The kind of cost that is three times worse in the last label.
    pub worse: Option<usize>,
    /// Whether the last label fails.
    pub fails: bool,
}

pub struct Format {
    pub name: &'static str,
    /// How many kinds of cost it has.
    pub costs: usize,
    /// Whether a whole file ends in a way that a cut one cannot.
    pub has_an_ending: bool,
    pub write: fn(&mut Draw) -> String,
}

#[rustfmt::skip]
pub const FORMATS: [Format; 14] = [
    Format { name: "JMeter's CSV", costs: 3, has_an_ending: false, write: jmeter_csv },
    Format { name: "JMeter's XML", costs: 3, has_an_ending: true, write: jmeter_xml },
    Format { name: "k6's summary", costs: 6, has_an_ending: true, write: k6_summary },
    Format { name: "k6's points", costs: 3, has_an_ending: false, write: k6_points },
    Format { name: "hyperfine 1", costs: 3, has_an_ending: true, write: hyperfine_1 },
    Format { name: "hyperfine 2", costs: 3, has_an_ending: true, write: hyperfine_2 },
    Format { name: "criterion", costs: 1, has_an_ending: true, write: criterion },
    Format { name: "Google Benchmark", costs: 4, has_an_ending: true, write: google },
    Format { name: "Go", costs: 5, has_an_ending: true, write: go },
    Format { name: "JMH", costs: 3, has_an_ending: true, write: jmh },
    Format { name: "pytest-benchmark", costs: 1, has_an_ending: true, write: pytest },
    Format { name: "Perfherder", costs: 2, has_an_ending: true, write: perfherder },
    Format { name: "Prometheus", costs: 3, has_an_ending: true, write: prometheus },
    Format { name: "OTLP", costs: 1, has_an_ending: false, write: otlp },
];

impl Draw {
    /// A cost near 100.
    fn cost(&mut self, kind: usize, label: usize) -> f64 {
        let normal = (0..12).map(|_| self.chance.f64()).sum::<f64>() - 6.0;
        let is_worse = self.worse == Some(kind) && label + 1 == self.labels;
        (normal * self.noise).exp() * if is_worse { 300.0 } else { 100.0 }
    }

    fn costs(&mut self, kind: usize, label: usize) -> Vec<f64> {
        (0..self.values).map(|_| self.cost(kind, label)).collect()
    }

    fn has_failed(&self, label: usize) -> bool {
        self.fails && label + 1 == self.labels
    }

    /// The labels that a tool which leaves out what failed would write.
    fn survivors(&self) -> std::ops::Range<usize> {
        0..self.labels - usize::from(self.fails)
    }

    /// Each request's start in milliseconds, and its label.
    fn requests(&self) -> Vec<(usize, usize)> {
        (0..self.labels * self.values)
            .map(|at| (at * 500, at % self.labels))
            .collect()
    }
}

/// A name without digits, which no reader takes for an id.
fn name(label: usize) -> String {
    label
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'Q'))
        .collect()
}

fn jmeter_rows(draw: &mut Draw, row: fn(usize, [f64; 3], String, bool) -> String) -> String {
    let rows = draw.requests().into_iter().map(|(start, label)| {
        let costs = [0, 1, 2].map(|kind| draw.cost(kind, label).round());
        row(
            1_767_600_000_001 + start,
            costs,
            name(label),
            !draw.has_failed(label),
        )
    });
    rows.collect()
}

fn jmeter_csv(draw: &mut Draw) -> String {
    let rows = jmeter_rows(draw, |stamp, [time, size, connect], label, is_fine| {
        format!("{stamp},{time},{label},{is_fine},{size},{connect}\n")
    });
    format!("timeStamp,elapsed,label,success,bytes,Connect\n{rows}")
}

fn jmeter_xml(draw: &mut Draw) -> String {
    let rows = jmeter_rows(draw, |stamp, [time, size, connect], label, is_fine| {
        format!(
            "<httpSample t='{time}' ts='{stamp}' lb='{label}' s='{is_fine}' by='{size}' ct='{connect}'/>\n"
        )
    });
    format!("<testResults>\n{rows}</testResults>")
}

fn k6_summary(draw: &mut Draw) -> String {
    let last = draw.labels - 1;
    let mut metrics = json!({
        "http_req_blocked": {"avg": draw.cost(3, last)},
        "http_reqs": {"count": 1000, "rate": 1e4 / draw.cost(4, last)},
        "data_received": {"count": 1e3 * draw.cost(5, last), "rate": 1},
        "checks": {"passes": 900, "fails": if draw.fails { 100 } else { 0 }},
    });
    for label in 0..draw.labels {
        let [median, tail, far] = [0, 1, 2].map(|kind| draw.cost(kind, label));
        metrics[format!("http_req_duration{{name:{}}}", name(label))] =
            json!({"med": median, "p(90)": 4.0 * tail, "p(99)": 16.0 * far});
    }
    json!({"metrics": metrics}).to_string()
}

fn k6_points(draw: &mut Draw) -> String {
    let trends = ["http_req_duration", "http_req_connecting", "queue_wait"];
    let kinds = trends.map(|it| (it, "trend")).into_iter();
    let kinds = kinds.chain([("http_reqs", "counter"), ("http_req_failed", "rate")]);
    let describe = |(metric, kind)| json!({"type": "Metric", "metric": metric, "data": {"type": kind, "contains": "time"}});
    let mut lines: Vec<_> = kinds.map(describe).collect();

    for (start, label) in draw.requests() {
        let time = jiff::Timestamp::from_millisecond(start as i64)
            .unwrap()
            .to_string();
        let whole = draw.labels - 1;
        for (metric, value) in [
            (trends[0], draw.cost(0, label)),
            (trends[1], draw.cost(1, whole)),
            (trends[2], draw.cost(2, whole)),
            ("http_reqs", 1.0),
            ("http_req_failed", f64::from(draw.has_failed(label))),
        ] {
            let data = json!({"time": time, "value": value, "tags": {"name": name(label)}});
            lines.push(json!({"type": "Point", "metric": metric, "data": data}));
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn each_label(draw: &mut Draw, result: fn(&mut Draw, usize) -> Value) -> Vec<Value> {
    (0..draw.labels).map(|label| result(draw, label)).collect()
}

fn hyperfine_1(draw: &mut Draw) -> String {
    let results = each_label(draw, |draw, label| {
        json!({
            "command": "app", "parameters": {"size": name(label)}, "times": draw.costs(0, label),
            "user": draw.cost(1, label), "memory_usage_byte": draw.costs(2, label),
            "exit_codes": [0, 0, i32::from(draw.has_failed(label))],
        })
    });
    json!({"results": results}).to_string()
}

fn hyperfine_2(draw: &mut Draw) -> String {
    let results = each_label(draw, |draw, label| {
        let run = |_| {
            json!({
                "time_wall_clock": {"value": draw.cost(0, label), "unit": "second"},
                "memory_peak_resident": {"value": draw.cost(1, label), "unit": "byte"},
                "instructions": {"value": draw.cost(2, label)},
                "exit_code": i32::from(draw.has_failed(label)),
            })
        };
        json!({"command": name(label), "measurements": (0..8).map(run).collect::<Vec<_>>()})
    });
    json!({"results": results}).to_string()
}

fn criterion(draw: &mut Draw) -> String {
    let times = if draw.fails {
        Vec::new()
    } else {
        draw.costs(0, draw.labels - 1)
    };
    json!({"iters": vec![1; times.len()], "times": times}).to_string()
}

fn google(draw: &mut Draw) -> String {
    let rows = draw.requests().into_iter().map(|(_, label)| {
        json!({
            "name": name(label), "real_time": draw.cost(0, label), "cpu_time": draw.cost(1, label),
            "items_per_second": 1e4 / draw.cost(2, label), "widgets": draw.cost(3, label),
            "error_occurred": draw.has_failed(label),
        })
    });
    json!({"benchmarks": rows.collect::<Vec<_>>()}).to_string()
}

fn go(draw: &mut Draw) -> String {
    let mut text = "goos: linux\npkg: shop\n".to_owned();
    for (_, label) in draw.requests() {
        text += &format!("Benchmark{}-2 \tconnected to 2 shards\n", name(label));
        if draw.has_failed(label) {
            return text + "panic: no cart\nexit status 2\nFAIL\tshop\t1.0s\n";
        }
        let [time, tail, widgets, rate, queries] = [0, 1, 2, 3, 4].map(|it| draw.cost(it, label));
        let rate = 1e4 / rate;
        text += &format!(
            "  10\t{time:.1} ns/op\t{tail:.1} p99-ns\t{widgets:.1} widgets\t{rate:.1} MB/s\t{queries:.1} queries/op\n"
        );
    }
    text + "PASS\nok  \tshop\t1.0s"
}

fn jmh(draw: &mut Draw) -> String {
    let results = draw.survivors().map(|label| {
        let mut metric = |kind, unit| {
            json!({"scoreUnit": unit, "rawData": draw.costs(kind, label).chunks(2).collect::<Vec<_>>()})
        };
        json!({
            "benchmark": name(label), "mode": "avgt", "primaryMetric": metric(0, "ns/op"),
            "secondaryMetrics": {"·gc.alloc.rate.norm": metric(1, "B/op"), "gc.time": metric(2, "ms")},
        })
    });
    Value::from_iter(results).to_string()
}

fn pytest(draw: &mut Draw) -> String {
    let survivors = draw.survivors();
    let result = |label| json!({"name": name(label), "stats": {"data": draw.costs(0, label)}});
    json!({"benchmarks": survivors.map(result).collect::<Vec<_>>()}).to_string()
}

fn perfherder(draw: &mut Draw) -> String {
    let failure = if draw.fails {
        "TEST-UNEXPECTED-FAIL | last | it crashed"
    } else {
        ""
    };
    let suites = (0..draw.labels).map(|label| {
        let scores: Vec<_> = draw.costs(1, label).iter().map(|it| 1e4 / it).collect();
        let subtest = json!({"name": "score", "lowerIsBetter": false, "replicates": scores});
        json!({"name": name(label), "replicates": draw.costs(0, label), "subtests": [subtest]})
    });
    let blob = json!({"framework": {"name": "talos"}, "suites": suites.collect::<Vec<_>>()});
    format!("INFO {failure}\nINFO PERFHERDER_DATA: {blob}")
}

fn prometheus(draw: &mut Draw) -> String {
    let mut result = Vec::new();
    for label in 0..draw.labels {
        let mut add = |metric: &str, code: &str, mut values: Vec<f64>| {
            for at in (1..values.len()).filter(|_| metric.ends_with("_total")) {
                values[at] += values[at - 1];
            }
            let points: Vec<_> = (0..)
                .zip(values)
                .map(|(at, it)| json!([at, it.to_string()]))
                .collect();
            let labels = json!({"__name__": metric, "path": name(label), "code": code});
            result.push(json!({"metric": labels, "values": points}));
        };
        add("latency_seconds", "", draw.costs(0, label));
        add("open_shops", "", draw.costs(1, label));
        add(
            "requests_total",
            "200",
            draw.costs(2, label).iter().map(|it| 1e4 / it).collect(),
        );
        if draw.has_failed(label) {
            add("requests_total", "503", vec![0.0, 0.0, 5.0]);
        }
    }
    json!({"data": {"resultType": "matrix", "result": result}}).to_string()
}

fn otlp(draw: &mut Draw) -> String {
    let lines = draw.requests().into_iter().map(|(start, label)| {
        let span = json!({
            "traceId": format!("{:x}", start + 1), "spanId": "1", "name": name(label),
            "startTimeUnixNano": start * 1_000_000,
            "endTimeUnixNano": start * 1_000_000 + (draw.cost(0, label) * 1e6) as usize,
            "status": {"code": if draw.has_failed(label) { 2 } else { 0 }},
        });
        format!(
            "{}\n",
            json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
        )
    });
    lines.collect()
}

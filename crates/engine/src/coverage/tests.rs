//! Maps counts to changes, on tiny files in which `OLD` is 1 before and 2 after.

use hotdiff_schema::{Confidence, Suspect};

use super::FileCounts::{Compiled, Interpreted, NotLoaded};
use super::*;

/// The files outside the diff, which all have this text.
struct Unchanged(Vec<String>, &'static str);

impl Sources for Unchanged {
    fn paths(&self) -> &[String] {
        &self.0
    }

    fn read(&self, paths: &[&str]) -> Vec<Option<String>> {
        vec![Some(self.1.to_owned()); paths.len()]
    }
}

/// One file that was counted, beside a changed data file that could always be the cause.
struct Example {
    diff: ChangeSet,
    counts: Pair<Counts>,
    elsewhere: &'static str,
    profiled: Vec<FunctionDelta>,
}

impl Example {
    fn new(path: &str, text: &str, before: FileCounts, after: FileCounts) -> Self {
        let files = vec![
            FileDiff::new(
                (path, &text.replace("OLD", "1")),
                (path, &text.replace("OLD", "2")),
            ),
            FileDiff::new(("data.csv", "1\n"), ("data.csv", "2\n")),
        ];
        Self {
            diff: ChangeSet::new(files),
            counts: Pair { before, after }.map(|counts| [(path.to_owned(), counts.clone())].into()),
            elsewhere: "",
            profiled: Vec::new(),
        }
    }

    fn alike(path: &str, text: &str, counts: FileCounts) -> Self {
        Self::new(path, text, counts.clone(), counts)
    }

    fn coverage(&self) -> Option<Coverage> {
        let sources = Unchanged(vec!["other.c".to_owned()], self.elsewhere);
        of_changes(&self.counts, &self.diff, &sources, &self.profiled)
    }

    /// Lists the first line of each change that never ran.
    fn never_ran(&self) -> Vec<u32> {
        let coverage = self.coverage().unwrap();
        let changes = self.diff.changes.iter();
        changes
            .filter(|change| coverage.never_ran.contains(&change.id))
            .map(|change| change.parts[0].new.bounds()[0])
            .collect()
    }
}

fn called(line: u32, name: &str, calls: u64) -> Vec<FunctionCount> {
    vec![FunctionCount {
        line,
        name: name.to_owned(),
        calls: Some(calls),
    }]
}

const TWO_FUNCTIONS: &str = "def f():\n    return OLD\ndef g():\n    return -OLD\nTABLE = [OLD]\n";

#[test]
fn a_loaded_file_runs_all_but_its_uncalled_functions() {
    let example = Example::alike("a.py", TWO_FUNCTIONS, Interpreted(called(1, "f", 3)));
    let coverage = example.coverage().unwrap();

    assert_eq!(example.never_ran(), [4]);
    assert_eq!((coverage.ran, coverage.files_never_ran.len()), (2, 0));
    assert_eq!(
        Vec::from_iter(coverage.calls.into_values()),
        [Pair {
            before: 3,
            after: 3
        }]
    );
}

#[test]
fn a_change_has_run_if_it_ran_on_either_side() {
    let [f, g] = [called(1, "f", 1), called(3, "g", 1)].map(Interpreted);
    assert_eq!(
        Example::new("a.py", TWO_FUNCTIONS, f, g).never_ran(),
        [0; 0]
    );
}

#[test]
fn a_file_that_was_not_loaded_has_not_run_and_data_is_unknown() {
    let example = Example::alike("a.py", TWO_FUNCTIONS, NotLoaded);

    assert_eq!(example.never_ran(), [2, 4, 5]);
    assert_eq!(
        Vec::from_iter(example.coverage().unwrap().files_never_ran),
        ["a.py"]
    );
}

#[test]
fn a_side_that_was_not_counted_leaves_a_change_unknown() {
    let mut example = Example::alike("a.py", TWO_FUNCTIONS, NotLoaded);
    example.counts.before.clear();
    assert_eq!(example.coverage(), None);
}

#[test]
fn decorators_and_defaults_run_when_their_function_is_defined() {
    let text = "@cache(OLD)\ndef f():\n    pass\ndef g(x=load(OLD)):\n    pass\n\
                def h(x=OLD):\n    pass\n";
    assert_eq!(
        Example::alike("a.py", text, Interpreted(Vec::new())).never_ran(),
        [6]
    );
}

#[test]
fn a_declaration_has_run_if_live_code_uses_it() {
    let text = "#define INNER OLD\n#define OUTER INNER\n#define RARE OLD\n#define NDEBUG OLD\n\
                enum mode { FAST = OLD };\n\
                int hot(void) { return OUTER; }\nint cold(enum mode m) { return RARE; }\n";
    let mut example = Example::alike("a.c", text, Compiled(called(6, "hot", 1)));
    assert_eq!(example.never_ran(), [3]);

    example.elsewhere = "int other(void) { return RARE; }";
    assert_eq!(example.never_ran(), [0; 0]);
}

#[test]
fn counts_that_miss_a_sampled_function_are_not_used() {
    let mut example = Example::alike("a.py", TWO_FUNCTIONS, Interpreted(called(1, "f", 3)));
    example.profiled.push(FunctionDelta {
        name: "g".to_owned(),
        module: None,
        file: Some("/tree/a.py".to_owned()),
        own: Pair::default(),
        total: Pair {
            before: 0.0,
            after: 1.0,
        },
        significant: false,
    });
    assert_eq!(example.coverage(), None);
}

#[test]
fn counts_that_leave_no_possible_cause_are_not_used() {
    let mut example = Example::alike("a.py", TWO_FUNCTIONS, NotLoaded);
    example.diff.changes.pop();
    assert_eq!(example.coverage(), None);
}

/// Applies forty times the calls to a `high` suspect whose function's cost grew by this factor.
fn confidence_with_more_calls(text: &str, cost_ratio: f64) -> Confidence {
    let [before, after] = [called(1, "f", 1), called(1, "f", 40)].map(Interpreted);
    let example = Example::new("a.py", text, before, after);
    let suspect = serde_json::json!({
        "id": example.diff.changes[0].id, "file": "a.py", "lines": [2, 2], "locations": [],
        "confidence": "high", "why": "", "quote": [], "reaches": [], "verify": "",
        "evidence": {
            "on_lines": [0, 0], "in_function": [1, cost_ratio], "share": 1, "score": 0,
            "features": {},
        },
    });

    let mut suspects: [Suspect; 1] = [serde_json::from_value(suspect).unwrap()];
    let sampling = Sampling {
        cost_of_sample: 0.001,
        drift: 1.0,
    };
    apply(
        &mut suspects,
        &example.coverage().unwrap(),
        &example.diff,
        sampling,
    );
    suspects[0].confidence
}

#[test]
fn a_function_that_is_only_called_more_is_not_high_unless_it_calls_itself() {
    let recursive = "def f(n):\n    return f(n - OLD)\n";

    assert_eq!(
        confidence_with_more_calls(TWO_FUNCTIONS, 40.0),
        Confidence::Medium
    );
    assert_eq!(
        confidence_with_more_calls(TWO_FUNCTIONS, 400.0),
        Confidence::High
    );
    assert_eq!(
        confidence_with_more_calls(recursive, 40.0),
        Confidence::High
    );
}

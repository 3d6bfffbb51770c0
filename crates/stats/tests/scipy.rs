//! Checks the hypothesis tests against SciPy's answers, which `ask_scipy.py` writes.

use hotdiff_stats::{
    Proportion, benjamini_hochberg, fisher_exact, mann_whitney, quantile, student_t_test,
    t_critical,
};
use serde_json::Value;

fn cases(kind: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("scipy.json")).unwrap();
    all[kind].as_array().unwrap().clone()
}

fn numbers(array: &Value) -> Vec<f64> {
    serde_json::from_value(array.clone()).unwrap()
}

/// Asserts that our answers to a case match SciPy's to six digits.
fn assert_agrees(ours: &[f64], case: &Value) {
    let theirs = numbers(&case["answers"]);
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        let tolerance = 1e-6 * theirs.abs() + 1e-12;
        assert!((ours - theirs).abs() <= tolerance, "{ours} in {case}");
    }
}

#[test]
fn tests_of_two_samples_agree() {
    for case in cases("samples") {
        let first = numbers(&case["first"]);
        let second = numbers(&case["second"]);
        let ranks = mann_whitney(&first, &second);
        let student = student_t_test(&first, &second, 0.0).unwrap();

        let answers = [
            ranks.p_value,
            ranks.cliffs_delta,
            student.p_value,
            t_critical(student.degrees_of_freedom) * student.standard_error,
            quantile(&first, 0.95),
        ];
        assert_agrees(&answers, &case);
    }
}

#[test]
fn fishers_test_agrees() {
    for case in cases("rates") {
        let [first, second] = [0, 2].map(|start| Proportion {
            hits: case["counts"][start].as_u64().unwrap(),
            trials: case["counts"][start + 1].as_u64().unwrap(),
        });
        assert_agrees(&[fisher_exact(first, second)], &case);
    }
}

#[test]
fn adjusted_p_values_agree() {
    for case in cases("families") {
        assert_agrees(&benjamini_hochberg(&numbers(&case["p"])), &case);
    }
}

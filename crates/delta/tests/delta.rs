//! Verdicts and costs, from folded stacks with ` / ` between their lines.

use hotdiff_delta::{Delta, Input, Normalization};
use hotdiff_profile::{Profile, ReadOptions, read_bytes};
use hotdiff_schema::{Basis, Pair, Reason};

fn delta(before: &[&str], after: &[&str], mode: Normalization) -> Delta {
    let read = |text: &&str| {
        let mut profile =
            read_bytes(text.replace(" / ", "\n").as_bytes(), ReadOptions::default()).unwrap();
        profile.settle_names();
        profile
    };
    let profiles: Pair<Vec<Profile>> =
        Pair { before, after }.map(|texts| texts.iter().map(read).collect());
    let inputs: Pair<Vec<_>> = profiles.map(|runs| {
        runs.iter()
            .map(|profile| Input {
                profile,
                metric: profile.default_metric,
            })
            .collect()
    });
    Delta::new(inputs.map(Vec::as_slice), mode).unwrap()
}

fn reason(before: &[&str], after: &[&str]) -> Reason {
    delta(before, after, Normalization::Total)
        .judge(0.05)
        .reason
}

#[test]
fn one_run_needs_a_change_of_shape() {
    let before = ["m;a 3000 / m;b 3000"];
    assert_eq!(
        reason(&before, &["m;a 6000 / m;b 3000"]),
        Reason::ShapeMoved
    );
    assert_eq!(
        reason(&before, &["m;a 4500 / m;b 4500"]),
        Reason::CouldBeNoise
    );
    assert_eq!(
        reason(&before, &["m;a 5000 / m;b 1100"]),
        Reason::HiddenGrowth
    );
    assert_eq!(
        reason(&before, &["m;a 3000 / m;b 1100"]),
        Reason::WithinThreshold
    );
}

#[test]
fn renaming_and_inlining_on_a_busy_machine_are_no_regression() {
    let before = ["m;outer;inner 4000 / m;old_name 4000 / m;rest 2000"];
    assert_eq!(
        reason(&before, &["m;outer 4800 / m;new_name 4800 / m;rest 2400"]),
        Reason::CouldBeNoise
    );
}

#[test]
fn a_slower_replacement_of_everything_is_a_regression() {
    assert_eq!(
        reason(&["m;fast 3000"], &["m;slow 9000"]),
        Reason::ShapeMoved
    );
}

#[test]
fn runs_settle_what_shape_cannot() {
    let before = ["m 5000", "m 5100", "m 4950"];
    assert_eq!(
        reason(&before, &["m 6000", "m 6100", "m 5900"]),
        Reason::RunsSeparate
    );
    assert_eq!(
        reason(&before, &["m 5000", "m 9000", "m 5050"]),
        Reason::CouldBeNoise
    );
}

#[test]
fn few_samples_decide_nothing_unless_the_other_side_dwarfs_them() {
    assert_eq!(
        reason(&["m;a 20 / m;b 20"], &["m;a 60 / m;b 20"]),
        Reason::TooFewSamples
    );
    assert_eq!(
        reason(&["m;a 20 / m;b 20"], &["m;a 6000 / m;b 20"]),
        Reason::ShapeMoved
    );
    assert_eq!(
        reason(&["m;a 6000 / m;b 20"], &["m;a 20 / m;b 20"]),
        Reason::WithinThreshold
    );
}

#[test]
fn the_interval_is_welchs_on_logarithms() {
    let judgement = delta(
        &["m 10000", "m 11000", "m 12100"],
        &["m 20000", "m 22000", "m 24200"],
        Normalization::Total,
    )
    .judge(0.05);
    let interval = judgement.interval.unwrap();
    // Both sides have a standard deviation of ln 1.1, so t has 4 degrees of freedom.
    let half = 2.776_445 * 1.1_f64.ln() * (2.0_f64 / 3.0).sqrt();
    assert_eq!(interval.basis, Basis::Runs);
    assert!(
        (interval.low - (2.0 / half.exp() - 1.0)).abs() < 1e-4,
        "{interval:?}"
    );
    assert!(
        (interval.high - (2.0 * half.exp() - 1.0)).abs() < 1e-4,
        "{interval:?}"
    );
}

#[test]
fn a_slow_machine_is_not_blamed_on_functions() {
    let delta = delta(
        &["m;a 2000 / m;b 2000 / m;c 2000 / m;d 2000"],
        &["m;a 2400 / m;b 2400 / m;c 2400 / m;d 9000"],
        Normalization::Total,
    );
    let drift = delta.judge(0.05).drift;
    assert!((drift - 1.2).abs() < 0.05, "{drift}");
    let significant: Vec<_> = delta
        .functions(drift)
        .into_iter()
        .filter(|function| function.significant)
        .map(|function| function.name)
        .collect();
    assert_eq!(significant, ["d"]);
}

#[test]
fn modes_divide_out_unequal_work() {
    let (before, after) = (["m;a 3000 / m;b 1000"], ["m;a 9000 / m;b 3000"]);
    let operations = Normalization::PerOperation(Pair {
        before: 100.0,
        after: 300.0,
    });
    assert_eq!(
        delta(&before, &after, operations).totals(),
        Pair {
            before: 40.0,
            after: 40.0
        }
    );
    assert_eq!(
        delta(&before, &after, Normalization::Share)
            .judge(0.05)
            .reason,
        Reason::WithinThreshold
    );
    assert_eq!(
        delta(&before, &["m;a 1000 / m;b 1000"], Normalization::Share)
            .judge(0.05)
            .reason,
        Reason::ShapeMoved
    );
}

#[test]
fn the_hottest_path_follows_growth_not_size() {
    let delta = delta(
        &["m;big 9000 / m;r;r;x 100"],
        &["m;big 9000 / m;r;r;r;x 2000"],
        Normalization::Total,
    );
    let paths = delta.paths(|_| true);
    let names: Vec<_> = paths
        .hottest(1.0, 500.0)
        .iter()
        .map(|node| delta.tree.text(node.function.unwrap().0))
        .collect();
    assert_eq!(names, ["m", "r", "x"]);
}

#[test]
fn costs_agree_with_counting_stack_by_stack() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let stacks: Vec<(Vec<String>, u32)> = (0..random.usize(1..30))
            .map(|_| {
                (
                    (0..random.usize(1..9))
                        .map(|_| format!("f{}", random.u8(0..5)))
                        .collect(),
                    random.u32(1..99),
                )
            })
            .collect();
        let text: Vec<_> = stacks
            .iter()
            .map(|(frames, count)| format!("{} {count}", frames.join(";")))
            .collect();
        for function in
            delta(&["other 1"], &[&text.join("\n")], Normalization::Total).functions(1.0)
        {
            let sum = |counts: &dyn Fn(&[String]) -> bool| {
                stacks
                    .iter()
                    .filter(|(frames, _)| counts(frames))
                    .map(|(_, count)| f64::from(*count))
                    .sum::<f64>()
            };
            assert_eq!(
                function.own.after,
                sum(&|frames| frames.last() == Some(&function.name)),
                "seed {seed}"
            );
            assert_eq!(
                function.total.after,
                sum(&|frames| frames.contains(&function.name)),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn stalls_of_a_wall_clock_sampler_are_no_regression() {
    let stacks = |function: &str, count: u32| -> String {
        (1..=40)
            .map(|line| format!("m;{function} (a.py:{line}) {count} / "))
            .collect()
    };
    let before = stacks("f", 5) + &stacks("g", 5);
    let stalled = format!("{before}m;f (a.py:7) 90 / m;f (a.py:9) 80 / m;f (a.py:30) 40");
    assert_eq!(reason(&[&before], &[&stalled]), Reason::CouldBeStalls);
    assert_eq!(
        reason(&[&before], &[&(stacks("f", 20) + &stacks("g", 5))]),
        Reason::ShapeMoved
    );
}

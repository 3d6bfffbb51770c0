//! What holds for every format: a worse cost, a failure or a cut never passes, and noise seldom alarms.

mod writers;

use hotdiff_results::{Results, Source, assess, judge, read};
use hotdiff_schema::{Pair, Verdict};

use self::writers::{Draw, FORMATS};

/// `None` if a file is refused.
fn verdict(before: &str, after: &str) -> Option<Verdict> {
    let side = |text| Some(Results::of([&read(text, Source::default()).ok()?]));
    let sides = Pair {
        before: side(before)?,
        after: side(after)?,
    };
    let judged = judge(&sides, 0.05, &mut Vec::new());
    Some(assess(judged, sides.after.own_objectives(), None).verdict)
}

fn quiet(seed: u64) -> Draw {
    let chance = fastrand::Rng::with_seed(seed);
    Draw {
        chance,
        noise: 0.01,
        labels: 3,
        values: 20,
        worse: None,
        fails: false,
    }
}

#[test]
fn any_one_cost_that_is_three_times_worse_or_fails_bars_a_pass() {
    for (format, seed) in FORMATS.iter().flat_map(|it| [(it, 1), (it, 2), (it, 3)]) {
        let before = (format.write)(&mut quiet(seed));
        let against = |mut draw| verdict(&before, &(format.write)(&mut draw));
        assert_eq!(
            against(quiet(seed + 9)),
            Some(Verdict::Pass),
            "{}",
            format.name
        );

        for kind in 0..format.costs {
            let found = against(Draw {
                worse: Some(kind),
                ..quiet(seed + 9)
            });
            assert!(
                found.is_some_and(|it| it != Verdict::Pass),
                "{} {kind}",
                format.name
            );
        }
        let failing = against(Draw {
            fails: true,
            ..quiet(seed + 9)
        });
        assert_ne!(failing, Some(Verdict::Pass), "{}", format.name);
    }
}

#[test]
fn a_file_that_is_cut_anywhere_never_passes() {
    let mut chance = fastrand::Rng::with_seed(4);
    for format in &FORMATS {
        let [before, after] = [1, 2].map(|seed| (format.write)(&mut quiet(seed)));

        // A log without its last few lines is exactly the log of a run that was a little shorter.
        let end = if format.has_an_ending {
            after.len()
        } else {
            after.len() * 19 / 20
        };
        let line_ends = after[..end].match_indices('\n').map(|(at, _)| at + 1);
        let others: Vec<_> = (0..40)
            .map(|_| chance.usize(..end))
            .chain(end - 20..end)
            .collect();
        for at in line_ends
            .chain(others)
            .filter(|at| after.is_char_boundary(*at))
        {
            let found = verdict(&before, &after[..at]);
            assert_ne!(
                found,
                Some(Verdict::Pass),
                "{} at {at} of {}",
                format.name,
                after.len()
            );
        }
    }
}

/// How many of `tries` pairs of files of one build are taken for a regression, in each format.
fn false_alarms(labels: usize, values: usize, tries: u64) -> Vec<(&'static str, u64)> {
    let mut seeds = fastrand::Rng::with_seed(values as u64);
    let counts = FORMATS.iter().map(|format| {
        // A summary has only figures that are made of many values, and so vary less.
        let noise = if format.name == "k6's summary" {
            0.1
        } else {
            0.3
        };
        let mut file = || {
            (format.write)(&mut Draw {
                labels,
                values,
                noise,
                ..quiet(seeds.u64(..))
            })
        };
        let is_alarm = |_: &u64| verdict(&file(), &file()) == Some(Verdict::Regression);
        (format.name, (0..tries).filter(is_alarm).count() as u64)
    });
    counts.collect()
}

#[test]
fn one_label_gives_under_one_false_alarm_in_twenty() {
    let alarms = false_alarms(1, 20, 200);
    assert!(alarms.iter().all(|it| it.1 < 10), "{alarms:?}");
}

#[test]
fn a_thousand_labels_give_no_more() {
    let tries = 2;
    let alarms = [2, 6]
        .map(|values| false_alarms(1000, values, tries))
        .concat();
    let all: u64 = alarms.iter().map(|it| it.1).sum();
    assert!(all * 20 < tries * alarms.len() as u64, "{alarms:?}");
}

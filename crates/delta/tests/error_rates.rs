//! How often each verdict is wrong, on a simulated machine. To see the tables:
//!
//!     cargo test -p hotdiff-delta --test error_rates -- --nocapture
#![expect(clippy::print_stdout, reason = "docs/accuracy.md quotes these tables")]

use hotdiff_delta::{Delta, Input, LOOKS, Normalization};
use hotdiff_profile::{Format, Frame, Metric, Profile, Thread, Weight};
use hotdiff_schema::Unit;
use hotdiff_schema::{Doubt, MISS_RATE, Pair, Reason, Verdict};

const THRESHOLD: f64 = 0.05;
const TRIES: usize = 1000;
const FUNCTIONS: usize = 5;
const SAMPLES_PER_FUNCTION: f64 = 1000.0;
/// How much a machine's speed varies from run to run, as a standard deviation.
const QUIET: f64 = 0.01;
const BUSY: f64 = 0.12;

/// How the after side differs. Each share is of the before side's total.
#[derive(Clone, Copy, Debug)]
enum Truth {
    Same,
    /// Every function is slower alike, so the shape says nothing.
    AllSlower(f64),
    OneSlower(f64),
}

/// The share of the tries that gave each verdict.
struct Rates {
    pass: f64,
    regression: f64,
}

struct Machine {
    random: fastrand::Rng,
    spread: f64,
}

impl Machine {
    /// Draws a standard normal value, by the transform of Box and Muller.
    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.random.f64()).cos()
    }

    fn speed(&mut self) -> f64 {
        (self.spread * self.normal()).exp()
    }

    fn record(&mut self, truth: Truth) -> Profile {
        let mut profile = Profile::new(Format::PERF_DATA);
        let metric = profile.add_metric(Metric::sampled("cpu-clock", Unit::Nanoseconds));
        let thread = profile.add_thread(Thread::default());

        let speed = self.speed();
        for number in 0..FUNCTIONS {
            let factor = match truth {
                Truth::AllSlower(share) => 1.0 + share,
                Truth::OneSlower(share) if number == 0 => 1.0 + share * FUNCTIONS as f64,
                Truth::OneSlower(_) | Truth::Same => 1.0,
            };
            let expected = SAMPLES_PER_FUNCTION * factor * speed;
            let samples = (expected + expected.sqrt() * self.normal()).round();

            let function = Some(profile.tree.add_text(&format!("f{number}")));
            let frame = profile.tree.add_frame(Frame {
                function,
                ..Frame::default()
            });
            let stack = profile.tree.push(None, frame);
            profile.add_sample(
                metric,
                thread,
                stack,
                Weight {
                    value: samples * 1e6,
                    samples,
                },
            );
        }
        profile
    }

    fn compare(&mut self, truth: Truth, runs: usize) -> Verdict {
        let profiles: Pair<Vec<_>> = Pair {
            before: Truth::Same,
            after: truth,
        }
        .map(|truth| (0..runs).map(|_| self.record(*truth)).collect());
        let inputs: Pair<Vec<_>> = profiles.map(|runs| {
            runs.iter()
                .map(|profile| Input {
                    profile,
                    metric: profile.default_metric,
                })
                .collect()
        });

        let delta = Delta::new(inputs.map(Vec::as_slice), Normalization::Total).unwrap();
        let judgement = delta.judge(THRESHOLD);
        let doubt = (judgement.reason == Reason::HiddenGrowth).then_some(Doubt::ShapeMoved);
        Verdict::decide(&[judgement.measurement()], doubt.as_slice())
    }

    /// As `hotdiff run` does, it stops at the first look that is clear.
    fn time(&mut self, slowdown: f64) -> Verdict {
        let mut runs = Pair::<Vec<f64>>::default();
        for look in LOOKS {
            while runs.before.len() < look {
                runs.before.push(1e9 * self.speed());
                runs.after.push(1e9 * self.speed() * (1.0 + slowdown));
            }
            if let Some(verdict) = hotdiff_delta::compare_rounds(&runs, THRESHOLD, 0.0, 1).verdict {
                return verdict;
            }
        }
        Verdict::Inconclusive
    }
}

fn rates(label: &str, spread: f64, mut judge: impl FnMut(&mut Machine) -> Verdict) -> Rates {
    let mut machine = Machine {
        random: fastrand::Rng::with_seed(1),
        spread,
    };
    let verdicts: Vec<_> = (0..TRIES).map(|_| judge(&mut machine)).collect();
    let rate = |wanted| {
        verdicts
            .iter()
            .filter(|verdict| **verdict == wanted)
            .count() as f64
            / TRIES as f64
    };

    let [pass, inconclusive, regression] =
        [Verdict::Pass, Verdict::Inconclusive, Verdict::Regression].map(rate);
    println!(
        "{label:28} machine {:2.0}%: pass {:5.1}%  inconclusive {:5.1}%  regression {:5.1}%",
        spread * 100.0,
        pass * 100.0,
        inconclusive * 100.0,
        regression * 100.0
    );
    Rates { pass, regression }
}

fn of_profiles(truth: Truth, runs: usize, spread: f64) -> Rates {
    rates(&format!("{runs:2} run(s), {truth:?}"), spread, |machine| {
        machine.compare(truth, runs)
    })
}

/// 5%, and two standard errors of this simulation.
const ONE_IN_TWENTY: f64 = 0.064;

#[test]
fn twice_the_threshold_seldom_passes() {
    for runs in [1, 3, 10] {
        for truth in [
            Truth::AllSlower(2.0 * THRESHOLD),
            Truth::OneSlower(2.0 * THRESHOLD),
        ] {
            assert!(of_profiles(truth, runs, QUIET).pass <= ONE_IN_TWENTY);
            // One run a side cannot show that a machine is busy, and its report says so.
            let on_busy_machine = of_profiles(truth, runs, BUSY).pass;
            assert!(on_busy_machine <= if runs == 1 { 0.45 } else { ONE_IN_TWENTY });
        }
    }
}

#[test]
fn one_build_seldom_raises_an_alarm_and_passes_where_it_can() {
    for runs in [1, 3, 10] {
        let quiet = of_profiles(Truth::Same, runs, QUIET);
        assert!(quiet.regression < 0.01 && quiet.pass > 0.95);
        assert!(of_profiles(Truth::Same, runs, BUSY).regression < 0.01);
    }
}

#[test]
fn a_large_slowdown_of_one_function_is_found() {
    for runs in [1, 3, 10] {
        assert!(of_profiles(Truth::OneSlower(0.5), runs, BUSY).regression > 0.95);
    }
}

#[test]
fn looking_again_and_again_keeps_both_error_rates() {
    let timed = |slowdown: f64| {
        rates(&format!("timed, {slowdown}"), BUSY, |machine| {
            machine.time(slowdown)
        })
    };
    let same = timed(0.0);
    assert!(same.regression < 0.01 && same.pass > 0.95);
    assert!(timed(2.0 * THRESHOLD).pass <= MISS_RATE);
    assert!(timed(0.25).regression > 0.99);
}

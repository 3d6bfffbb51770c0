//! What a profile measures, and in which unit.

use std::fmt;

use hotdiff_schema::Unit;

/// One event or sample type of a profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    /// Its name, as `--metric` takes it.
    pub name: String,
    /// The unit of its values.
    pub unit: Unit,
    /// How its values came about.
    pub counting: Counting,
}

/// How a metric's values came about, which decides how uncertain they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counting {
    /// By sampling, and the file says how many samples there were.
    Sampled,
    /// The file gives sums only.
    Unknown,
    /// By simulation, so that a second run gives the same values.
    Exact,
}

impl Metric {
    /// Makes a metric whose samples are counted.
    pub fn sampled(name: &str, unit: Unit) -> Self {
        Self {
            name: name.to_owned(),
            unit,
            counting: Counting::Sampled,
        }
    }

    /// Makes the metric of a perf event, whose periods are nanoseconds only if it is a clock.
    pub(crate) fn perf_event(name: &str) -> Self {
        let is_clock = matches!(event_name(name), "cpu-clock" | "task-clock");
        Self::sampled(
            name,
            if is_clock {
                Unit::Nanoseconds
            } else {
                Unit::Count
            },
        )
    }

    /// Tells whether `name` asks for this metric, ignoring case, perf's modifiers and synonyms.
    pub fn answers_to(&self, name: &str) -> bool {
        quantity(&self.name) == quantity(name)
    }

    /// Tells whether its samples may have been taken while a thread was off its processor. Folded
    /// stacks do not say which clock they go by.
    pub fn may_follow_wall_clock(&self) -> bool {
        matches!(self.name.as_str(), "time" | "wall" | "samples" | "weight")
    }

    /// Returns the event without its unit, if it is named like `cpu_atom/cycles/`. A hybrid
    /// processor has one such event for each kind of core.
    pub(crate) fn event_of_core(&self) -> Option<&str> {
        let (unit, _) = self.name.split_once('/')?;
        let is_core = ["cpu_", "armv", "apple_"]
            .iter()
            .any(|start| unit.starts_with(start));
        is_core.then(|| event_name(&self.name))
    }

    /// Tells whether values of the two can be subtracted from each other.
    pub fn is_comparable_to(&self, other: &Metric) -> bool {
        let is_vague = |metric: &Metric| metric.name == "time";
        self.unit == other.unit
            && (self.answers_to(&other.name) || is_vague(self) || is_vague(other))
    }
}

/// Returns the unit that `name` converts to, and the factor that converts it.
pub(crate) fn parse_unit(name: &str) -> (Unit, f64) {
    let name = name.to_lowercase();
    match name.as_str() {
        "nanoseconds" | "nanosecond" | "ns" => (Unit::Nanoseconds, 1.0),
        "microseconds" | "microsecond" | "us" | "µs" | "μs" => (Unit::Nanoseconds, 1e3),
        "milliseconds" | "millisecond" | "ms" => (Unit::Nanoseconds, 1e6),
        "seconds" | "second" | "s" => (Unit::Nanoseconds, 1e9),
        "bytes" | "byte" => (Unit::Bytes, 1.0),
        "kilobytes" | "kb" => (Unit::Bytes, 1024.0),
        "megabytes" | "mb" => (Unit::Bytes, 1024.0 * 1024.0),
        _ => (Unit::Count, 1.0),
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.name, self.unit)
    }
}

fn quantity(name: &str) -> String {
    match event_name(name).to_lowercase().as_str() {
        "cpu-clock" | "task-clock" => "cpu".to_owned(),
        "cpu-cycles" => "cycles".to_owned(),
        other => other.to_owned(),
    }
}

/// `cycles:uppp` and `cpu-clock/freq=99/` without their settings. `sched:sched_switch` has none.
fn event_name(name: &str) -> &str {
    let is_modifiers = |text: &str| text.chars().all(|letter| "ukhIGHpPSDWebR".contains(letter));
    let name = match name.rsplit_once(':') {
        Some((event, modifiers)) if is_modifiers(modifiers) => event,
        _ => name,
    };
    match name.split('/').collect::<Vec<_>>()[..] {
        [event, terms, _] if terms.is_empty() || (terms.contains('=') && event != "cpu") => event,
        [_unit, event, _] => event
            .split(',')
            .next()
            .filter(|it| !it.contains('='))
            .unwrap_or(event),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modifiers_do_not_make_another_event() {
        let comparable = |a, b| Metric::perf_event(a).is_comparable_to(&Metric::perf_event(b));
        assert!(comparable("cycles:uppp", "cpu_core/cycles/u"));
        assert!(comparable("cpu-clock/freq=99/", "task-clock:u"));
        assert!(!comparable("cycles", "instructions"));
        assert!(!comparable("sched:sched_switch", "sched:sched_wakeup"));
    }
}

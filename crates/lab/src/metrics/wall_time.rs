//! The time from a run's start to its end. For a server, it is that of the load.

use hotdiff_schema::{Timing, Unit};

use super::Metric;

/// Starting a process varies by about this many nanoseconds, and on some systems the clocks tick
/// no finer.
pub(super) const START_UP_NOISE: f64 = 2e6;

pub(super) const METRIC: Metric = Metric {
    key: Timing::WALL,
    label: "wall time",
    unit: Unit::Nanoseconds,
    read: |usage| Some(usage.wall.as_nanos() as f64),
    noise_floor: |_, _| START_UP_NOISE,
};

//! The time that a run's processes spend on a processor. For a server, it leaves the load's out.

use hotdiff_schema::{Timing, Unit};
use hotdiff_stats::mean;

use super::{Metric, wall_time};
use crate::process::Usage;

/// CPU time is judged as if it were at least this share of the wall time. The share is set by hand.
const LEAST_SHARE_OF_WALL_TIME: f64 = 0.1;

pub(super) const METRIC: Metric = Metric {
    key: Timing::CPU,
    label: "CPU time",
    unit: Unit::Nanoseconds,
    read: |usage| Some(usage.cpu().as_nanos() as f64),
    noise_floor,
};

/// Returns the least growth that matters, in nanoseconds. A program that mostly waits has so
/// little CPU time that even doubling it would not be felt, so the floor follows the wall time.
fn noise_floor(before: &[Usage], threshold: f64) -> f64 {
    let wall_time = mean(before.iter().filter_map(wall_time::METRIC.read));
    (threshold * LEAST_SHARE_OF_WALL_TIME * wall_time).max(wall_time::START_UP_NOISE)
}

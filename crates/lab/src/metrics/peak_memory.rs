//! The most resident memory that a run's processes hold at once. For a server, it leaves the load's
//! out.

use hotdiff_schema::{Timing, Unit};

use super::Metric;

/// Allocators and garbage collectors take memory in steps of up to this many bytes, so less growth
/// than this says nothing about a change.
const LARGEST_STEP: f64 = (4 << 20) as f64;

pub(super) const METRIC: Metric = Metric {
    key: Timing::MEMORY,
    label: "peak memory",
    unit: Unit::Bytes,
    // A run that ends before the first look at it has no reading.
    read: |usage| (usage.peak_memory > 0).then_some(usage.peak_memory as f64),
    noise_floor: |_, _| LARGEST_STEP,
};

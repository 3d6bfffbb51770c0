//! Turns what a recorder saved into the profile of one resource.
//!
//! Recorders name and weigh the same thing differently: memory is page faults to perf, and
//! allocations to the JVM. A view makes each the metric that the report speaks of.

use hotdiff_profile::{Metric, Narrowing, Profile, Weight};
use hotdiff_schema::{Resource, Unit};
use regex::Regex;

/// Sums count as one sample for this many nanoseconds or bytes. That is coarser than any recorder
/// that gives sums, so their certainty is not overstated.
const NANOSECONDS_PER_SAMPLE: f64 = 1e7;
const BYTES_PER_SAMPLE: f64 = (64 << 10) as f64;

/// Where a profiler's recording has one resource.
#[derive(Debug)]
pub(crate) struct View {
    pub resource: Resource,
    /// The metrics of the recording that add up to it.
    pub metrics: &'static [&'static str],
    pub values: Values,
}

/// What the values of a recording are.
#[derive(Debug)]
pub(crate) enum Values {
    /// They are in the resource's unit, and the recording says how many samples they rest on.
    Samples,
    /// They are in the resource's unit, and are sums of an unknown number of events.
    Sums,
    /// They are samples of pages of memory.
    Pages,
}

impl View {
    /// Leaves only its resource in a profile.
    pub fn apply(&self, profile: &mut Profile) {
        let (name, unit, per_sample) = match self.resource {
            Resource::Cpu => ("cpu", Unit::Nanoseconds, NANOSECONDS_PER_SAMPLE),
            Resource::Waiting => ("wall time", Unit::Nanoseconds, NANOSECONDS_PER_SAMPLE),
            Resource::Memory => ("memory", Unit::Bytes, BYTES_PER_SAMPLE),
            Resource::Instructions => ("instructions", Unit::Count, 1.0),
        };
        let parts: Vec<_> = self
            .metrics
            .iter()
            .filter_map(|name| profile.find_metric(name))
            .collect();

        let mut metric = Metric::sampled(name, unit);
        if let (Values::Samples, [only]) = (&self.values, &parts[..]) {
            metric.counting = profile.metric(*only).counting;
        }
        profile.keep_only(metric, &parts, |weight| match self.values {
            Values::Samples => weight,
            Values::Sums => Weight {
                samples: weight.value / per_sample,
                ..weight
            },
            Values::Pages => Weight {
                value: weight.value * page_size() as f64,
                ..weight
            },
        });

        // V8 puts all of an event loop's waiting in this one frame. It is left out, since hotdiff's
        // hook records the same time on the stacks that began the waits.
        let ignore = Regex::new(r"^\(idle\)$").ok();
        Narrowing {
            ignore,
            ..Narrowing::default()
        }
        .apply(profile);
    }
}

/// Returns the size of a page of memory, in bytes.
pub(super) fn page_size() -> u64 {
    let size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE);
    size.ok().flatten().map_or(4096, |bytes| bytes as u64)
}

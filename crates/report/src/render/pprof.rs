//! Exports a call tree as gzipped pprof.

use std::io;

use hotdiff_profile::{Counting, Format, Frame, Metric, MetricId, Profile, Thread, Weight};
use hotdiff_schema::{TreePath, TreeSize};

use crate::printable::printable;
use crate::{Output, Renderer, Stacks};

pub(super) const OUTPUT: Output = Output {
    name: "pprof",
    aliases: &[],
    tree_size: TreeSize::Whole,
    renderer: Renderer::TreeAsBinary(write),
};

/// Rebuilds the tree as a profile, and saves that.
fn write(stacks: Stacks<'_>) -> io::Result<Vec<u8>> {
    let mut profile = Profile::new(Format::PPROF);
    let metrics = add_metrics(stacks, &mut profile);
    let thread = profile.add_thread(Thread::default());

    // A path comes after its parent. The first is the root, which has no stack.
    let mut stack_of_path = vec![None];
    for &TreePath(parent, name, before, after, _) in &stacks.tree.paths[1..] {
        let function = profile.tree.add_text(&printable(&stacks.tree.names[name]));
        let frame = profile.tree.add_frame(Frame {
            function: Some(function),
            ..Frame::default()
        });
        let stack = profile.tree.push(stack_of_path[parent], frame);
        stack_of_path.push(Some(stack));

        // pprof stores whole numbers, and the delta must be the difference of the stored ones.
        let values = [before, after, after.round() - before.round()];
        for (&metric, value) in metrics.iter().zip(values) {
            if value != 0.0 {
                profile.add_sample(metric, thread, stack, Weight::one(value));
            }
        }
    }

    let mut bytes = Vec::new();
    hotdiff_profile::write_pprof(&profile, &mut bytes)?;
    Ok(bytes)
}

/// Adds the sample types `before`, `after` and `delta`, or for one profile its own metric. The
/// last is the default.
fn add_metrics(stacks: Stacks<'_>, profile: &mut Profile) -> Vec<MetricId> {
    let names: &[&str] = if stacks.has_sides {
        &["before", "after", "delta"]
    } else {
        &[stacks.metric]
    };

    let mut metrics = Vec::new();
    for name in names {
        profile.default_metric = profile.add_metric(Metric {
            name: printable(name),
            unit: stacks.unit,
            counting: Counting::Unknown,
        });
        metrics.push(profile.default_metric);
    }
    metrics
}

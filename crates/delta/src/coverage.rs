//! Measures how much of each binary's cost has a function's name, which shows missing symbols.

use hotdiff_profile::names;
use hotdiff_schema::ModuleCoverage;

use crate::Delta;

/// Lists the binaries (modules) in which samples end, the most costly first. Each comes with its
/// share of the whole cost, and the part of its own cost that is in functions with a real name.
///
/// Both sides count together, and by absolute value so that negative costs do not cancel others. A
/// sample in no known binary counts only towards the whole.
pub(crate) fn module_coverage(delta: &Delta) -> Vec<ModuleCoverage> {
    let tree = &delta.tree;
    let mut whole_weight = 0.0;
    let mut weights = vec![0.0; tree.modules().len()];
    let mut named_weights = weights.clone();

    for (stack, own) in delta.leaves() {
        let weight = own.before.abs() + own.after.abs();
        whole_weight += weight;

        let frame = tree.frame(tree.leaf(stack));
        let Some(module) = frame.module else { continue };
        weights[module.index()] += weight;
        if let Some(function) = frame.function
            && !names::is_unresolved(tree.text(function))
        {
            named_weights[module.index()] += weight;
        }
    }

    let mut modules: Vec<_> = tree
        .modules()
        .filter(|(id, _)| weights[id.index()] > 0.0)
        .map(|(id, module)| ModuleCoverage {
            name: module.name().to_owned(),
            share: weights[id.index()] / whole_weight,
            symbolized: named_weights[id.index()] / weights[id.index()],
        })
        .collect();
    modules.sort_by(|one, other| other.share.total_cmp(&one.share));
    modules
}

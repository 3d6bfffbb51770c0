//! Divides the samples into groups whose weights can be compared between two builds.
//!
//! Own costs by function would not do, because a compiler may inline differently in each build. A
//! group is the innermost function of the program in a stack, together with the innermost library
//! function below it, if there is one. So `memcpy` under two callers makes two groups.
//!
//! The *library* is the toolchain's code: the standard library, the C library and the kernel. A
//! function is *below* those that call it.

use hotdiff_schema::Pair;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::joint::Run;
use crate::{Delta, is_toolchain};

/// What a frame contributes to the group of a stack.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    /// The number of the frame's function in [`Delta::by_function`].
    pub function: usize,
    /// Whether the function belongs to the toolchain, and not to the program.
    pub is_library: bool,
}

/// The weight of each group of samples in each run.
pub(crate) struct Groups {
    /// The number of groups.
    pub count: usize,
    /// The weights, by side, then by run, then by group.
    pub weights: Pair<Vec<Vec<f64>>>,
}

/// The two functions that identify a group, each by its number or as [`NO_FUNCTION`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey {
    program: u32,
    library: u32,
}

/// This stands in for an `Option`, which would double the memory that each stack needs.
const NO_FUNCTION: u32 = u32::MAX;

/// Returns the role of each frame, or `None` for a frame that counts as its caller.
///
/// That goes for a frame without a function. It also goes for every frame of a library function
/// that is inlined anywhere, because the compiler may inline it in one build and call it in the
/// other, which would move samples between groups without any change in the work.
pub(crate) fn roles_of_frames(delta: &Delta) -> Vec<Option<Role>> {
    let function_of_frame = &delta.by_function.key_of_frame;

    let mut is_ever_inlined = vec![false; delta.by_function.keys.len()];
    for (id, frame) in delta.tree.frames() {
        if let Some(function) = function_of_frame[id.index()] {
            is_ever_inlined[function] |= frame.inlined;
        }
    }

    delta
        .tree
        .frames()
        .map(|(id, frame)| {
            let function = function_of_frame[id.index()]?;
            let is_library = is_toolchain(&delta.tree, frame);
            let counts_as_caller = is_library && is_ever_inlined[function];
            (!counts_as_caller).then_some(Role {
                function,
                is_library,
            })
        })
        .collect()
}

impl Groups {
    /// Groups the samples of every run, given the role of each frame. A frame without a role
    /// counts as its caller.
    pub fn new(delta: &Delta, roles: &[Option<Role>]) -> Self {
        let key_of_stack = delta.tree.inherit(GroupKey::ROOT, |caller, frame| {
            roles[frame.index()].map_or(caller, |role| caller.after_calling(role))
        });

        let mut numbers = FxHashMap::default();
        for stack in &delta.sampled_stacks {
            let next_number = numbers.len();
            numbers
                .entry(key_of_stack[stack.index()])
                .or_insert(next_number);
        }

        let count = numbers.len();
        let weigh = |run: &Run| {
            let mut weights = vec![0.0; count];
            for (stack, weight) in &run.own_weights {
                // A profile of memory can have negative weights, for what was freed. Each group is
                // later taken as a share of the run's total, so those must not cancel the others.
                weights[numbers[&key_of_stack[stack.index()]]] += weight.abs();
            }
            weights
        };
        Self {
            count,
            weights: delta.runs.map(|runs| runs.par_iter().map(weigh).collect()),
        }
    }
}

impl GroupKey {
    /// This is the key above all stacks, where no function has been called yet.
    const ROOT: Self = Self {
        program: NO_FUNCTION,
        library: NO_FUNCTION,
    };

    /// Returns the key of a stack that has one more frame. A function of the program starts a
    /// group of its own, and a library function stays with the program's function that called it.
    fn after_calling(self, callee: Role) -> Self {
        let function = callee.function as u32;
        if callee.is_library {
            Self {
                program: self.program,
                library: function,
            }
        } else {
            Self {
                program: function,
                library: NO_FUNCTION,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::delta;

    #[test]
    fn library_code_is_grouped_by_its_caller_and_program_code_is_not() {
        let stacks = "a;std::sort 1 / b;std::sort 2 / a;helper 4 / b;helper 8";
        let delta = delta(stacks, stacks);

        let groups = Groups::new(&delta, &roles_of_frames(&delta));
        assert_eq!(groups.weights.after, [[1.0, 2.0, 12.0]]);
    }
}

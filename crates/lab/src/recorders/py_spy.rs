//! py-spy, which reads a Python interpreter's stacks from outside.

use super::{Kind, Profiler};

pub(super) const PROFILER: Profiler = Profiler {
    name: "py-spy",
    kind: Kind::Runtime {
        interpreter: "python",
        template: "py-spy record -f speedscope -o {output} -- {command}",
    },
};

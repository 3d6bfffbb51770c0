//! V8's own profiler, which Node.js switches on with a flag. Node.js joins the folder and the name
//! that it is given, so the folder is `/` and the name is the whole path.

use super::{Kind, Profiler};

pub(super) const PROFILER: Profiler = Profiler {
    name: "node",
    kind: Kind::Runtime {
        interpreter: "node",
        template: r#""$0" --cpu-prof --cpu-prof-dir=/ --cpu-prof-name={output} {arguments}"#,
    },
};

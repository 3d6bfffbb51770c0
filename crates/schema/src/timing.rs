//! The runs that were timed without a recorder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Doubt, Measurement, Pair, Verdict};

/// Both clocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    /// What the two clocks and the doubts amount to.
    pub verdict: Verdict,
    /// What suggests that the sides ran the same code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// From start to end. For a server, that of the load.
    pub wall: Timed,
    /// Of the command and all that it started. For a server, that of the server.
    pub cpu: Timed,
}

impl Timing {
    /// Whether what grew is time off the processor. On a busy machine, work takes some of that too.
    pub fn is_waiting(&self) -> bool {
        self.wall.verdict == Some(Verdict::Regression)
            && self.cpu.means().growth() < 0.25 * self.wall.means().growth()
    }

    /// The clock that shows the regression best, and its name.
    pub fn telling(&self) -> (&'static str, &Timed) {
        if self.is_waiting() {
            ("wall time", &self.wall)
        } else {
            ("CPU time", &self.cpu)
        }
    }
}

/// One clock's readings of two builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timed {
    /// Nanoseconds, by round.
    pub runs: Pair<Vec<f64>>,
    /// 0.4 is 40% more.
    pub change: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// `None` while more rounds could still change it.
    pub verdict: Option<Verdict>,
}

impl Timed {
    /// What this clock shows, for [`Verdict::decide`].
    pub fn measurement(&self) -> Measurement {
        match self.verdict {
            Some(Verdict::Regression) => Measurement::Worse,
            Some(Verdict::Pass) => Measurement::Bounded,
            Some(Verdict::Inconclusive) | None => Measurement::Unclear,
        }
    }

    /// Each side's mean.
    pub fn means(&self) -> Pair<f64> {
        self.runs
            .map(|runs| runs.iter().sum::<f64>() / runs.len().max(1) as f64)
    }
}

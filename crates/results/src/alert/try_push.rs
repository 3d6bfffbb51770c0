//! Writes the commands that measure an alert again on Mozilla's try server.

use hotdiff_schema::Alert;

/// In Firefox's practice ten runs a side confirm an alert, a change under 3% needs more, and five
/// give a direction.
const USUAL_RUNS: u32 = 10;
const RUNS_FOR_SMALL_CHANGE: u32 = 15;
const SMALL_CHANGE: f64 = 0.03;
const QUICK_RUNS: u32 = 5;

/// The `mach try perf` commands for an alert. There are none if it reports no regression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TryPushes {
    /// The command that runs all the alerted tests again. It needs the alert's number.
    pub confirm: Option<String>,
    /// How many runs a side that makes.
    pub runs: u32,
    /// The command that runs only the suite of the largest regression, for trying a fix.
    pub iterate: Option<String>,
}

impl TryPushes {
    /// Writes the commands for an alert, quoted for a POSIX shell.
    pub fn of(alert: &Alert) -> Self {
        let runs = runs_to_confirm(alert);
        let largest = alert.regressions().first().copied();
        let id = alert.id.filter(|_| largest.is_some());

        Self {
            confirm: id.map(|id| format!("./mach try perf --alert {id} --rebuild {runs}")),
            runs,
            iterate: largest.and_then(|test| quick_command(&test.suite)),
        }
    }
}

/// Returns how many runs a side it takes to confirm the alert's largest regression.
pub(super) fn runs_to_confirm(alert: &Alert) -> u32 {
    match alert.regressions().first() {
        Some(largest) if largest.change.abs() < SMALL_CHANGE => RUNS_FOR_SMALL_CHANGE,
        _ => USUAL_RUNS,
    }
}

/// Writes the command that runs one suite a few times. Returns `None` if the suite's name has a
/// NUL, which no shell can pass on.
fn quick_command(suite: &str) -> Option<String> {
    // With a dash in front, the name would be taken for a flag.
    let suite = shlex::try_quote(suite.trim_start_matches('-')).ok()?;
    Some(format!(
        "./mach try perf --tests {suite} --non-pgo --rebuild {QUICK_RUNS}"
    ))
}

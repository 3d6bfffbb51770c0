//! hotdiff's pipeline as a library: files in, a report out. Nothing here prints.
//!
//! Profiles are loaded as [`Run`]s, and compared into [`Findings`]. Together with a diff and a
//! [`Ranker`], those make an [`Analysis`], which stays in memory and can be ranked again when
//! reverts bring new evidence. A report is built from it in one step, and is never changed after.
//!
//! ```no_run
//! use hotdiff_engine::{CompareSettings, compare};
//! use hotdiff_schema::Pair;
//!
//! let runs = Pair { before: vec!["before.data".into()], after: vec!["after.data".into()] };
//! let (report, _) = compare(&CompareSettings::new(runs))?;
//! assert_eq!(report.schema, 1);
//! # Ok::<(), hotdiff_engine::Error>(())
//! ```

mod analysis;
mod baselines;
mod confidence;
mod coverage;
mod diff;
mod error;
mod findings;
mod gather;
mod history;
mod inquiry;
mod load;
mod pipeline;
mod provenance;
mod quality;
mod review;
mod settings;
mod shell_commands;
mod since_commit;
mod suspects;
#[cfg(test)]
mod testing;
mod verdict;

pub use analysis::{Analysis, GuiltySet, InCommit, Proof};
pub use baselines::{Baselines, NewBaseline, project_root};
pub use coverage::{Counts, FileCounts, FunctionCount};
pub use error::Error;
pub use findings::Findings;
pub use gather::is_recording;
pub use history::version;
pub use inquiry::Inquiry;
pub use load::{Run, paths_of};
pub use pipeline::{compare, revert_patch, symbolize, top, triage};
pub use review::{alert, list, review};
pub use settings::{
    CompareSettings, Diff, DiffSource, RankSettings, ReadSettings, ReviewSettings, Steps,
    USUAL_THRESHOLD,
};
pub use suspects::{Ranker, location_of};

//! Puts findings into words. Every sentence that a report stores is made here.

pub mod alert;
mod calls;
mod doubts;
mod explanation;
mod flaws;
mod noise;
pub mod progress;
mod results_warnings;
mod reverts;
pub mod review;
mod summary;
mod warnings;

pub use self::calls::{NEVER_RAN, call_growth, what_ran};
pub use self::doubts::{cause_of, explain_doubts};
pub use self::explanation::explanation;
pub use self::noise::noise_note;
pub use self::results_warnings::results_warning;
pub use self::reverts::{
    COULD_BE_LAYOUT, OLD_WAIT, ONLY_IN_COMMIT, SEARCHED_IN_COMMIT, conclusion, narrowed_set,
    outcome, recovery,
};
pub use self::summary::*;
pub use self::warnings::warnings;

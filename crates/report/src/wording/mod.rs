//! Puts findings into words. Every sentence that a report stores is made here.

pub mod alert;
mod doubts;
mod explanation;
mod results_warnings;
pub mod review;
mod summary;
mod warnings;

pub use self::doubts::{cause_of, explain_doubts};
pub use self::explanation::explanation;
pub use self::results_warnings::results_warning;
pub use self::summary::*;
pub use self::warnings::warning;

//! Puts findings into words. Every sentence that a report stores is made here.

mod explanation;
mod warnings;

pub use self::explanation::explanation;
pub use self::warnings::warning;

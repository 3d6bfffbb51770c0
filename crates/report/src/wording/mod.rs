//! Puts findings into words. Every sentence that a report stores is made here.

mod warnings;

pub use self::warnings::warning;

//! Finds the file, the line and the function of the source that each frame of a profile is in.
//!
//! A frame with a path is placed by that path (`files`) and its line. One without is placed by its
//! function's name (`function_names`). `places` does both for every frame, and `code` holds the
//! parsed source that they look in.

mod code;
mod dependencies;
mod files;
mod function_names;
mod paths;
mod places;

pub use code::Sources;
pub(crate) use code::{Code, SourceLine, Subject};
pub(crate) use dependencies::changed_dependency_by_frame;
pub(crate) use places::{Place, Places};

//! Notes the environment variables that a recorded program names, since they are input too.

use std::collections::BTreeMap;
use std::path::Path;

/// A larger file is data, or is not worth reading for this.
const LARGEST_PROGRAM: u64 = 256 << 20;
/// A shorter name occurs in any program by chance.
const SHORTEST_NAME: usize = 4;

/// Each variable whose name is in a file of the command, with one byte that its value decides. That
/// tells two values apart and gives neither away. Only files below the current folder count, because
/// an interpreter names many variables that have nothing to do with the workload.
pub(crate) fn named_by(command: &[String]) -> BTreeMap<String, u8> {
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let is_own = |path: &&String| {
        let is_small = |it: std::fs::Metadata| it.is_file() && it.len() <= LARGEST_PROGRAM;
        Path::new(path)
            .canonicalize()
            .is_ok_and(|it| it.starts_with(&here))
            && std::fs::metadata(path).is_ok_and(is_small)
    };
    let programs: Vec<_> = command
        .iter()
        .filter(is_own)
        .flat_map(std::fs::read)
        .collect();

    let is_named = |name: &str| {
        let pattern = regex::bytes::Regex::new(&regex::escape(name));
        pattern.is_ok_and(|name| programs.iter().any(|bytes| name.is_match(bytes)))
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));

    // A path can differ only because the two builds lie in different folders.
    variables
        .filter(|(name, value)| {
            name.len() >= SHORTEST_NAME && !value.contains('/') && is_named(name)
        })
        .map(|(name, value)| (name, fingerprint(&value)))
        .collect()
}

fn fingerprint(value: &str) -> u8 {
    value
        .bytes()
        .fold(0, |sum: u8, byte| sum.wrapping_mul(31).wrapping_add(byte))
}

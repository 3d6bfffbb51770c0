//! Notes the environment variables that a recorded program names, since they are input too.

use std::collections::BTreeMap;
use std::path::Path;

/// A larger file is data, or is not worth reading for this.
const LARGEST_PROGRAM: u64 = 256 << 20;
/// A shorter name occurs in any program by chance.
const SHORTEST_NAME: usize = 4;

/// Returns a fingerprint of each environment variable whose name occurs in a file of the command.
/// Two recordings whose fingerprints differ were probably given different work.
pub(super) fn named_by(command: &[String]) -> BTreeMap<String, u8> {
    let programs: Vec<_> = command
        .iter()
        .filter_map(|word| own_file(Path::new(word)))
        .collect();

    let mut fingerprints = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        // A profile stores its names as text, so a variable that is not in UTF-8 is skipped.
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
            continue;
        };
        // A path can differ only because the two builds lie in different folders.
        if name.len() < SHORTEST_NAME || value.contains('/') {
            continue;
        }
        if programs
            .iter()
            .any(|bytes| memchr::memmem::find(bytes, name.as_bytes()).is_some())
        {
            fingerprints.insert(name.to_owned(), fingerprint(value));
        }
    }
    fingerprints
}

/// Reads a regular file if it lies below the current folder and is no larger than a program would
/// be. An interpreter elsewhere names many variables that have nothing to do with the workload.
fn own_file(path: &Path) -> Option<Vec<u8>> {
    let is_own = path
        .canonicalize()
        .ok()?
        .starts_with(Path::new(".").canonicalize().ok()?);
    let metadata = path.metadata().ok()?;
    if !is_own || !metadata.is_file() || metadata.len() > LARGEST_PROGRAM {
        return None;
    }
    std::fs::read(path).ok()
}

/// Hashes a value to one byte. That nearly always tells two values apart, and cannot give a secret
/// away. Stored profiles hold these, so the formula must stay.
fn fingerprint(value: &str) -> u8 {
    value
        .bytes()
        .fold(0, |sum: u8, byte| sum.wrapping_mul(31).wrapping_add(byte))
}

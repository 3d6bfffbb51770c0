//! Reads source files as text.

use std::path::Path;

/// Larger files are data, and are passed over like binary ones.
const LARGEST_FILE: usize = 64 << 20;
/// git calls a file binary if it has a zero among this many first bytes.
const BYTES_CHECKED_FOR_ZERO: usize = 8000;

/// Returns the text of a file below `root`. Neither `..` nor a link leads out of that folder, or
/// into `.git`, because the path may come from a stranger's patch.
pub fn read_inside(root: &Path, path: &str) -> Option<String> {
    let root = root.canonicalize().ok()?;
    let path = root.join(path).canonicalize().ok()?;
    let mut folders = path.strip_prefix(&root).ok()?.iter();
    if folders.any(|folder| folder.eq_ignore_ascii_case(".git")) {
        return None;
    }

    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > LARGEST_FILE as u64 {
        return None;
    }
    as_text(&std::fs::read(path).ok()?)
}

/// Decodes a file's bytes. A binary file gives `None`.
pub(crate) fn as_text(bytes: &[u8]) -> Option<String> {
    if bytes.len() > LARGEST_FILE {
        return None;
    }

    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let is_binary = text
        .bytes()
        .take(BYTES_CHECKED_FOR_ZERO)
        .any(|byte| byte == 0);
    (!is_binary).then(|| text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_text_although_it_has_zeros() {
        assert_eq!(as_text(b"\xff\xfea\0\n\0").as_deref(), Some("a\n"));
        assert_eq!(as_text(b"\x7fELF\0\0"), None);
    }
}

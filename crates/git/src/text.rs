//! Reads files as text, and describes those that are not.

use std::path::Path;

use sha2::{Digest, Sha256};

/// Larger files are data, and are treated like binary ones.
const LARGEST_FILE: usize = 64 << 20;
/// git calls a file binary if it has a zero among this many first bytes.
const BYTES_CHECKED_FOR_ZERO: usize = 8000;

/// What a path holds.
#[derive(Debug, PartialEq)]
pub(crate) enum Content {
    /// It is a text file, with this text.
    Text(String),
    /// It is something else, which this phrase describes closely enough to tell two apart.
    Other(String),
}

/// Returns the text of a file below `root`. Neither `..` nor a link leads out of that folder, or
/// into `.git`, because the path may come from a stranger's patch.
pub fn read_inside(root: &Path, path: &str) -> Option<String> {
    Content::of(&bytes_inside(root, path)?).into_text()
}

impl Content {
    /// Decodes a file's bytes, or describes them if they are not text.
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.len() <= LARGEST_FILE {
            let (text, ..) = encoding_rs::UTF_8.decode(bytes);
            if !text
                .bytes()
                .take(BYTES_CHECKED_FOR_ZERO)
                .any(|byte| byte == 0)
            {
                return Self::Text(text.into_owned());
            }
        }
        Self::Other(summary(bytes))
    }

    /// Describes a symbolic link.
    pub fn link(target: &str) -> Self {
        Self::Other(format!("link to {}", target.escape_debug()))
    }

    /// Reads a path of a work tree. A link counts as itself, and not as the file that it leads to.
    pub fn on_disk(root: &Path, path: &str) -> Option<Self> {
        match root.join(path).read_link() {
            Ok(target) => Some(Self::link(&target.to_string_lossy())),
            Err(_) => Some(Self::of(&bytes_inside(root, path)?)),
        }
    }

    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text),
            Self::Other(_) => None,
        }
    }

    /// Returns one line that stands for it in a diff, or none for an empty file.
    pub fn described(self) -> String {
        match self {
            Self::Text(text) if text.is_empty() => text,
            Self::Text(text) => summary(text.as_bytes()) + "\n",
            Self::Other(phrase) => phrase + "\n",
        }
    }
}

/// Reads a file of at most [`LARGEST_FILE`] bytes that really lies below `root`.
fn bytes_inside(root: &Path, path: &str) -> Option<Vec<u8>> {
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
    std::fs::read(path).ok()
}

/// Describes some bytes by their number and the start of their hash.
fn summary(bytes: &[u8]) -> String {
    format!(
        "{} bytes, SHA-256 {:.12}",
        bytes.len(),
        hex::encode(Sha256::digest(bytes))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_text_although_it_has_zeros() {
        assert_eq!(
            Content::of(b"\xff\xfea\0\n\0"),
            Content::Text("a\n".to_owned())
        );
        assert_eq!(Content::of(b"\x7fELF\0\0").into_text(), None);
    }
}

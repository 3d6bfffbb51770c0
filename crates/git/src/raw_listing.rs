//! Parses what `git diff-tree` and `git diff-index` print with `--raw -z`.

/// git gives a submodule this mode.
pub(crate) const SUBMODULE_MODE: &str = "160000";
/// git gives a symbolic link this mode.
pub(crate) const LINK_MODE: &str = "120000";
/// A file has this mode on the side that lacks it.
pub(crate) const ABSENT_MODE: &str = "000000";

/// One file that differs between two sides.
#[derive(Debug, PartialEq)]
pub(crate) struct Entry<'a> {
    pub old: Version<'a>,
    pub new: Version<'a>,
}

/// One side's version of a file.
#[derive(Debug, PartialEq)]
pub(crate) struct Version<'a> {
    pub mode: &'a str,
    pub blob: &'a str,
    pub path: &'a str,
}

impl Version<'_> {
    /// Tells whether it is an ordinary file, executable or not.
    pub fn is_regular(&self) -> bool {
        self.mode.starts_with("100")
    }

    /// Tells whether git names a blob for it. A changed file of the work tree has only zeros.
    pub fn has_blob(&self) -> bool {
        self.mode != SUBMODULE_MODE && self.blob.bytes().any(|digit| digit != b'0')
    }
}

/// Each entry is `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS`, and then one path, or two for a
/// file that was renamed or copied.
pub(crate) fn parse(listing: &str) -> Vec<Entry<'_>> {
    let mut fields = listing.split('\0');
    std::iter::from_fn(|| next_entry(&mut fields)).collect()
}

fn next_entry<'a>(fields: &mut impl Iterator<Item = &'a str>) -> Option<Entry<'a>> {
    let header: Vec<_> = fields.next()?.strip_prefix(':')?.split(' ').collect();
    let [old_mode, new_mode, old_blob, new_blob, status] = header[..] else {
        return None;
    };

    let old_path = fields.next()?;
    let new_path = if status.starts_with(['R', 'C']) {
        fields.next()?
    } else {
        old_path
    };
    Some(Entry {
        old: Version {
            mode: old_mode,
            blob: old_blob,
            path: old_path,
        },
        new: Version {
            mode: new_mode,
            blob: new_blob,
            path: new_path,
        },
    })
}

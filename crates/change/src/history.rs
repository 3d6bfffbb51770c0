//! Finds the commit of a range that made an edit.

use crate::{Line, Repository, Revision};

/// A commit's hash, its author's name, and the first line of its message.
pub type CommitSummary = [String; 3];

impl Repository {
    /// Its nearest tag and the way from there, or its short hash.
    pub fn version(&self, revision: &Revision) -> Option<String> {
        let said = self
            .git(&["describe", "--tags", "--always", revision.hash()], b"")
            .ok()?;
        Some(String::from_utf8_lossy(&said).trim().to_owned())
    }

    /// Whether `other` has every commit of `one`, and more.
    pub fn is_behind(&self, one: &Revision, other: &Revision) -> bool {
        let adds = |from: &Revision, to: &Revision| {
            self.last_commit(&[&format!("{}..{}", from.hash(), to.hash())])
                .is_some()
        };
        !adds(other, one) && adds(one, other)
    }

    /// Looks a commit up.
    pub fn describe(&self, commit: &str) -> Option<CommitSummary> {
        self.last_commit(&["--end-of-options", commit])
    }

    /// The commit after `base`, up to `head`, that wrote the first of the `added` lines, or else
    /// removed the longest of the `removed` ones. Without a `head`, lines may not be committed yet.
    pub fn commit_of(
        &self,
        base: &Revision,
        head: Option<&Revision>,
        path: &str,
        removed: &[Line],
        added: &[Line],
    ) -> Option<CommitSummary> {
        let range = format!("{}..{}", base.hash(), head.map_or("HEAD", Revision::hash));
        // Blaming a file of the work tree would run the repository's filters.
        if let Some(line) = added
            .iter()
            .find(|line| line.has_code())
            .filter(|_| head.is_some())
        {
            let lines = format!("-L{0},{0}", line.number);
            let said = self
                .git(
                    &[
                        "blame",
                        "--no-textconv",
                        "--ignore-revs-file=",
                        "-ls",
                        &lines,
                        &range,
                        "--",
                        path,
                    ],
                    b"",
                )
                .ok()?;
            let said = String::from_utf8_lossy(&said);
            return self.describe(
                said.split(' ')
                    .next()
                    .filter(|hash| !hash.starts_with('^'))?,
            );
        }
        let lines = if added.iter().any(Line::has_code) {
            added
        } else {
            removed
        };
        let text = lines
            .iter()
            .map(|line| line.text.trim())
            .max_by_key(|text| text.len())?;
        self.last_commit(&[
            "--no-textconv",
            "--no-ext-diff",
            &format!("-S{text}"),
            &range,
            "--",
            &format!(":(literal){path}"),
        ])
    }

    fn last_commit(&self, selection: &[&str]) -> Option<CommitSummary> {
        let log = [
            "log",
            "-1",
            "--no-patch",
            "--no-show-signature",
            "--format=%H%x00%an%x00%s",
        ];
        let said = self.git(&[&log, selection].concat(), b"").ok()?;
        let fields: Vec<_> = String::from_utf8_lossy(&said)
            .trim_end()
            .split('\0')
            .map(str::to_owned)
            .collect();
        fields.try_into().ok()
    }
}

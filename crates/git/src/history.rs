//! Answers questions about commits: their order, their names, and which one made an edit.

use hotdiff_schema::Commit;

use crate::{GitError, Repository, Revision};

/// A recording names its commit with this suffix if the work tree had uncommitted changes.
pub const UNCOMMITTED_SUFFIX: &str = "+changes";

/// The commits after `base`, up to `head`.
#[derive(Clone, Debug)]
pub struct Range {
    /// The before side.
    pub base: Revision,
    /// The after side, or `None` for the work tree.
    pub head: Option<Revision>,
}

impl Range {
    /// Spells it as git's `BASE..HEAD`.
    fn spelled(&self) -> String {
        format!(
            "{}..{}",
            self.base.hash(),
            self.head.as_ref().map_or("HEAD", Revision::hash)
        )
    }
}

impl Repository {
    /// Names a revision by its nearest tag and the way from there, or else by its short hash.
    pub fn version_name(&self, revision: &Revision) -> Option<String> {
        self.git
            .run(&["describe", "--tags", "--always", revision.hash()])
            .ok()
    }

    /// Returns the hash of the commit that is checked out, with [`UNCOMMITTED_SUFFIX`] if a tracked
    /// file differs from it.
    pub fn checked_out(&self) -> Option<String> {
        let hash = self.git.run(&["rev-parse", "HEAD"]).ok()?;
        let status = self
            .git
            .run(&["status", "--porcelain", "--untracked-files=no"]);
        let is_changed = status.is_ok_and(|listing| !listing.is_empty());
        Some(if is_changed {
            hash + UNCOMMITTED_SUFFIX
        } else {
            hash
        })
    }

    /// Tells whether `descendant` has every commit of `ancestor`.
    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> bool {
        self.git
            .run(&["merge-base", "--is-ancestor", ancestor, descendant])
            .is_ok()
    }

    /// Lists the commits that lead from `base` to `head` by first parents, oldest first. The list
    /// leaves `base` out.
    pub fn first_parents(&self, base: &str, head: &str) -> Result<Vec<String>, GitError> {
        let range = format!("{base}..{head}");
        let listing = self
            .git
            .run(&["rev-list", "--first-parent", "--reverse", &range])?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Lists the commit at which a merged branch forked, and then the branch's own, oldest first.
    /// The list is empty if `merge` is no merge, or if the history is too shallow to tell.
    pub fn merged_branch(&self, merge: &str) -> Vec<String> {
        let own = self
            .first_parents(&format!("{merge}^1"), &format!("{merge}^2"))
            .unwrap_or_default();
        let fork = own
            .first()
            .and_then(|first| self.resolve_commit(&format!("{first}^")).ok());
        fork.map_or_else(Vec::new, |fork| {
            [vec![fork.hash().to_owned()], own].concat()
        })
    }

    /// Looks up a commit's author and subject.
    pub fn commit(&self, hash: &str) -> Option<Commit> {
        self.latest_commit(&["--end-of-options", hash])
    }

    /// Finds the commit of a range that wrote a line of its head's version of a file.
    pub fn blame(&self, range: &Range, path: &str, line: u32) -> Option<Commit> {
        let lines = format!("-L{line},{line}");
        let blame = ["blame", "--no-textconv", "--ignore-revs-file=", "-ls"];
        let selection = [lines.as_str(), &range.spelled(), "--", path];
        let answer = self.git.run(&[blame, selection].concat()).ok()?;

        // git marks a line that is older than the range with `^`.
        self.commit(
            answer
                .split(' ')
                .next()
                .filter(|hash| !hash.starts_with('^'))?,
        )
    }

    /// Finds the latest commit of a range that added this text to a file, or removed it.
    pub fn pickaxe(&self, range: &Range, path: &str, text: &str) -> Option<Commit> {
        self.latest_commit(&[
            "--no-textconv",
            "--no-ext-diff",
            &format!("-S{text}"),
            &range.spelled(),
            "--",
            &format!(":(literal){path}"),
        ])
    }

    /// Returns the first commit that `git log` lists for these arguments.
    fn latest_commit(&self, selection: &[&str]) -> Option<Commit> {
        let log = [
            "log",
            "-1",
            "--no-patch",
            "--no-show-signature",
            "--format=%H%x00%an%x00%s",
        ];
        let answer = self.git.run(&[&log, selection].concat()).ok()?;

        let mut fields = answer.trim_end().split('\0').map(str::to_owned);
        Some(Commit {
            hash: fields.next()?,
            author: fields.next()?,
            subject: fields.next()?,
        })
    }
}

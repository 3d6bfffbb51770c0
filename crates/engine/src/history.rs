//! Ties a diff and its changes to the repository's history.

use hotdiff_change::{Change, ChangeKind, Line, Part};
use hotdiff_git::{Repository, UNCOMMITTED_SUFFIX};
use hotdiff_rank::location;
use hotdiff_schema::{Commit, Location, Origin, Pair, Side, Warning};

use crate::diff::OpenDiff;
use crate::{Diff, DiffSource};

/// Names the after side of a diff by its nearest tag, or else by its commit.
pub fn version(diff: &Diff) -> Option<String> {
    let head = match &diff.source {
        DiffSource::Revisions {
            head: Some(head), ..
        } => head,
        _ => "HEAD",
    };
    let repository = Repository::open(&diff.folder).ok()?;
    repository.version_name(&repository.resolve(head).ok()?)
}

impl OpenDiff {
    /// Returns the user's repository and the revisions, if the diff is from git.
    pub fn origin(&self) -> Option<Origin> {
        let Diff {
            folder,
            source: DiffSource::Revisions { base, head },
        } = &self.for_user
        else {
            return None;
        };
        let repo = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        Some(Origin {
            repo,
            base: base.clone(),
            head: head.clone(),
        })
    }

    /// Finds the commit that made the part of a change which is at this place.
    pub fn commit_of(&self, id: &str, place: &Location) -> Option<Commit> {
        let mut parts = self.change(id).ok()?.all_parts();
        self.commit_of_part(parts.find(|part| location(&self.changes, part).overlaps(place))?)
    }

    /// Finds the commit that made all of these changes, if there is one. Changes that do not alter
    /// how the program runs may come from anywhere.
    pub fn commit_of_all(&self, changes: &[&Change]) -> Option<Commit> {
        let relevant = changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Inert);
        let mut commits = relevant.map(|change| self.commit_of_part(&change.parts[0]));

        let first = commits.next()??;
        commits
            .all(|commit| commit.as_ref() == Some(&first))
            .then_some(first)
    }

    /// Tells whether the after side is older than the before side, as when they were swapped.
    pub fn is_backwards(&self) -> bool {
        let Some((repository, range)) = &self.sources.git else {
            return false;
        };
        let Some(head) = &range.head else {
            return false;
        };
        let (base, head) = (range.base.hash(), head.hash());
        repository.is_ancestor(head, base) && !repository.is_ancestor(base, head)
    }

    /// Warns of each side whose profiles say that they were `recorded` at another commit.
    pub fn other_revisions(&self, recorded: &Pair<Option<String>>) -> Vec<Warning> {
        let Some((repository, range)) = &self.sources.git else {
            return Vec::new();
        };
        let revisions = Pair {
            before: Some(&range.base),
            after: range.head.as_ref(),
        };

        let warnings = Side::BOTH.into_iter().filter_map(|side| {
            // Uncommitted changes may since have become the commit that the diff has.
            let recorded = recorded[side]
                .clone()
                .filter(|name| !name.ends_with(UNCOMMITTED_SUFFIX))?;
            let given = repository
                .resolve_commit(revisions[side]?.hash())
                .ok()?
                .hash()
                .to_owned();
            (given != recorded).then_some(Warning::OtherRevision {
                side,
                recorded,
                given,
            })
        });
        warnings.collect()
    }

    /// Finds the commit that wrote a part's first line of code. Where no line can be blamed, it
    /// searches the history for the part's longest line.
    fn commit_of_part(&self, part: &Part) -> Option<Commit> {
        let (repository, range) = self.sources.git.as_ref()?;
        let path = &self.changes.files[part.new.file].new.path;
        let added = self.changes.added(part);
        let first_code = added.iter().find(|line| line.has_code());

        let commit = match first_code {
            Some(line) if range.head.is_some() => repository.blame(range, path, line.number),
            // Blaming a file of the work tree would run the repository's filters.
            Some(_) => repository.pickaxe(range, path, longest(added)?),
            None => repository.pickaxe(range, path, longest(self.changes.removed(part))?),
        }?;
        (Some(commit.hash.as_str()) != self.snapshot()).then_some(commit)
    }

    /// Returns the hash of the after side, if that is hotdiff's own commit of uncommitted changes.
    fn snapshot(&self) -> Option<&str> {
        let DiffSource::Revisions { head: None, .. } = self.for_user.source else {
            return None;
        };
        Some(self.sources.git.as_ref()?.1.head.as_ref()?.hash())
    }
}

/// Returns the text of the longest of some lines, which is the least likely to occur elsewhere.
fn longest(lines: &[Line]) -> Option<&str> {
    lines
        .iter()
        .map(|line| line.text.trim())
        .max_by_key(|text| text.len())
}

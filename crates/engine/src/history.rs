//! Ties a report to the repository's history.

use hotdiff_change::{ChangeSet, Repository};
use hotdiff_schema::{Commit, Origin, Pair, Report, Side};
use rayon::prelude::*;

use crate::diff::SourceTree;
use crate::{Diff, DiffSource};

/// Each takes a run of git.
const MOST_ATTRIBUTED: usize = 12;

/// What to call the after side of a diff: its nearest tag, or its commit.
pub fn version(diff: &Diff) -> Option<String> {
    let head = if let DiffSource::Revisions {
        head: Some(head), ..
    } = &diff.source
    {
        head
    } else {
        "HEAD"
    };
    let repository = Repository::open(&diff.folder).ok()?;
    repository.version(&repository.resolve(head).ok()?)
}

/// Records the diff's revisions, and the commit of each suspect.
pub(crate) fn attribute(report: &mut Report, changes: &ChangeSet, tree: &SourceTree) {
    let (Some(triage), Some((repository, base, head))) = (&mut report.triage, &tree.git) else {
        return;
    };
    triage.origin = Some(Origin {
        repo: tree
            .root
            .canonicalize()
            .unwrap_or_else(|_| tree.root.clone()),
        base: base.hash().to_owned(),
        head: head.as_ref().map(|head| head.hash().to_owned()),
    });
    triage
        .suspects
        .par_iter_mut()
        .take(MOST_ATTRIBUTED)
        .for_each(|suspect| {
            let mut parts = changes
                .changes
                .iter()
                .filter(|change| change.id == suspect.id)
                .flat_map(|change| &change.parts);
            let telling = parts.find(|part| part.new.bounds() == suspect.place.lines);
            let found = telling.and_then(|part| {
                repository.commit_of(
                    base,
                    head.as_ref(),
                    &suspect.place.file,
                    changes.removed(part),
                    changes.added(part),
                )
            });
            suspect.commit = found.map(|[hash, author, subject]| Commit {
                hash,
                author,
                subject,
            });
        });
}

/// Warns of a range whose head is older than its base.
pub(crate) fn backwards(tree: &SourceTree) -> Option<String> {
    let (repository, base, head) = tree.git.as_ref()?;
    repository.is_behind(head.as_ref()?, base).then(|| {
        "--head is an ancestor of --base, so the diff undoes commits; swap them unless the older commit is the slow one".to_owned()
    })
}

/// Warns of profiles that name another commit than the diff does.
pub(crate) fn other_revisions(recorded: &Pair<Option<String>>, tree: &SourceTree) -> Vec<String> {
    let Some((repository, base, head)) = &tree.git else {
        return Vec::new();
    };
    let given = Pair {
        before: Some(base),
        after: head.as_ref(),
    };
    let differs = |side: Side| {
        let recorded = recorded[side]
            .as_deref()
            .filter(|recorded| !recorded.ends_with("+changes"))?;
        let commit = repository
            .resolve(&format!("{}^{{commit}}", given[side]?.hash()))
            .ok()?;
        (commit.hash() != recorded).then(|| {
            format!("the {} profile was recorded at commit {recorded:.12}, and the diff has {:.12} there; check the revisions", side.name(), commit.hash())
        })
    };
    Side::BOTH.into_iter().filter_map(differs).collect()
}

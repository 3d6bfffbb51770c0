//! Analyses a program whose two functions both changed, and of which only `hot` got slower.

use hotdiff_rank::{Prompt, Reply, Scorer, ScorerError};
use hotdiff_schema::Verified;

use super::*;
use crate::RankSettings;
use crate::testing::{findings, timing};

const SOURCE: &str = "def hot(a):\n    work(a * 9)\n\ndef cold(a):\n    rest(a + 1)\n";
const PATCH: &str = "--- a/app.py\n+++ b/app.py\n@@ -1,5 +1,5 @@\n def hot(a):\n-    work(a)\n\
    +    work(a * 9)\n \n def cold(a):\n-    rest(a)\n+    rest(a + 1)\n";

struct NoModel;

impl Scorer for NoModel {
    fn template(&self) -> &str {
        "{new}"
    }

    fn read(&self, _: &[Prompt]) -> Result<Reply, ScorerError> {
        Ok(Reply::Declined)
    }
}

/// Calls `test` with the analysis, and with the ids of the changes in `hot` and in `cold`. The
/// files are deleted before that, so the analysis cannot be reading them again.
fn with_analysis(test: impl Fn(&Analysis<'_>, [String; 2])) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.py"), SOURCE).unwrap();
    std::fs::write(folder.path().join("patch"), PATCH).unwrap();
    let diff = Diff {
        folder: folder.path().into(),
        source: DiffSource::Patch(folder.path().join("patch")),
    };

    let parameters = serde_json::from_str(include_str!("../../../../models/ranker.json")).unwrap();
    let ranker = Ranker {
        settings: &RankSettings::new(parameters),
        scorer: &NoModel,
    };
    let findings = findings(
        "hot (app.py:2) 500\ncold (app.py:5) 500",
        "hot (app.py:2) 4000\ncold (app.py:5) 500",
    );
    let analysis = Analysis::new(findings, None, &diff, ranker).unwrap();
    drop(folder);

    test(
        &analysis,
        [0, 1].map(|position| analysis.changes().changes[position].id.clone()),
    );
}

fn lead(report: &Report) -> Option<&str> {
    report.triage.as_ref()?.lead()?.function.as_deref()
}

#[test]
fn reverts_outrank_the_profiles() {
    with_analysis(|analysis, [hot, cold]| {
        assert_eq!(lead(&analysis.report()), Some("hot"));

        let trials = vec![
            (hot, Verified::measured(0.0, None)),
            (cold, Verified::measured(1.0, None)),
        ];
        let proof = Proof {
            trials,
            ..Proof::new(SearchEnd::Closed)
        };
        let report = analysis.proven_report(&proof, 2).unwrap();
        assert!(
            report.summary.contains("caused by app.py:5 in cold"),
            "{}",
            report.summary
        );
    });
}

#[test]
fn ranking_again_leaves_the_first_report_as_it_was() {
    with_analysis(|analysis, [hot, _]| {
        let first = analysis.report();
        let again = analysis
            .rank(&vec![(hot, Verified::measured(0.0, None))])
            .unwrap();

        assert_eq!(again.explained, Some(false));
        assert_eq!(analysis.report(), first);
    });
}

#[test]
fn sides_that_do_not_differ_here_clear_every_suspect() {
    with_analysis(|analysis, _| {
        let report = |verdict| {
            let proof = Proof::new(SearchEnd::NotReproduced(timing(0.0, verdict)));
            analysis.proven_report(&proof, 0).unwrap()
        };

        assert_eq!(lead(&report(Some(Verdict::Pass))), None);
        assert_eq!(lead(&report(None)), Some("hot"));
    });
}

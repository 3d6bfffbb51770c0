//! Ranks saved cases from their features, so that `models/training/fit.py` needs no ranker of its
//! own to measure a fit.
//!
//! The first line of the input is a JSON array of [`SavedCase`]s. Each further line is a [`Query`].
//! It is answered at once with a line that has, for each case, the listed suspects in order: each as
//! its position among the changes, and its confidence.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{Write, stdin, stdout};

use hotdiff_rank::Parameters;
use hotdiff_rank::score::{
    Contender, Contest, Standings, Traces, WeightError, from_names, looks_like_more_input,
};
use serde::Deserialize;

/// One regression, as the training tables have it.
#[derive(Deserialize)]
struct SavedCase {
    /// The features of each change.
    changes: Vec<BTreeMap<String, f64>>,
    /// The features of the answer that no change is the cause.
    innocence: BTreeMap<String, f64>,
    /// The relative growth of the total.
    growth: f64,
    /// The share of the samples that moved between functions.
    shape: f64,
}

/// Asks how one ranker does on some of the cases.
#[derive(Deserialize)]
struct Query {
    parameters: Parameters,
    /// The positions of the cases in the first line.
    cases: Vec<usize>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut lines = stdin().lines();
    let cases: Vec<SavedCase> = serde_json::from_str(&lines.next().ok_or("there is no input")??)?;
    let contests: Vec<_> = cases.into_iter().map(contest).collect::<Result<_, _>>()?;

    for line in lines {
        let query: Query = serde_json::from_str(&line?)?;
        let mut answers: Vec<Vec<_>> = Vec::new();
        for position in &query.cases {
            let contest = contests.get(*position).ok_or("there is no such case")?;
            let suspects = Standings::by_evidence(contest, &query.parameters).open;
            answers.push(
                suspects
                    .iter()
                    .map(|it| (it.contender, it.confidence))
                    .collect(),
            );
        }
        writeln!(stdout(), "{}", serde_json::to_string(&answers)?)?;
    }
    Ok(())
}

/// Makes the contest of a case that has no traces, no reverts, and no proof of equal input.
fn contest(case: SavedCase) -> Result<Contest, WeightError> {
    let mut contenders = Vec::new();
    for features in case.changes {
        contenders.push(Contender {
            features: from_names(features)?,
            ..Contender::default()
        });
    }
    Ok(Contest {
        contenders,
        innocence: from_names(case.innocence)?,
        could_be_input: looks_like_more_input(Some(case.growth), case.shape),
        traces: Traces::Absent,
    })
}

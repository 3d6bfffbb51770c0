//! Ranks saved cases from their features, so that `models/training/fit.py` needs no ranker of its
//! own to measure a fit.
//!
//! The first line of the input is a JSON array of [`SavedCase`]s. Each further line is a [`Query`],
//! and is answered at once with a line that has an array of [`Answer`]s.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{Write, stdin, stdout};

use hotdiff_rank::score::{
    Contender, Contest, Standings, Traces, WeightError, by_name, from_names, looks_like_more_input,
    signals,
};
use hotdiff_rank::{Opinion, Parameters};
use hotdiff_schema::Confidence;
use serde::{Deserialize, Serialize};

/// One regression, as the training tables have it.
#[derive(Deserialize)]
struct SavedCase {
    changes: Vec<SavedChange>,
    /// The features of the answer that no change is the cause.
    innocence: BTreeMap<String, f64>,
    /// The relative growth of the total.
    growth: f64,
    /// The share of the samples that moved between functions.
    shape: f64,
}

#[derive(Deserialize)]
struct SavedChange {
    features: BTreeMap<String, f64>,
    /// The model's `names`, `surprise` and `state`, if it read this change.
    opinion: Option<(f64, f64, Vec<f32>)>,
}

/// Asks how one ranker does on some of the cases.
#[derive(Deserialize)]
struct Query {
    parameters: Parameters,
    /// The name of the model that the opinions are from.
    model: String,
    /// The positions of the cases in the first line.
    cases: Vec<usize>,
}

#[derive(Serialize)]
struct Answer {
    /// The listed suspects, best first, each as its position among the changes and its confidence.
    suspects: Vec<(usize, Confidence)>,
    /// The signals of the changes that have opinions, to which the signals' weights are fitted.
    signals: Vec<BTreeMap<String, f64>>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut lines = stdin().lines();
    let cases: Vec<SavedCase> = serde_json::from_str(&lines.next().ok_or("there is no input")??)?;

    for line in lines {
        let query: Query = serde_json::from_str(&line?)?;
        let mut answers = Vec::new();
        for position in &query.cases {
            let case = cases.get(*position).ok_or("there is no such case")?;
            answers.push(answer(case, &query)?);
        }
        writeln!(stdout(), "{}", serde_json::to_string(&answers)?)?;
    }
    Ok(())
}

/// Ranks one case by the same steps as `hotdiff_rank::rank` takes once it has the features.
fn answer(case: &SavedCase, query: &Query) -> Result<Answer, WeightError> {
    let Query {
        parameters, model, ..
    } = query;
    let mut standings = Standings::by_evidence(&contest(case)?, parameters);
    let shortlist = standings.shortlist().iter();
    let read: Vec<_> = shortlist
        .map(|standing| opinion(&case.changes[standing.contender]))
        .collect();
    standings.add_votes(read, model, parameters);

    let order = standings.into_order(usize::MAX).into_iter();
    let opinions: Vec<_> = case.changes.iter().filter_map(opinion).collect();
    Ok(Answer {
        suspects: order
            .map(|standing| (standing.contender, standing.confidence))
            .collect(),
        signals: signals(&opinions, model, parameters)
            .iter()
            .map(by_name)
            .collect(),
    })
}

/// Makes the contest of a case that has no traces, no reverts, and no proof of equal input.
fn contest(case: &SavedCase) -> Result<Contest, WeightError> {
    let mut contenders = Vec::new();
    for change in &case.changes {
        contenders.push(Contender {
            features: from_names(change.features.clone())?,
            ..Contender::default()
        });
    }
    Ok(Contest {
        contenders,
        innocence: from_names(case.innocence.clone())?,
        could_be_input: looks_like_more_input(Some(case.growth), case.shape),
        traces: Traces::Absent,
    })
}

fn opinion(change: &SavedChange) -> Option<Opinion> {
    let (names, surprise, state) = change.opinion.clone()?;
    Some(Opinion {
        names,
        surprise,
        state,
    })
}

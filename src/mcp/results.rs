//! The results that the server keeps for further questions.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use hotdiff_engine::Inquiry;
use hotdiff_schema::Trials;
use serde::Serialize;
use serde_json::Value;

use super::answer;

/// Each result holds its profiles, so only this many of the latest are kept.
const MOST_KEPT: usize = 8;

/// One result, and what it was made from.
pub(super) struct Kept {
    /// The result as `--format json` writes it.
    pub json: Value,
    /// Reviews and alerts have none.
    pub inquiry: Option<Arc<Inquiry>>,
    /// The reverts that it takes account of.
    pub trials: Trials,
    /// The folder that has its source.
    pub folder: PathBuf,
}

/// The latest results, the oldest first, each with its number.
#[derive(Default)]
pub(super) struct Results(Mutex<VecDeque<(u32, Arc<Kept>)>>);

impl Kept {
    pub fn new(result: &impl Serialize, inquiry: Option<Inquiry>, folder: PathBuf) -> Result<Self> {
        Ok(Self {
            json: serde_json::to_value(result)?,
            inquiry: inquiry.map(Arc::new),
            trials: Trials::new(),
            folder,
        })
    }

    pub fn inquiry(&self) -> Result<&Inquiry> {
        self.inquiry.as_deref().context(
            "this result keeps no profiles; ask `details`, or pass the profiles to `triage`",
        )
    }
}

impl Results {
    /// Keeps a result, and returns the answer that sums it up.
    pub fn keep(&self, result: Kept) -> Value {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let number = kept.back().map_or(1, |(latest, _)| latest + 1);
        let answer = answer::overview(number, &result.json);

        kept.push_back((number, Arc::new(result)));
        if kept.len() > MOST_KEPT {
            kept.pop_front();
        }
        answer
    }

    pub fn get(&self, wanted: u32) -> Result<Arc<Kept>> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = kept.iter().find(|(number, _)| *number == wanted);
        found.map(|(_, result)| result.clone()).with_context(|| {
            format!("there is no result {wanted}; only the last {MOST_KEPT} are kept")
        })
    }
}

//! What was read from results and trace files, as `review --list` shows it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Direction;

/// What `review --list` finds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    /// What was passed over.
    pub warnings: Vec<String>,
    /// The files, in the order in which they were named.
    pub files: Vec<ListedFile>,
}

/// One results or trace file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedFile {
    /// Its path as it was given.
    pub file: String,
    /// The tool that wrote it.
    pub format: String,
    /// Its totals, in the format's own terms.
    pub counts: BTreeMap<String, u64>,
    /// How many rows or spans have each name, as the file spells it.
    pub names: BTreeMap<String, u64>,
    /// How many spans each service has.
    pub services: BTreeMap<String, u64>,
    /// What can be compared, or named in an objective.
    pub series: Vec<ListedSeries>,
}

/// One quantity of one benchmark or transaction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedSeries {
    /// The benchmark or transaction. It is empty for the whole of a load test.
    pub name: String,
    /// What was measured of it.
    pub measure: String,
    /// The unit of its figures.
    pub unit: String,
    /// Which way is better. It is `None` if the series is not judged, or if nothing says.
    pub better: Option<Direction>,
    /// How many runs the file has.
    pub runs: usize,
    /// How many values those have. A summary has none.
    pub values: u64,
    /// The mean of the runs' means.
    pub mean: Option<f64>,
    /// The median run's median.
    pub median: Option<f64>,
    /// The median run's 95th percentile.
    pub p95: Option<f64>,
}

//! What was read from files, for `review --list`. These types are also its JSON.

use hotdiff_stats::mean;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::series::Importance;
use crate::{Contents, Direction, Series, Statistic};

/// What `review --list` finds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Inventory {
    /// What was passed over.
    pub warnings: Vec<String>,
    /// In the order in which they were named.
    pub files: Vec<ListedFile>,
}

/// One results or trace file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListedFile {
    /// As it was given.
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
#[non_exhaustive]
pub struct ListedSeries {
    /// The benchmark or transaction. It is empty for the whole of a load test.
    pub name: String,
    /// What was measured of it.
    pub measure: String,
    /// The unit of its figures.
    pub unit: String,
    /// `None` if it is not judged, or if nothing says which way is better.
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

impl Contents {
    /// Lists it under a file's name.
    pub fn listed(&self, file: String) -> ListedFile {
        let mut services = BTreeMap::new();
        self.spans
            .iter()
            .for_each(|span| *services.entry(span.service.clone()).or_default() += 1);
        ListedFile {
            file,
            format: self.format.to_owned(),
            counts: self
                .counts
                .iter()
                .map(|(name, count)| ((*name).to_owned(), *count))
                .collect(),
            names: self.names.clone(),
            services,
            series: self.series.iter().map(listed).collect(),
        }
    }
}

fn listed(series: &Series) -> ListedSeries {
    let means = series.by_run(Statistic::Mean);
    let values = series
        .runs
        .iter()
        .map(|run| run.values().len() as u64)
        .sum();
    ListedSeries {
        name: series.name.clone(),
        measure: series.measure.clone(),
        unit: series.unit.clone(),
        better: series
            .better
            .filter(|_| series.importance != Importance::Listed),
        runs: series.runs.len(),
        values: series.failed_of().map_or(values, |(_, of)| of),
        mean: (!means.is_empty()).then(|| mean(means.iter().copied())),
        median: series.figure(Statistic::MEDIAN),
        p95: series.figure(Statistic::TAIL),
    }
}

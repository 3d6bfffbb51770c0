//! Lists what was read from a file, for `review --list`.

use std::collections::BTreeMap;

use hotdiff_schema::{ListedFile, ListedSeries};
use hotdiff_stats::mean;

use crate::series::Importance;
use crate::{Contents, Series, Statistic};

impl Contents {
    /// Lists it under a file's name.
    pub fn listed(&self, file: String) -> ListedFile {
        let mut services = BTreeMap::new();
        for span in &self.spans {
            *services.entry(span.service.clone()).or_default() += 1;
        }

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

/// Sums a series up in a few figures, by which a user can check that it was read as they expect.
fn listed(series: &Series) -> ListedSeries {
    let means = series.by_run(Statistic::Mean);
    let values = match series.failure_count() {
        Some(count) => count.trials,
        None => series.value_count() as u64,
    };

    ListedSeries {
        name: series.name.clone(),
        measure: series.measure.clone(),
        unit: series.unit.clone(),
        better: series
            .better
            .filter(|_| series.importance != Importance::Listed),
        runs: series.runs.len(),
        values,
        mean: (!means.is_empty()).then(|| mean(means.iter().copied())),
        median: series.figure(Statistic::MEDIAN),
        p95: series.figure(Statistic::TAIL),
    }
}

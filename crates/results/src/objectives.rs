//! Service-level objectives, such as `Checkout p95 < 100ms`, checked on the current side.

use std::str::FromStr;
use std::sync::LazyLock;

use hotdiff_schema::{ObjectiveResult, ResultsWarning, Unchecked};
use regex::Regex;

use crate::ids::without_ids;
use crate::series::{COUNT, NANOSECONDS, RATIO, standard};
use crate::{ResultsError, Series, Statistic, pattern};

static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)^(.*?)\s*(<=|>=|<|>|≤|≥)\s*(-?[0-9]+(?:\.[0-9]+)?)\s*([^\s0-9,<>][^\s<>]*)?$")
});
static FAILURES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:^|\s)(?:errors|failures|(?:error|failure)[ _-]?rate)$"));

/// A bound on one statistic of a benchmark or transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct Objective {
    text: String,
    /// In lower case. If it is empty, the whole test is meant.
    name: String,
    /// `None` for the rate of failures.
    statistic: Option<Statistic>,
    is_upper: bool,
    is_inclusive: bool,
    limit: f64,
    unit: String,
}

impl FromStr for Objective {
    type Err = ResultsError;

    fn from_str(text: &str) -> Result<Self, ResultsError> {
        let refused = |cause: &str| ResultsError::Objective(cause.to_owned());
        let parts = SHAPE
            .captures(text.trim())
            .ok_or_else(|| refused("it does not end in < or > and a number"))?;
        let left = &parts[1];
        let (rest, last) = left.rsplit_once(' ').unwrap_or(("", left));
        let (name, statistic) = match (FAILURES.find(left), Statistic::parse(last)) {
            (Some(words), _) => (&left[..words.start()], None),
            (None, Some(statistic)) => (rest, Some(statistic)),
            (None, None) => (left, Some(Statistic::MEDIAN)),
        };
        let (unit, factor) = standard(parts.get(4).map_or("", |it| it.as_str()));
        Ok(Self {
            text: text.trim().to_owned(),
            name: name.trim().trim_matches(['"', '\'']).to_lowercase(),
            statistic,
            is_upper: parts[2].starts_with(['<', '≤']),
            is_inclusive: !matches!(&parts[2], "<" | ">"),
            limit: parts[3]
                .parse::<f64>()
                .map_err(|_| refused("its number cannot be read"))?
                * factor,
            unit,
        })
    }
}

impl Objective {
    /// As it was written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// If it fits several series, the one nearest to failing counts.
    pub fn check(&self, all: &[Series], warnings: &mut Vec<ResultsWarning>) -> ObjectiveResult {
        let is_named = |it: &&Series| {
            [&it.name, &it.title()]
                .iter()
                .any(|name| name.to_lowercase() == self.name)
        };
        let mut named: Vec<_> = all.iter().filter(is_named).collect();
        if named.is_empty() {
            let grouped = without_ids(&self.name);
            named = all
                .iter()
                .filter(|it| it.name.to_lowercase() == grouped)
                .collect();
        }
        if named.is_empty() && self.name.is_empty() {
            named = all.iter().collect();
        }
        let fitting: Vec<_> = named.iter().filter(|it| self.fits(it)).collect();
        // Readers put the main measure first: a request's duration comes before its parts.
        let main = fitting.iter().filter(|it| it.measure == fitting[0].measure);
        let values = main.filter_map(|it| it.figure(self.statistic.unwrap_or(Statistic::Mean)));
        let value = values.reduce(if self.is_upper { f64::max } else { f64::min });
        if value.is_none() {
            let cause = match (&named[..], &fitting[..]) {
                ([], _) => Unchecked::UnknownName,
                ([first, ..], [])
                    if first.unit == NANOSECONDS
                        && self.unit == COUNT
                        && self.statistic.is_some() =>
                {
                    Unchecked::NeedsUnit
                }
                (_, []) => Unchecked::OtherUnit,
                _ => Unchecked::MissingStatistic,
            };
            warnings.push(ResultsWarning::UncheckedObjective {
                objective: self.text.clone(),
                cause,
            });
        }
        let is_met = |value: f64| {
            if value == self.limit {
                self.is_inclusive
            } else {
                (value < self.limit) == self.is_upper
            }
        };
        let unit = fitting.first().map_or(&self.unit, |it| &it.unit).clone();
        ObjectiveResult {
            objective: self.text.clone(),
            met: value.map(is_met),
            value,
            unit,
        }
    }

    /// A bare number fits any unit but time, where it could mean seconds or milliseconds.
    fn fits(&self, series: &Series) -> bool {
        let is_kind = self.statistic.is_some() || series.unit == RATIO;
        is_kind
            && (series.unit.eq_ignore_ascii_case(&self.unit)
                || (self.unit == COUNT
                    && series.unit != NANOSECONDS
                    && (series.unit != RATIO
                        || self.statistic.is_none()
                        || series.title().to_lowercase() == self.name)))
    }
}

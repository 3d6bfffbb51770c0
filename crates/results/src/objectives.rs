//! Service-level objectives, such as `Checkout p95 < 100ms`, checked on the current side.

use std::str::FromStr;
use std::sync::LazyLock;

use hotdiff_schema::{ObjectiveResult, ResultsWarning, Unchecked};
use regex::Regex;

use crate::ids::without_ids;
use crate::series::{COUNT, NANOSECONDS, RATIO, standard};
use crate::{ResultsError, Series, Statistic, pattern};

/// Splits an objective into its subject, its comparison, its limit and the unit of that.
static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)^(.*?)\s*(<=|>=|<|>|≤|≥)\s*(-?[0-9]+(?:\.[0-9]+)?)\s*([^\s0-9,<>][^\s<>]*)?$")
});
/// Matches the words at the end of a subject that mean its rate of failures.
static FAILURES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:^|\s)(?:errors|failures|(?:error|failure)[ _-]?rate)$"));

/// A bound on one statistic of a benchmark or transaction.
#[derive(Clone, Debug, PartialEq)]
pub struct Objective {
    text: String,
    /// The name is in lower case. If it is empty, the whole test is meant.
    name: String,
    /// The statistic is `None` for the rate of failures.
    statistic: Option<Statistic>,
    /// Whether the figure must stay below the limit, and not above it.
    is_upper: bool,
    /// Whether a figure that equals the limit meets it.
    is_inclusive: bool,
    limit: f64,
    unit: String,
}

impl FromStr for Objective {
    type Err = ResultsError;

    /// Reads `NAME STATISTIC < LIMIT UNIT`. Only the comparison and the limit are needed, and the
    /// statistic is the median unless another, or a word for failures, is given.
    fn from_str(text: &str) -> Result<Self, ResultsError> {
        let refused = |cause: &str| ResultsError::Objective(cause.to_owned());
        let parts = SHAPE
            .captures(text.trim())
            .ok_or_else(|| refused("it does not end in < or > and a number"))?;

        let subject = &parts[1];
        let (first_words, last_word) = subject.rsplit_once(' ').unwrap_or(("", subject));
        let (name, statistic) = match (FAILURES.find(subject), Statistic::parse(last_word)) {
            (Some(words), _) => (&subject[..words.start()], None),
            (None, Some(statistic)) => (first_words, Some(statistic)),
            (None, None) => (subject, Some(Statistic::MEDIAN)),
        };

        let comparison = &parts[2];
        let limit: f64 = parts[3]
            .parse()
            .map_err(|_| refused("its number cannot be read"))?;
        let (unit, factor) = standard(parts.get(4).map_or("", |unit| unit.as_str()));
        Ok(Self {
            text: text.trim().to_owned(),
            name: name.trim().trim_matches(['"', '\'']).to_lowercase(),
            statistic,
            is_upper: comparison.starts_with(['<', '≤']),
            is_inclusive: !matches!(comparison, "<" | ">"),
            limit: limit * factor,
            unit,
        })
    }
}

impl Objective {
    /// Returns it as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Holds the series that it names to its limit. If it fits several, the one nearest to failing
    /// counts. If none has a figure for it, it is neither met nor failed, and a warning says why.
    pub fn check(&self, all: &[Series], warnings: &mut Vec<ResultsWarning>) -> ObjectiveResult {
        let named = self.named_series(all);
        let fitting: Vec<_> = named
            .iter()
            .copied()
            .filter(|series| self.fits(series))
            .collect();

        // Readers put the main measure first: a request's duration comes before its parts.
        let value = fitting
            .iter()
            .filter(|series| series.measure == fitting[0].measure)
            .filter_map(|series| series.figure(self.statistic.unwrap_or(Statistic::Mean)))
            .reduce(if self.is_upper { f64::max } else { f64::min });
        if value.is_none() {
            warnings.push(ResultsWarning::UncheckedObjective {
                objective: self.text.clone(),
                cause: self.why_unchecked(&named, &fitting),
            });
        }

        ObjectiveResult {
            objective: self.text.clone(),
            met: value.map(|value| self.is_met_by(value)),
            value,
            unit: fitting
                .first()
                .map_or(&self.unit, |series| &series.unit)
                .clone(),
        }
    }

    /// Finds the series that have its name or title. Failing that, `/item/17` means the group
    /// `/item/{id}`, and an objective without a name means every series.
    fn named_series<'a>(&self, all: &'a [Series]) -> Vec<&'a Series> {
        let mut named: Vec<_> = all
            .iter()
            .filter(|series| series.name.to_lowercase() == self.name || self.has_title_of(series))
            .collect();

        if named.is_empty() {
            let group = without_ids(&self.name);
            named.extend(
                all.iter()
                    .filter(|series| series.name.to_lowercase() == group),
            );
        }
        if named.is_empty() && self.name.is_empty() {
            named.extend(all);
        }
        named
    }

    fn has_title_of(&self, series: &Series) -> bool {
        series.title().to_lowercase() == self.name
    }

    /// Returns whether a series is measured in a unit that the limit can apply to.
    fn fits(&self, series: &Series) -> bool {
        let limits_failures = self.statistic.is_none();
        if limits_failures && series.unit != RATIO {
            return false;
        }

        let takes_bare_number = match series.unit.as_str() {
            // It could mean seconds or milliseconds.
            NANOSECONDS => false,
            // Otherwise `Checkout p95 < 100` would be met by the error rate of Checkout.
            RATIO => limits_failures || self.has_title_of(series),
            _ => true,
        };
        series.unit.eq_ignore_ascii_case(&self.unit) || (self.unit == COUNT && takes_bare_number)
    }

    fn is_met_by(&self, value: f64) -> bool {
        if value == self.limit {
            self.is_inclusive
        } else {
            (value < self.limit) == self.is_upper
        }
    }

    /// Says at which step the search for a figure failed: the name, the unit or the statistic.
    fn why_unchecked(&self, named: &[&Series], fitting: &[&Series]) -> Unchecked {
        let is_bare_number = self.unit == COUNT && self.statistic.is_some();
        match named.first() {
            None => Unchecked::UnknownName,
            Some(_) if !fitting.is_empty() => Unchecked::MissingStatistic,
            Some(series) if series.unit == NANOSECONDS && is_bare_number => Unchecked::NeedsUnit,
            Some(_) => Unchecked::OtherUnit,
        }
    }
}

//! The three business days in which a regression's author must answer.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Alert, Circumstances, Urgency};
use crate::review::counted;

const BUSINESS_DAYS: usize = 3;

/// The time that is left to answer. The policy names no holidays, so only weekends are skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Clock {
    /// The last day for an answer.
    pub due: Option<String>,
    /// After today. It is 0 for a critical test, and `None` if no clock runs or its start is unknown.
    pub business_days_left: Option<usize>,
    /// The same in words.
    pub note: String,
}

impl Clock {
    pub(super) fn new(alert: &Alert, Circumstances { today, filed, .. }: Circumstances) -> Self {
        let filed = filed.or_else(|| alert.filed.as_ref()?.parse().ok());
        let due = filed.and_then(|day| business_days_after(day).nth(BUSINESS_DAYS - 1));
        let stopped = |business_days_left, note: &str| Self {
            due: None,
            business_days_left,
            note: note.to_owned(),
        };
        match (alert.urgency, due) {
            (Urgency::Critical, _) => stopped(
                Some(0),
                "A critical test regressed, so there is no grace period: the push is backed out at once.",
            ),
            (Urgency::Informational, _) => {
                stopped(None, "No action is required, so no clock runs.")
            }
            (_, None) => stopped(
                None,
                "An answer is due 3 business days after the bug was filed. The file does not say when that was; --filed does.",
            ),
            (_, Some(due)) => {
                let left = business_days_after(today)
                    .take_while(|day| *day <= due)
                    .take(BUSINESS_DAYS)
                    .count();
                let note = match left {
                    0 if today > due => {
                        format!("An answer was due on {due}, so the push may be backed out.")
                    }
                    0 => format!("An answer is due today, {due}."),
                    _ => format!(
                        "{} left: an answer is due on {due}.",
                        counted(left, "business day")
                    ),
                };
                Self {
                    due: Some(due.to_string()),
                    business_days_left: Some(left),
                    note,
                }
            }
        }
    }
}

fn business_days_after(day: Date) -> impl Iterator<Item = Date> {
    day.series(1.day())
        .skip(1)
        .filter(|it| !matches!(it.weekday(), Weekday::Saturday | Weekday::Sunday))
}

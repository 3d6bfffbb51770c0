//! Counts the three business days in which a regression's author must answer.

use hotdiff_schema::{Alert, Deadline, Urgency};
use jiff::ToSpan;
use jiff::civil::{Date, Weekday};

use super::Circumstances;

/// The grace period of Mozilla's policy, which starts on the day after the bug is filed.
const BUSINESS_DAYS: usize = 3;

/// Works out when an alert must be answered.
pub fn deadline(alert: &Alert, circumstances: Circumstances) -> Deadline {
    let today = circumstances.today;
    let filed = circumstances
        .filed
        .or_else(|| alert.filed.as_ref()?.parse().ok());
    let due = filed.and_then(|day| business_days_after(day).nth(BUSINESS_DAYS - 1));

    match (alert.urgency, due) {
        (Urgency::Critical, _) => Deadline::Immediate,
        (Urgency::Informational, _) => Deadline::NotNeeded,
        (Urgency::Normal, None) => Deadline::Unknown,
        (Urgency::Normal, Some(due)) if today > due => Deadline::Passed(due.to_string()),
        (Urgency::Normal, Some(due)) => Deadline::Ahead {
            due: due.to_string(),
            business_days_left: business_days_after(today)
                .take_while(|day| *day <= due)
                .take(BUSINESS_DAYS)
                .count(),
        },
    }
}

/// Yields the business days that follow a day. The policy names no holidays, so only weekends are
/// skipped.
fn business_days_after(start: Date) -> impl Iterator<Item = Date> {
    let days = start.series(1.day()).skip(1);
    days.filter(|day| !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday))
}

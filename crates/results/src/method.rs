//! Cuts the detailed view of a function down to what a review shows of the method that grew.

use std::cmp::Ordering;

use hotdiff_schema::{AnnotatedLine, Drill, Method, QuotedLine, Totals};

/// A review quotes this many lines of a method and lists this many callers. Both were set by
/// hand, so that the method fits on a screen.
const MOST_QUOTED: usize = 10;
const MOST_CALLERS: usize = 8;

/// Summarizes the function that `drill` looks into. `totals` are those of the same comparison.
pub fn summarize_method(mut drill: Drill, totals: &Totals) -> Method {
    drill.callers.truncate(MOST_CALLERS);
    Method {
        quote: quote(&drill.lines),
        name: drill.name,
        file: drill.file,
        metric: totals.metric.clone(),
        unit: totals.unit,
        total: drill.total,
        share: drill.total.after / totals.after.max(f64::MIN_POSITIVE),
        callers: drill.callers,
    }
}

/// Quotes the after side's source around the line of most interest.
fn quote(lines: &[AnnotatedLine]) -> Vec<QuotedLine> {
    let lines: Vec<_> = lines
        .iter()
        .filter(|line| line.number.after.is_some() && line.text.is_some())
        .collect();

    // `max_by` returns the last of equal lines, so the search runs backwards to find the first.
    let centre = (0..lines.len())
        .rev()
        .max_by(|one, other| compare_interest(lines[*one], lines[*other]))
        .unwrap_or(0);
    let last_start = lines.len().saturating_sub(MOST_QUOTED);
    let start = centre.saturating_sub(MOST_QUOTED / 2).min(last_start);

    let shown = lines.iter().skip(start).take(MOST_QUOTED);
    shown
        .filter_map(|line| {
            Some(QuotedLine {
                mark: if is_added(line) { '+' } else { ' ' },
                line: line.number.after?,
                text: line.text.clone()?,
            })
        })
        .collect()
}

/// Ranks a line that the diff adds above any other, and otherwise the one whose cost grew more.
fn compare_interest(one: &AnnotatedLine, other: &AnnotatedLine) -> Ordering {
    let by_growth = one.cost.growth().partial_cmp(&other.cost.growth());
    is_added(one)
        .cmp(&is_added(other))
        .then(by_growth.unwrap_or(Ordering::Equal))
}

fn is_added(line: &AnnotatedLine) -> bool {
    line.number.before.is_none()
}

//! Says what ran, and whether a function is called more or has become slower.

use hotdiff_schema::{CallGrowth, Coverage, EachCall, Pair};

/// Follows the reason for a suspect that is known not to have run.
pub const NEVER_RAN: &str = " It never ran, on either side.";

/// Returns the sentence about a function's calls that follows the reason for its suspect.
pub fn call_growth(growth: CallGrowth) -> String {
    let Pair { before, after } = growth.calls.map(|calls| grouped(*calls));
    let figures = format!("({before} → {after})");
    let often = if growth.calls.before == 0 || growth.calls.after == 0 {
        format!("goes from {before} to {after} calls")
    } else if growth.is_called_more() {
        format!(
            "is called {} times as often {figures}",
            factor(growth.call_ratio())
        )
    } else if growth.call_ratio() <= 1.0 / CallGrowth::SAME_WITHIN {
        format!("is called less often {figures}")
    } else if growth.calls.before == growth.calls.after {
        format!("is called as often as before {figures}")
    } else {
        format!("is called about as often as before {figures}")
    };

    let each = match growth.each_call {
        EachCall::Slower(Some(ratio)) => {
            format!(", and each call is {} times as slow", factor(ratio))
        }
        EachCall::Slower(None) => ", and each call is slower".to_owned(),
        EachCall::NotSlower if growth.is_called_more() => {
            ", and each call is not clearly slower".to_owned()
        }
        EachCall::NotSlower | EachCall::Unknown => String::new(),
    };
    format!(" The function {often}{each}.")
}

/// Says how many of a diff's `changes` ran.
pub fn what_ran(coverage: &Coverage, changes: usize) -> String {
    let ran = format!("Of the diff's changes, {} ran", coverage.ran);
    let never = coverage.never_ran.len();
    match (never, changes.saturating_sub(coverage.ran + never)) {
        (0, 0) => format!("{ran}."),
        (_, 0) => format!("{ran}, and {never} never did."),
        (0, unknown) => format!("{ran}, and {unknown} could not be counted."),
        (_, unknown) => format!("{ran}, {never} never did, and {unknown} could not be counted."),
    }
}

/// Writes a ratio with one decimal, or with none from ten on.
fn factor(ratio: f64) -> String {
    if ratio < 9.95 {
        format!("{ratio:.1}")
    } else {
        grouped(ratio.round() as u64)
    }
}

/// Writes a number with commas between its thousands.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sentence(before: u64, after: u64, each_call: EachCall) -> String {
        let calls = Pair { before, after };
        call_growth(CallGrowth { calls, each_call }).replace(" The function ", "")
    }

    #[test]
    fn more_calls_are_told_from_slower_calls() {
        assert_eq!(
            sentence(50, 2000, EachCall::NotSlower),
            "is called 40 times as often (50 → 2,000), and each call is not clearly slower."
        );
        assert_eq!(
            sentence(5, 5, EachCall::Slower(Some(3.0))),
            "is called as often as before (5 → 5), and each call is 3.0 times as slow."
        );
        assert_eq!(
            sentence(5, 10, EachCall::Slower(Some(3.0))),
            "is called 2.0 times as often (5 → 10), and each call is 3.0 times as slow."
        );
        assert_eq!(sentence(0, 7, EachCall::Unknown), "goes from 0 to 7 calls.");
    }
}

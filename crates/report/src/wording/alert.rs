//! Words the answer to a Perfherder alert: its summary, its clock and the comment for its bug.

use hotdiff_schema::{
    Alert, AlertAssessment, Closing, Deadline, Remeasured, Reproduction, Suspect, Triage, percent,
};

use super::cause_of;
use super::review::{counted, suspect_clause};

/// A comment names this many of the tests that were not measured again. It was set by hand.
const MOST_UNMEASURED: usize = 10;

/// Returns the last line of the answer: what the alert claims, whether that reproduces, and which
/// change is suspected.
pub fn summary(alert: &Alert, assessment: &AlertAssessment, triage: &Triage) -> String {
    let mut summary = headline(alert);
    if let Some(reproduction) = assessment.reproduction {
        summary += &format!("; {}", reproduction_phrase(reproduction));
    }
    if let Some(doubt) = assessment.doubts.first() {
        summary += &format!(", but {}", cause_of(doubt));
    }
    if let Some(suspect) = triage.lead() {
        summary += &suspect_clause(suspect);
    }
    summary + "."
}

/// Returns the first clause of the summary: the alert's name and what it claims.
pub(crate) fn headline(alert: &Alert) -> String {
    let regressions = alert.regressions();
    let claim = match regressions.first() {
        Some(largest) => format!(
            "{}, the largest {} in {}",
            counted(regressions.len(), "regression"),
            percent(largest.change),
            largest.name
        ),
        None => "no regression".to_owned(),
    };

    format!("{}: {claim}", title(alert))
}

/// Says how much time is left to answer.
pub fn clock_note(deadline: &Deadline) -> String {
    match deadline {
        Deadline::Immediate => "A critical test regressed, so there is no grace period: the push \
             is backed out at once."
            .to_owned(),
        Deadline::NotNeeded => "No action is required, so no clock runs.".to_owned(),
        Deadline::Unknown => "An answer is due 3 business days after the bug was filed. The file \
             does not say when that was; --filed does."
            .to_owned(),
        Deadline::Passed(due) => {
            format!("An answer was due on {due}, so the push may be backed out.")
        }
        Deadline::Ahead {
            due,
            business_days_left,
        } => match business_days_left {
            0 => format!("An answer is due today, {due}."),
            days => format!(
                "{} left: an answer is due on {due}.",
                counted(*days, "business day")
            ),
        },
    }
}

/// Drafts the comment, in Markdown, that closes the alert's bug or says why it stays open. What
/// only the author knows is left in capitals.
pub fn comment(alert: &Alert, assessment: &AlertAssessment, triage: &Triage) -> String {
    let mut paragraphs = vec![opening(alert, assessment.reproduction)];

    if !assessment.remeasured.is_empty() {
        let lines: Vec<_> = assessment.remeasured.iter().map(remeasured_line).collect();
        paragraphs.push(lines.join("\n"));
        if !assessment.unmeasured.is_empty() {
            paragraphs.push(unmeasured_paragraph(&assessment.unmeasured));
        }
    }
    if let Some(suspect) = triage.lead() {
        paragraphs.push(suspect_paragraph(suspect));
    }

    paragraphs.push(closing_paragraph(assessment.closing).to_owned());
    paragraphs.join("\n\n")
}

/// Returns what new runs say of an alert, as it reads after the alert's name.
pub fn reproduction_phrase(reproduction: Reproduction) -> &'static str {
    match reproduction {
        Reproduction::Reproduces => "reproduces",
        Reproduction::Ambiguous => "ambiguous",
        Reproduction::DoesNotReproduce => "does not reproduce",
    }
}

/// Names the alert at the start of a sentence.
fn title(alert: &Alert) -> String {
    match alert.id {
        Some(id) => format!("Alert {id}"),
        None => "The alert".to_owned(),
    }
}

/// Names the alert and its push, and says whether it reproduces.
fn opening(alert: &Alert, reproduction: Option<Reproduction>) -> String {
    let mut sentence = title(alert);
    if let Some(push) = &alert.push {
        sentence += &format!(", on push {}", code(&format!("{push:.12}")));
    }
    if let Some(reproduction) = reproduction {
        sentence += &format!(": {}", reproduction_phrase(reproduction));
    }
    sentence + "."
}

/// Sets the change that was reported for a test beside the measured one, as an item of a list.
fn remeasured_line(remeasured: &Remeasured) -> String {
    let metric = &remeasured.metric;
    let measured = metric
        .change
        .map_or_else(|| "from zero".to_owned(), percent);
    let interval = metric
        .interval
        .map(|[low, high]| format!(" (95% interval {} to {})", percent(low), percent(high)));

    format!(
        "- {}: reported {}, measured {measured}{}, from {} and {} runs",
        code(&remeasured.test),
        percent(remeasured.claimed),
        interval.unwrap_or_default(),
        metric.runs.before,
        metric.runs.after
    )
}

/// Names the first of the tests that were not measured again.
fn unmeasured_paragraph(names: &[String]) -> String {
    let named: Vec<_> = names
        .iter()
        .take(MOST_UNMEASURED)
        .map(|name| code(name))
        .collect();
    let others = if names.len() > named.len() {
        " and others"
    } else {
        ""
    };
    format!("Not measured again: {}{others}.", named.join(", "))
}

/// Names the leading suspect and its commit, without claiming that it is proven.
fn suspect_paragraph(suspect: &Suspect) -> String {
    let mut place = code(&suspect.place.to_string());
    if let Some(commit) = &suspect.commit {
        let commit = format!("{:.12} {}", commit.hash, commit.subject);
        place += &format!(", from {}", code(&commit));
    }

    format!(
        "The profiles point to {place}, with {} confidence. No revert has confirmed that yet.",
        suspect.confidence.name()
    )
}

/// Says in the author's voice how the bug goes on.
fn closing_paragraph(closing: Closing) -> &'static str {
    match closing {
        Closing::NoRegression => "It reports no regression, so it needs no answer from me.",
        Closing::Fixed => "The fix is in PATCH OR BUG. I propose FIXED once it has landed.",
        Closing::FixUnproven => {
            "These runs do not show that the fix removes the regression, so the bug stays open."
        }
        Closing::WorthItsCost => {
            "The cost is worth it because REASON. I tried WHAT WAS TRIED. I propose WONTFIX, \
             which is for the sheriff to set (needinfo)."
        }
        Closing::NotCleared => {
            "The runs do not show the reported change, but they do not clear the push either, so \
             the bug stays open."
        }
        Closing::Noise => {
            "The measured change is far below the reported one, so I take the alert for noise or \
             an effect of the infrastructure. I propose INVALID."
        }
        Closing::LargestUnmeasured => {
            "The largest regression was not measured again, so the bug stays open until it is."
        }
        Closing::Ambiguous => {
            "The runs neither confirm it nor rule it out, so the bug stays open. I will run the \
             worst tests once more, and ask the sheriff (needinfo) if that does not settle it."
        }
        Closing::RealButUnexplained => {
            "The regression is real, but the profiles tie it to no change in this push. The bug \
             stays open, and I ask the sheriff (needinfo) to check `regressed_by`."
        }
        Closing::Real => {
            "The regression is real. The bug stays open, and becomes FIXED once a fix has landed. \
             OWNER will have one by DATE."
        }
        Closing::Unconfirmed => "I have seen this, and am confirming it on try.",
    }
}

/// Puts text from the user's files in backticks, so that Bugzilla does not render it as Markdown.
fn code(text: &str) -> String {
    let harmless = text.replace('`', "'").replace(char::is_control, " ");
    format!("`{harmless}`")
}

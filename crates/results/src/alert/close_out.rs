//! Drafts the comment that closes an alert's bug, or says why it stays open.

use hotdiff_schema::percent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Remeasured, Reproduction, Response};

const MOST_UNMEASURED: usize = 10;

/// How a bug ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Resolution {
    /// It does not end yet.
    Open,
    /// A fix has landed.
    Fixed,
    /// It is worth its cost, if the sheriff agrees.
    Wontfix,
    /// It was noise.
    Invalid,
}

impl Response {
    /// Sets the resolution and the comment. What only the author knows is left in capitals.
    pub(super) fn close_out(&mut self, wanted: Option<Resolution>) {
        use Reproduction::{Ambiguous, DoesNotReproduce, Reproduces};
        let regressions = self.alert.regressions();
        let mut unmeasured: Vec<_> = regressions.iter().map(|it| &it.name).collect();
        unmeasured.retain(|name| self.remeasured.iter().all(|it| it.test != **name));
        let is_worst_measured = regressions
            .first()
            .is_some_and(|it| !unmeasured.contains(&&it.name));
        let (resolution, closing) = match (wanted, self.reproduction) {
            _ if regressions.is_empty() => (
                Resolution::Open,
                "It reports no regression, so it needs no answer from me.",
            ),
            (Some(Resolution::Fixed), None | Some(DoesNotReproduce)) if self.doubts.is_empty() => (
                Resolution::Fixed,
                "The fix is in PATCH OR BUG. I propose FIXED once it has landed.",
            ),
            (Some(Resolution::Fixed), _) => (
                Resolution::Open,
                "These runs do not show that the fix removes the regression, so the bug stays open.",
            ),
            (Some(Resolution::Wontfix), None | Some(Reproduces)) => (
                Resolution::Wontfix,
                "The cost is worth it because REASON. I tried WHAT WAS TRIED. I propose WONTFIX, which is for the sheriff to set (needinfo).",
            ),
            (_, Some(DoesNotReproduce)) if is_worst_measured && !self.doubts.is_empty() => (
                Resolution::Open,
                "The runs do not show the reported change, but they do not clear the push either, so the bug stays open.",
            ),
            (_, Some(DoesNotReproduce)) if is_worst_measured => (
                Resolution::Invalid,
                "The measured change is far below the reported one, so I take the alert for noise or an effect of the infrastructure. I propose INVALID.",
            ),
            (_, Some(DoesNotReproduce)) => (
                Resolution::Open,
                "The largest regression was not measured again, so the bug stays open until it is.",
            ),
            (_, Some(Ambiguous)) => (
                Resolution::Open,
                "The runs neither confirm it nor rule it out, so the bug stays open. I will run the worst tests once more, and ask the sheriff (needinfo) if that does not settle it.",
            ),
            (_, Some(Reproduces)) if self.triage.explained == Some(false) => (
                Resolution::Open,
                "The regression is real, but the profiles tie it to no change in this push. The bug stays open, and I ask the sheriff (needinfo) to check `regressed_by`.",
            ),
            (_, Some(Reproduces)) => (
                Resolution::Open,
                "The regression is real. The bug stays open, and becomes FIXED once a fix has landed. OWNER will have one by DATE.",
            ),
            (_, None) => (
                Resolution::Open,
                "I have seen this, and am confirming it on try.",
            ),
        };
        let push = self
            .alert
            .push
            .as_ref()
            .map(|push| format!(", on push {}", code(&format!("{push:.12}"))));
        let finding = self.reproduction.map(|it| format!(": {}", it.phrase()));
        let mut parts = vec![format!(
            "{}{}{}.",
            self.alert.title(),
            push.unwrap_or_default(),
            finding.unwrap_or_default()
        )];
        if !self.remeasured.is_empty() {
            parts.push(
                self.remeasured
                    .iter()
                    .map(line)
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            let named: Vec<_> = unmeasured
                .iter()
                .take(MOST_UNMEASURED)
                .map(|it| code(it))
                .collect();
            let more = if unmeasured.len() > named.len() {
                " and others"
            } else {
                ""
            };
            parts.extend(
                (!named.is_empty())
                    .then(|| format!("Not measured again: {}{more}.", named.join(", "))),
            );
        }
        parts.extend(self.triage.lead().map(|it| {
            let commit = it.commit.as_ref().map(|it| {
                format!(
                    ", from {}",
                    code(&format!("{:.12} {}", it.hash, it.subject))
                )
            });
            format!(
                "The profiles point to {}{}, with {} confidence. No revert has confirmed that yet.",
                code(&it.place.to_string()),
                commit.unwrap_or_default(),
                it.confidence.name()
            )
        }));
        parts.push(closing.to_owned());
        (self.resolution, self.comment) = (resolution, parts.join("\n\n"));
    }
}

fn line(
    Remeasured {
        test,
        claimed,
        metric,
        ..
    }: &Remeasured,
) -> String {
    let interval = metric
        .interval
        .map(|[low, high]| format!(" (95% interval {} to {})", percent(low), percent(high)));
    format!(
        "- {}: reported {}, measured {}{}, from {} and {} runs",
        code(test),
        percent(*claimed),
        metric
            .change
            .map_or_else(|| "from zero".to_owned(), percent),
        interval.unwrap_or_default(),
        metric.runs.before,
        metric.runs.after
    )
}

/// Bugzilla renders Markdown, in which the names stay text.
fn code(text: &str) -> String {
    format!(
        "`{}`",
        text.replace('`', "'").replace(char::is_control, " ")
    )
}

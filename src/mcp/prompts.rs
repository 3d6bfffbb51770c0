//! The prompts that lead an agent through each of the three jobs.

use rmcp::model::{GetPromptResult, Prompt, PromptMessage, Role};

/// Each has a name, a description and its text.
const PROMPTS: [(&str, &str, &str); 3] = [
    (
        "triage-regression",
        "Find the change that made a program slower, and prove it",
        include_str!("prompts/regression.md"),
    ),
    (
        "review-load-test",
        "Judge a load test or a benchmark, and follow a regression to its cause",
        include_str!("prompts/load-test.md"),
    ),
    (
        "answer-alert",
        "Check a Perfherder alert, and draft the answer to it",
        include_str!("prompts/alert.md"),
    ),
];

pub(super) fn all() -> Vec<Prompt> {
    let prompts = PROMPTS.iter();
    prompts
        .map(|(name, description, _)| Prompt::new(*name, Some(*description), None))
        .collect()
}

pub(super) fn named(wanted: &str) -> Option<GetPromptResult> {
    let (_, description, text) = PROMPTS.iter().find(|(name, ..)| *name == wanted)?;
    let message = PromptMessage::new_text(Role::User, *text);
    Some(GetPromptResult::new(vec![message]).with_description(*description))
}

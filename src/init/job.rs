//! Writes the CI job that compares a pull request with its merge base.

use hotdiff_report::shell_line;

use crate::flags::CiService;

/// Returns the job's path from the top of the repository, and its text. `folder` is the project's
/// path from there, and `preparation` has the lines of shell that install what it needs.
pub fn write(service: CiService, folder: &str, preparation: &[&str]) -> (&'static str, String) {
    let (path, template) = match service {
        CiService::Github => (".github/workflows/hotdiff.yml", include_str!("github.yml")),
        CiService::Gitlab => (".gitlab/hotdiff.yml", include_str!("gitlab.yml")),
    };
    let enter = shell_line(&["cd".to_owned(), format!("./{folder}")]);

    // Each placeholder stands alone on a line of a script, and passes its indentation on.
    let mut text = String::new();
    for line in template.lines() {
        let indent = &line[..line.len() - line.trim_start().len()];
        let lines = match line.trim_start() {
            "ENTER_PROJECT" if folder.is_empty() => Vec::new(),
            "ENTER_PROJECT" => enter.lines().collect(),
            "PREPARE" => preparation.to_vec(),
            other => vec![other],
        };
        text.extend(lines.iter().map(|line| format!("{indent}{line}\n")));
    }
    (path, text)
}

//! Words each warning: what is wrong, and what to do about it.

use hotdiff_schema::Warning;

/// Returns the text that follows `warning:` on a terminal, and that the JSON lists.
pub fn warning(warning: &Warning) -> String {
    match warning {
        Warning::Results(warning) => super::results_warning(warning),
        Warning::StaleSource { side, path } => format!(
            "the {} profile does not seem to come from this version of the source: its lines in \
             {path} fall in other functions, so only names are used there; check the revisions, \
             and the order of --before and --after",
            side.name()
        ),
        Warning::UnrelatedSource => "the profiles do not seem to come from this source: none of \
             their functions is defined in it; check --repo, --symbols and --source-map"
            .to_owned(),
        Warning::ModelUnavailable { cause } => format!("ranked by evidence alone: {cause}"),
    }
}

//! Words each doubt: what is wrong, and what would settle it.

use hotdiff_schema::Doubt;

/// A load test can have one doubt for each of a thousand endpoints, so only the first few are
/// explained. The number was set by hand.
const MOST_EXPLAINED: usize = 3;

/// Says what is wrong, as a clause that can follow "because".
pub fn cause_of(doubt: &Doubt) -> String {
    match doubt {
        Doubt::CutShort { side } => format!("a file of the {} side is cut short", side.name()),
        Doubt::RunFailed { side } => format!("a run of the {} side failed", side.name()),
        Doubt::LostSamples { side } => {
            format!("the recorder lost samples of the {} side", side.name())
        }
        Doubt::NotMeasured { name } => format!("{name} was not measured on the after side"),
        Doubt::NoBaseline { name } => format!("{name} has no figure on the before side"),
        Doubt::ShorterRun { side } => {
            format!("a run of the {} side ends early or has gaps", side.name())
        }
        Doubt::EarlierRuns { side } => format!(
            "a log of the {} side holds several runs, and its last is worse",
            side.name()
        ),
        Doubt::LessWork { name } => format!("{name} all but vanished"),
        Doubt::OtherLoad { users } => format!(
            "the tests had {} and {} virtual users",
            users.before, users.after
        ),
        Doubt::UnequalWindows { seconds } => format!(
            "the recordings look like windows of {:.0} s and {:.0} s",
            seconds.before, seconds.after
        ),
        Doubt::Harness { name } => format!("{name} does less work when the code is slower"),
        Doubt::OtherArguments => {
            "the sides were recorded with different arguments or variables".to_owned()
        }
        Doubt::OverlappingRuns => "some runs were recorded at the same time".to_owned(),
        Doubt::ShapeMoved => "some functions grew against the others".to_owned(),
        Doubt::Unjudged { name, function } => match function {
            Some(function) => format!("the metric {name} grew, most of all in {function}"),
            None => format!("{name} got clearly worse"),
        },
        Doubt::UnknownDirection { name } => {
            format!("{name} moved, and nothing says which way is better")
        }
        Doubt::CheckoutUnused => "the workload opened no file of its checkout".to_owned(),
        Doubt::SharedBuild => "the before side got slower once the after side was built".to_owned(),
        Doubt::NotBuilt => "nothing built or loaded the changed source".to_owned(),
        Doubt::SharedPackages => {
            "a lockfile changed, and both sides had the same packages".to_owned()
        }
        Doubt::NoSlowCommit => "the range is slower as a whole, and no commit in it is".to_owned(),
    }
}

/// Gives the cause and the next step of the first few doubts. Each sentence starts with a space,
/// so that the text can be appended to a noise note.
pub fn explain_doubts(doubts: &[Doubt]) -> String {
    let mut text = String::new();
    for doubt in doubts.iter().take(MOST_EXPLAINED) {
        text += &format!(
            " It cannot tell, because {}. {}",
            cause_of(doubt),
            remedy(doubt)
        );
    }

    if doubts.len() > MOST_EXPLAINED {
        text += &format!(" The JSON has all {} doubts.", doubts.len());
    }
    text
}

/// Says in whole sentences what the user can do to remove a doubt.
fn remedy(doubt: &Doubt) -> String {
    let text = match doubt {
        Doubt::CutShort { .. } => "Record or copy that file again.",
        Doubt::RunFailed { .. } => "Mend the failure, and record that run again.",
        Doubt::LostSamples { .. } => "Sample at a lower rate, or give perf more --mmap-pages.",
        Doubt::NotMeasured { .. } => {
            "Measure it on both sides, or make a new baseline if it is gone on purpose."
        }
        Doubt::NoBaseline { .. } => "Make a new baseline in which it is measured.",
        Doubt::ShorterRun { .. } => "Let both sides run the same test to its end.",
        Doubt::EarlierRuns { .. } => "JMeter appends to a log. Delete it first, or pass -f.",
        Doubt::LessWork { .. } => {
            "Check that it still does its work, and then make a new baseline."
        }
        Doubt::OtherLoad { .. } => "Put the same load on both sides.",
        Doubt::UnequalWindows { .. } => {
            "Pass --mode per-second if the load was the same, or --mode total if the work was."
        }
        Doubt::Harness { .. } => {
            "Judge the harness's own results with `hotdiff review`, or fix its count, as \
             -benchtime 500x does. For profiles, --operations or --mode says what work each side \
             did."
        }
        Doubt::OtherArguments => "If both did the same work all the same, pass --mode total.",
        Doubt::OverlappingRuns => {
            "They may be the processes of one run. Record under perf to get them all in one file, \
             or pass --mode total if they are separate runs."
        }
        Doubt::ShapeMoved => {
            "A fixed time, or a faster machine, makes totals equal. Record a fixed amount of work \
             on one machine, and say so with --mode total or --operations."
        }
        Doubt::Unjudged { function: None, .. } => "`hotdiff review` judges it.",
        Doubt::Unjudged { name, .. } => {
            &format!("Pass --metric {name} to judge it, or another --metric to leave it out.")
        }
        Doubt::UnknownDirection { .. } => "Say which with --lower-is-better or --higher-is-better.",
        Doubt::CheckoutUnused => {
            "Both sides ran the same installed program. Name the one in the checkout, and build \
             it with --build."
        }
        Doubt::SharedBuild => {
            "The build may write outside its checkout, so that both sides run the later one. Make \
             it write below $HOTDIFF_TREE."
        }
        Doubt::NotBuilt => {
            "Say how to build or install each side with --build, or pass `--build true` if the \
             command does not need that code."
        }
        Doubt::SharedPackages => "Install each side's own, as with `--build 'npm ci'`.",
        Doubt::NoSlowCommit => {
            "The cost may have grown over many commits. `hotdiff run --verify` searches the whole \
             range."
        }
    };
    text.to_owned()
}

//! Words the reason why a change is a suspect, with the figures that let a reader check it.

use std::ops::Range;

use hotdiff_schema::{
    Caveat, Explanation, Growth, NameChain, Pair, ProfileEvidence, ProfileLink, TraceEvidence,
    TraceLink,
};

use super::from_to;

/// A cost's share of the whole growth is stated only within this range. A smaller one would read
/// as 0%. A larger one means that other code became cheaper, and would read as a mistake.
const STATED_SHARES: Range<f64> = 0.005..1.05;

/// Returns the sentences that a report stores as a suspect's `why`.
pub fn explanation(explanation: &Explanation) -> String {
    match explanation {
        Explanation::NoEvidence => "The profiles did not point to it.".to_owned(),
        Explanation::Profiles(profiles) => from_profiles(profiles),
        Explanation::Traces(traces) => from_traces(traces),
        Explanation::Both(profiles, traces) => {
            format!("{} {}", from_profiles(profiles), from_traces(traces))
        }
    }
}

/// States the link that the profiles show, and then the reason to doubt it, if there is one.
fn from_profiles(evidence: &ProfileEvidence) -> String {
    let link = profile_link(evidence);
    let caveat = match evidence.caveat {
        None => return link,
        Some(Caveat::Rewording) => "But it seems to say the same in other words.",
        Some(Caveat::GrowthInChangedCallees) => {
            "Most of that is in other changed functions that it calls."
        }
        Some(Caveat::CalledMore) => "The code around it grew alike, so it may only be called more.",
    };
    format!("{link} {caveat}")
}

/// States how the profiles link the change to the cost that grew.
fn profile_link(evidence: &ProfileEvidence) -> String {
    let name = evidence.function.as_deref().unwrap_or("its function");
    let grew = |cost: &Pair<f64>| with_share_of_growth(*cost, evidence);

    match &evidence.link {
        ProfileLink::Dependency(cost) => format!("Time in the code of {name} went {}.", grew(cost)),
        ProfileLink::BuildFlag(cost) => format!(
            "It changes how the program is optimized, and time that no changed function accounts \
             for went {}.",
            grew(cost)
        ),
        ProfileLink::LostInlining(cost) => format!(
            "It changes an inlining hint, and {name} is now called instead of inlined; it went {}.",
            grew(cost)
        ),
        ProfileLink::Lines(cost) => {
            format!("These lines, with what they call, went {}.", grew(cost))
        }
        ProfileLink::OtherPath { lines, function } => format!(
            "These lines fell {} while {name} went {}: its work takes another path now.",
            from_to(*lines, evidence.unit),
            grew(function)
        ),
        ProfileLink::Branch(cost) => format!(
            "It changes a branch or loop in {name}, which went {}.",
            grew(cost)
        ),
        ProfileLink::Function(cost) => format!("It is in {name}, which went {}.", grew(cost)),
        ProfileLink::Definition(chain) => used_by(chain, evidence),
        ProfileLink::Allocation(cost) => format!(
            "It allocates or copies in {name}, which ran, and library code whose callers were \
             lost went {}.",
            grew(cost)
        ),
        ProfileLink::Mention(chain) => {
            let mentioned = chain.names.first().map_or("", String::as_str);
            format!("Its lines name {mentioned}. {}", used_by(chain, evidence))
        }
        ProfileLink::LittleGrowth(cost) => format!(
            "It is in {name}, which only went {}.",
            from_to(*cost, evidence.unit)
        ),
        ProfileLink::Unlinked => {
            "No sample ran in it, and no name leads from it to what grew.".to_owned()
        }
    }
}

/// Returns a phrase such as "from 1 s to 3 s (80% of the growth)".
fn with_share_of_growth(cost: Pair<f64>, evidence: &ProfileEvidence) -> String {
    let went = from_to(cost, evidence.unit);
    let share = cost.growth() / evidence.total_growth;
    if STATED_SHARES.contains(&share) {
        format!("{went} ({:.0}% of the growth)", (share * 100.0).min(100.0))
    } else {
        went
    }
}

/// Returns a sentence such as "SIZE is used by Cache, which is used by get, which went from …".
fn used_by(chain: &NameChain, evidence: &ProfileEvidence) -> String {
    let first = chain.names.first().map_or("", String::as_str);
    let users = chain.names.get(1..).unwrap_or_default();
    format!(
        "{first} is used by {}, which went {}.",
        users.join(", which is used by "),
        with_share_of_growth(chain.cost, evidence)
    )
}

/// States what the traces show, and how the change fits that.
fn from_traces(evidence: &TraceEvidence) -> String {
    let span = &evidence.span;
    let seen = match evidence.growth {
        Growth::SlowerCode => format!("slower code in {span}"),
        Growth::MoreCalls => format!("more calls of {span}"),
        Growth::Waiting => format!("waiting in {span}"),
        Growth::SlowerCall => format!("that {span} takes longer"),
    };

    let method = match &evidence.method {
        Some(method) => method.clone(),
        None => format!("the code that seems to run {span}"),
    };
    let link = match evidence.link {
        TraceLink::Capacity => "it changes a capacity".to_owned(),
        TraceLink::LockOrPause => "it adds a lock or a pause".to_owned(),
        TraceLink::NearWaiting => format!("it is in or used by {method}"),
        TraceLink::Query => "its lines have that query".to_owned(),
        TraceLink::LoopOrCount => format!("it changes a loop or a count in {method}"),
        TraceLink::Loop => format!("it changes a loop that {method} runs"),
        TraceLink::InMethod => format!("it is in {method}"),
        TraceLink::UsedByMethod => format!("it changes what {method} uses"),
    };
    format!("The traces show {seen}, and {link}.")
}

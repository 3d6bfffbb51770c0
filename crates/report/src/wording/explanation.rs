//! Words the reason why a change is a suspect: what changed, what grew, and what links the two. It
//! gives the figures that let a reader check that.

use std::ops::Range;

use hotdiff_schema::{
    Caveat, Explanation, Growth, NameChain, Named, Pair, ProfileEvidence, ProfileLink,
    TraceEvidence, TraceLink,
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
        Some(Caveat::Rewording) => "However, the new code looks as if it does the same as the old.",
        Some(Caveat::GrowthInChangedCallees) => {
            "However, most of that growth is in functions that it calls, which changed too."
        }
        Some(Caveat::CalledMore) => {
            "However, its callers grew in the same way, so it may only be called more often."
        }
    };
    format!("{link} {caveat}")
}

/// States how the profiles link the change to the cost that grew.
fn profile_link(evidence: &ProfileEvidence) -> String {
    let name = evidence.function.as_deref().unwrap_or("its function");
    let grew = |cost: &Pair<f64>| with_share_of_growth(*cost, evidence);

    match &evidence.link {
        ProfileLink::Dependency(cost) => format!(
            "The dependency {name} changed, and the cost of its code went {}.",
            grew(cost)
        ),
        ProfileLink::BuildFlag(cost) => format!(
            "This changes how the program is optimized, which can slow any code. The cost that no \
             changed function explains went {}.",
            grew(cost)
        ),
        ProfileLink::LostInlining(cost) => format!(
            "This changes an inlining hint, and {name} is now called where it was inlined. Its \
             cost went {}.",
            grew(cost)
        ),
        ProfileLink::Lines(cost) => format!(
            "The growth is on the changed lines themselves. Their cost, with all that they call, \
             went {}.",
            grew(cost)
        ),
        ProfileLink::OtherPath { lines, function } => format!(
            "This seems to send the work of {name} down a slower path. The cost of the changed \
             lines fell {}, while that of the whole function went {}.",
            from_to(*lines, evidence.unit),
            grew(function)
        ),
        ProfileLink::Branch(cost) => format!(
            "This changes a condition or a loop in {name}, and so which of its lines run. The \
             cost of that function went {}.",
            grew(cost)
        ),
        ProfileLink::Function(cost) => format!(
            "This changes {name}, whose cost went {}. The profiles do not show the growth on the \
             changed lines themselves.",
            grew(cost)
        ),
        ProfileLink::Definition(chain) => {
            format!(
                "This changes {}. {}",
                first_of(chain),
                used_by(chain, evidence)
            )
        }
        ProfileLink::Allocation(cost) => format!(
            "This adds an allocation or a copy to {name}. The cost of library code, such as the \
             allocator, went {}. The profiles do not show who called that code, so the link is a \
             guess.",
            grew(cost)
        ),
        ProfileLink::Mention(chain) => format!(
            "The changed lines set or read {}. {}",
            first_of(chain),
            used_by(chain, evidence)
        ),
        ProfileLink::HiddenCall(chain) => format!(
            "The changed lines call {}, whose cost went {}. The profiles show that call under the \
             caller of {name}, as they do when frame pointers skip a function.",
            chain.names.last().map_or("", String::as_str),
            grew(&chain.cost)
        ),
        ProfileLink::SwappedType(Named { name, cost }) => format!(
            "This changes whether {name} is used, and the cost of its code went {}.",
            grew(cost)
        ),
        ProfileLink::Pattern(share) => format!(
            "This changes a regular expression, and {:.0}% of the growth is in running regular \
             expressions. The profiles do not show which one.",
            share * 100.0
        ),
        ProfileLink::LittleGrowth(cost) => format!(
            "This changes {name}, which ran. Its cost only went {}, and nothing links it to what \
             grew.",
            from_to(*cost, evidence.unit)
        ),
        ProfileLink::Unlinked => {
            "The profiles have no sample of this code, and nothing links it to what grew."
                .to_owned()
        }
    }
}

fn first_of(chain: &NameChain) -> &str {
    chain.names.first().map_or("", String::as_str)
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

/// Returns a sentence such as "That is used by Cache, which is used by get, whose cost went from …".
fn used_by(chain: &NameChain, evidence: &ProfileEvidence) -> String {
    let users = chain.names.get(1..).unwrap_or_default();
    format!(
        "That is used by {}, whose cost went {}.",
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
        TraceLink::Capacity => "changes how much can go on at once".to_owned(),
        TraceLink::LockOrPause => "adds a lock or a pause".to_owned(),
        TraceLink::NearWaiting => format!("changes {method}, or something that it uses"),
        TraceLink::Query => "changes lines that hold its query".to_owned(),
        TraceLink::LoopOrCount => format!("changes a loop or a count in {method}"),
        TraceLink::Loop => format!("changes a loop that {method} runs"),
        TraceLink::InMethod => format!("changes {method}"),
        TraceLink::UsedByMethod => format!("changes something that {method} uses"),
    };
    format!("The traces show {seen}, and this {link}.")
}

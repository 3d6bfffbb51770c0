//! Why a change is a suspect, as data. A report stores only the sentences that are made from it.

use crate::{Growth, Pair, Unit};

/// The reason why a change is a suspect, with every figure that is needed to state it.
#[derive(Clone, Debug, PartialEq)]
pub enum Explanation {
    /// Nothing pointed to the change. It is listed because a revert of it was tried.
    NoEvidence,
    /// The profiles give the reason.
    Profiles(ProfileEvidence),
    /// The traces give the reason, and the profiles add too little to be worth saying.
    Traces(TraceEvidence),
    /// The profiles and the traces each give a reason.
    Both(ProfileEvidence, TraceEvidence),
}

/// What the profiles show about a change.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileEvidence {
    /// The strongest link between the change and the cost that grew.
    pub link: ProfileLink,
    /// A reason to doubt that link, if there is one.
    pub caveat: Option<Caveat>,
    /// The function, definition or dependency that the change is in, if it is known.
    pub function: Option<String>,
    /// The unit of all costs here.
    pub unit: Unit,
    /// How much the whole program's cost grew, so that a cost can be stated as a share of it.
    pub total_growth: f64,
}

/// How the profiles link a change to the cost that grew. Costs of code include what it calls.
#[derive(Clone, Debug, PartialEq)]
pub enum ProfileLink {
    /// It changes a dependency, whose code has this cost.
    Dependency(Pair<f64>),
    /// It changes how the program is optimized. No changed function accounts for this cost.
    BuildFlag(Pair<f64>),
    /// It changes an inlining hint, and its function, which has this cost, is no longer inlined.
    LostInlining(Pair<f64>),
    /// Its own lines grew, and have this cost.
    Lines(Pair<f64>),
    /// Its lines became cheaper while its function grew, so the work takes another path.
    OtherPath {
        /// The cost of the change's lines.
        lines: Pair<f64>,
        /// The cost of its function.
        function: Pair<f64>,
    },
    /// It changes a branch or a loop of a function that grew, and that has this cost.
    Branch(Pair<f64>),
    /// It is in a function that grew, and that has this cost.
    Function(Pair<f64>),
    /// What it defines is used by a function that grew.
    Definition(NameChain),
    /// It allocates or copies. Library code whose callers the profiler lost has this cost.
    Allocation(Pair<f64>),
    /// Its lines name a field or a constant that a grown function uses too.
    Mention(NameChain),
    /// Its lines call a function that grew, though the stacks skip its own function.
    HiddenCall(NameChain),
    /// It starts or stops naming this type, whose code began or ceased to run.
    SwappedType(crate::Named),
    /// It changes a regular expression, and running those holds this share of the regression.
    Pattern(f64),
    /// It is in a function that ran but hardly grew, and that has this cost.
    LittleGrowth(Pair<f64>),
    /// No sample ran in it, and no name leads from it to what grew.
    Unlinked,
}

/// A path through the source, in which each definition is used by the next.
#[derive(Clone, Debug, PartialEq)]
pub struct NameChain {
    /// The names, from the one in the change to the function that grew.
    pub names: Vec<String>,
    /// The cost of that function.
    pub cost: Pair<f64>,
}

/// A reason why growth in a changed function may not be the change's doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// The new lines seem to do what the old ones did.
    Rewording,
    /// Most of the growth is in other changed functions that this one calls.
    GrowthInChangedCallees,
    /// The code around the function grew alike, so it may only be called more often.
    CalledMore,
}

/// What the traces show, and how a change fits that.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceEvidence {
    /// The way in which the span grew.
    pub growth: Growth,
    /// The span that grew.
    pub span: String,
    /// The method that runs the span, if the traces name it.
    pub method: Option<String>,
    /// How the change fits.
    pub link: TraceLink,
}

/// How a change fits what the traces show. "The method" is the code that runs the grown span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceLink {
    /// It changes a number of connections, threads or the like.
    Capacity,
    /// It adds a lock or a pause.
    LockOrPause,
    /// It is in the method or in something that the method uses, and the span waits.
    NearWaiting,
    /// Its lines have the span's query.
    Query,
    /// It changes a loop or a count in the method.
    LoopOrCount,
    /// It changes a loop in the method, or in something that the method uses.
    Loop,
    /// It is in the method.
    InMethod,
    /// It changes something that the method uses.
    UsedByMethod,
}

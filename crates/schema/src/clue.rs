//! What traces say about a regression.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a trace lost its time, as a hint for ranking the suspects.
#[derive(Clone, Debug, PartialEq)]
pub struct Clue {
    /// The way in which the span grew.
    pub growth: Growth,
    /// The name of the span that grew.
    pub span: String,
    /// The method that the span runs in, or that makes the calls.
    pub method: Option<String>,
    /// The route that the span serves.
    pub route: Option<String>,
    /// The query that the span sends.
    pub query: Option<String>,
    /// Whether the traces are the only evidence, with no profile beside them. A span's own time
    /// includes the functions that it calls, so no suspect can then have high confidence.
    pub is_alone: bool,
}

/// The way in which a span grew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Growth {
    /// The span's own code takes longer.
    SlowerCode,
    /// The span runs more often.
    MoreCalls,
    /// The span waits for a pool or a lock.
    Waiting,
    /// Another process takes longer to answer the span's call.
    SlowerCall,
}

impl Clue {
    /// Creates a clue that names only a span, with no method, route or query.
    pub fn new(growth: Growth, span: String) -> Self {
        Self {
            growth,
            span,
            method: None,
            route: None,
            query: None,
            is_alone: false,
        }
    }
}

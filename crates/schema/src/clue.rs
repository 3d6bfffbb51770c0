//! What traces say about a regression.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a trace lost its time.
#[derive(Clone, Debug, PartialEq)]
pub struct Clue {
    /// The way in which it grew.
    pub growth: Growth,
    /// The span that grew.
    pub span: String,
    /// The method that the span runs in, or that makes the calls.
    pub method: Option<String>,
    /// The route that it serves.
    pub route: Option<String>,
    /// Its query.
    pub query: Option<String>,
    /// Whether the delta is of traces too. A span's own time holds that of the functions that it
    /// calls, so no suspect is then of high confidence.
    pub is_alone: bool,
}

/// The way in which a span grew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Growth {
    /// Its own code takes longer.
    SlowerCode,
    /// It runs more often.
    MoreCalls,
    /// It waits for a pool or a lock.
    Waiting,
    /// Another process takes longer to answer it.
    SlowerCall,
}

impl Clue {
    /// With no method, route or query.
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

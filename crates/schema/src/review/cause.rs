//! Where the time of a regression went: a span of the traces, and a method of the source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Clue, Growth, Named, Pair, QuotedLine, Unit};

/// Where in its traces a transaction lost its time. Figures are means for one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The span that is to blame, with its figures.
    #[serde(flatten)]
    pub grown: GrownSpan,
    /// The finding in one sentence.
    pub explanation: String,
}

/// The span in which a transaction lost most of its time. Figures are means for one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GrownSpan {
    /// The name of the traces' root span.
    pub transaction: String,
    /// The span whose own time or count grew most.
    pub span: String,
    /// Its service.
    pub service: String,
    /// The spans from the root down to it.
    pub through: Vec<String>,
    /// The way in which it grew.
    pub growth: Growth,
    /// Its time outside its children, in nanoseconds.
    pub own: Pair<f64>,
    /// How often it ran.
    pub count: Pair<f64>,
    /// Its share of the transaction's growth.
    pub share: f64,
    /// The method that the nearest `code.*` attributes name. If the span runs more often, it is
    /// the method that makes the calls.
    pub method: Option<String>,
    /// That method's file.
    pub file: Option<String>,
    /// That method's line.
    pub line: Option<u32>,
    /// The nearest route.
    pub route: Option<String>,
    /// Whether no span names a method, so that only the route or the query hints at the code.
    pub inferred: bool,
    /// The span's query, without its literals.
    pub query: Option<String>,
}

/// One method, and how far it reaches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Method {
    /// Its full name.
    pub name: String,
    /// Its source file.
    pub file: Option<String>,
    /// At most ten lines of it, with `+` on those that the diff adds.
    pub quote: Vec<QuotedLine>,
    /// The metric that the costs are of, such as `cpu-clock`.
    pub metric: String,
    /// The unit of the costs.
    pub unit: Unit,
    /// Its inclusive cost, which holds that of all that it calls.
    pub total: Pair<f64>,
    /// The share of the current side's cost that passes through it.
    pub share: f64,
    /// Its cost under each of its costliest callers.
    pub callers: Vec<Named>,
}

impl GrownSpan {
    /// Returns the part of it that the ranking of a diff can use.
    pub fn clue(&self) -> Clue {
        Clue {
            growth: self.growth,
            span: self.span.clone(),
            method: self.method.clone(),
            route: self.route.clone(),
            query: self.query.clone(),
            is_alone: false,
        }
    }
}

//! Collects the JSON that a page's scripts draw from. `page.js` declares its shape as types.

use hotdiff_schema::{Listing, Pair, Report, Tree, Triage, Unit, Verdict};
use serde_json::{Value, json};

use crate::Finding;
use crate::printable::{printable, shortened};
use crate::wording::Figures;

/// The table has the costliest functions that fit this many bytes. It was set by hand, to keep a
/// page small enough to attach to a message.
const TABLE_BYTES: usize = 1_500_000;
/// An estimate of what a row takes beside its function's name.
const BYTES_PER_ROW: usize = 100;
/// The most columns of a name. It was set by hand, because C++ templates can take thousands.
const LONGEST_NAME: usize = 500;

/// What the flame graph and the function table show.
pub(super) struct Data<'a> {
    metric: &'a str,
    unit: Unit,
    has_sides: bool,
    /// The verdict's name, or `improvement` for a pass that is one.
    outcome: &'static str,
    drift: f64,
    totals: Pair<f64>,
    tree: Option<&'a Tree>,
    triage: Option<&'a Triage>,
    functions: Vec<Row<'a>>,
}

/// A function in the table, with its self cost and its inclusive cost.
struct Row<'a> {
    name: &'a str,
    module: Option<&'a str>,
    own: Pair<f64>,
    total: Pair<f64>,
    significant: bool,
}

impl<'a> Data<'a> {
    /// Returns `None` for a finding that has no profile, whose page needs no scripts.
    pub fn of(finding: Finding<'a>) -> Option<Self> {
        match finding {
            Finding::Listing(listing, _) => Some(Self::of_listing(listing)),
            _ => Some(Self::of_report(finding.comparison()?, finding.triage())),
        }
    }

    fn of_report(report: &'a Report, triage: Option<&'a Triage>) -> Self {
        let rows = report.functions.iter().map(|function| Row {
            name: &function.name,
            module: function.module.as_deref(),
            own: function.own,
            total: function.total,
            significant: function.significant,
        });
        Self {
            metric: &report.delta.metric,
            unit: report.delta.unit,
            has_sides: true,
            outcome: match report.verdict {
                Verdict::Pass if Figures::from(report).is_improvement() => "improvement",
                Verdict::Pass => "pass",
                Verdict::Regression => "regression",
                Verdict::Inconclusive => "inconclusive",
            },
            drift: report.noise.judgement.drift,
            totals: Pair {
                before: report.delta.before,
                after: report.delta.after,
            },
            tree: report.tree.as_ref(),
            triage,
            functions: rows.collect(),
        }
    }

    /// One profile is given to the scripts as two equal sides.
    fn of_listing(Listing { top, tree, .. }: &'a Listing) -> Self {
        let rows = top.functions.iter().map(|function| Row {
            name: &function.name,
            module: function.module.as_deref(),
            own: on_both_sides(function.own),
            total: on_both_sides(function.total),
            significant: false,
        });
        Self {
            metric: &top.metric,
            unit: top.unit,
            has_sides: false,
            outcome: "pass",
            drift: 1.0,
            totals: on_both_sides(top.total),
            tree: tree.as_ref(),
            triage: None,
            functions: rows.collect(),
        }
    }

    pub fn json(&self) -> String {
        let tree = self.tree.filter(|tree| tree.is_sound()).map(|tree| {
            json!({
                "names": names(&tree.names),
                "paths": tree.paths,
                "pruned": tree.pruned,
                "scatter": tree.scatter,
            })
        });

        let data = json!({
            "metric": name(self.metric),
            "unit": self.unit,
            "hasSides": self.has_sides,
            "outcome": self.outcome,
            "drift": self.drift,
            "totals": self.totals,
            "tree": tree,
            "changes": self.triage.map(changes).unwrap_or_default(),
            "functions": self.costliest_functions(),
            "functionCount": self.functions.len(),
        });
        data.to_string()
    }

    /// Lists functions from the costliest down, until they would exceed [`TABLE_BYTES`].
    fn costliest_functions(&self) -> Vec<Value> {
        let mut rows: Vec<_> = self.functions.iter().collect();
        rows.sort_by(|one, other| other.larger_total().total_cmp(&one.larger_total()));

        let mut functions = Vec::new();
        let mut used_bytes = 0;
        for row in rows {
            used_bytes += BYTES_PER_ROW + row.name.len().min(LONGEST_NAME);
            if used_bytes > TABLE_BYTES {
                break;
            }
            let module = row.module.map(name);
            functions.push(json!([
                name(row.name),
                module,
                row.own,
                row.total,
                row.significant
            ]));
        }
        functions
    }
}

impl Row<'_> {
    fn larger_total(&self) -> f64 {
        self.total.before.abs().max(self.total.after.abs())
    }
}

/// Lists the changes whose frames the flame graph marks: the numbered suspects, and then the other
/// changes that touch a sampled function.
fn changes(triage: &Triage) -> Vec<Value> {
    let mut changes = Vec::new();
    for (index, suspect) in triage.suspects.iter().enumerate() {
        changes.push(json!({
            "suspect": index + 1,
            "place": name(&suspect.place.to_string()),
            "frames": names(&suspect.frames),
            "confidence": suspect.confidence,
        }));
    }

    for touch in &triage.touches {
        if triage.suspects.iter().all(|suspect| suspect.id != touch.id) {
            let place = name(&touch.place.to_string());
            changes.push(json!({"place": place, "frames": names(&touch.frames)}));
        }
    }
    changes
}

fn on_both_sides(value: f64) -> Pair<f64> {
    Pair::from_fn(|_| value)
}

/// Makes a name safe and short enough to show.
fn name(text: &str) -> String {
    shortened(&printable(text), LONGEST_NAME)
}

fn names(texts: &[String]) -> Value {
    texts.iter().map(|text| name(text)).collect()
}

//! What a page's scripts draw from. `page.js` has the same shape as types.

use hotdiff_schema::{Listing, Pair, Report, Tree, Triage, Unit, Verdict};
use serde_json::{Value, json};

use crate::printable::{printable, shortened};

/// The table has the costliest functions that fit this many bytes.
const TABLE_BYTES: usize = 1_500_000;
const BYTES_PER_ROW: usize = 100;
const LONGEST_NAME: usize = 500;

pub(crate) struct Data<'a> {
    metric: &'a str,
    unit: Unit,
    has_sides: bool,
    is_regression: bool,
    drift: f64,
    totals: Pair<f64>,
    tree: Option<&'a Tree>,
    triage: Option<&'a Triage>,
    functions: Vec<Row<'a>>,
}

struct Row<'a> {
    name: &'a str,
    module: Option<&'a str>,
    own: Pair<f64>,
    total: Pair<f64>,
    significant: bool,
}

impl<'a> Data<'a> {
    pub fn of_report(report: &'a Report, triage: Option<&'a Triage>) -> Self {
        let rows = report.functions.iter().map(|it| Row {
            name: &it.name,
            module: it.module.as_deref(),
            own: it.own,
            total: it.total,
            significant: it.significant,
        });
        Self {
            metric: &report.delta.metric,
            unit: report.delta.unit,
            has_sides: true,
            is_regression: report.verdict == Verdict::Regression,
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

    pub fn of_listing(Listing { top, tree, .. }: &'a Listing) -> Self {
        let both = |value| Pair::from_fn(|_| value);
        let rows = top.functions.iter().map(|it| Row {
            name: &it.name,
            module: it.module.as_deref(),
            own: both(it.own),
            total: both(it.total),
            significant: false,
        });
        Self {
            metric: &top.metric,
            unit: top.unit,
            has_sides: false,
            is_regression: false,
            drift: 1.0,
            totals: both(top.total),
            tree: tree.as_ref(),
            triage: None,
            functions: rows.collect(),
        }
    }

    pub(super) fn json(mut self) -> String {
        let size = |row: &Row<'_>| row.total.before.abs().max(row.total.after.abs());
        self.functions
            .sort_by(|one, other| size(other).total_cmp(&size(one)));
        let mut used = 0;
        let fitting = self.functions.iter().take_while(|row| {
            used += BYTES_PER_ROW + row.name.len().min(LONGEST_NAME);
            used <= TABLE_BYTES
        });
        let functions = fitting.map(|row| {
            json!([
                name(row.name),
                row.module.map(name),
                row.own,
                row.total,
                row.significant
            ])
        });
        let (suspects, touches) = self
            .triage
            .map_or((&[][..], &[][..]), |it| (&it.suspects[..], &it.touches[..]));
        let changes = suspects.iter().enumerate().map(|(at, it)| {
            json!({"suspect": at + 1, "place": name(&it.place.to_string()), "frames": names(&it.frames), "confidence": it.confidence})
        });
        let others = touches
            .iter()
            .filter(|touch| suspects.iter().all(|it| it.id != touch.id));
        let others = others
            .map(|it| json!({"place": name(&it.place.to_string()), "frames": names(&it.frames)}));
        let tree = self.tree.filter(|tree| tree.is_sound()).map(|tree| {
            json!({"names": names(&tree.names), "paths": tree.paths, "pruned": tree.pruned, "scatter": tree.scatter})
        });
        json!({
            "metric": name(self.metric),
            "unit": self.unit,
            "hasSides": self.has_sides,
            "isRegression": self.is_regression,
            "drift": self.drift,
            "totals": self.totals,
            "tree": tree,
            "changes": changes.chain(others).collect::<Vec<_>>(),
            "functions": functions.collect::<Vec<_>>(),
            "functionCount": self.functions.len(),
        })
        .to_string()
    }
}

fn name(text: &str) -> String {
    shortened(&printable(text), LONGEST_NAME)
}

fn names(texts: &[String]) -> Value {
    texts.iter().map(|text| name(text)).collect()
}

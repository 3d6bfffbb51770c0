//! Writes an excerpt of changed source, with what each line cost before and after.

use hotdiff_schema::{Excerpt, Unit, amount};
use maud::{Markup, html};

use super::{LONGEST_LINE, mark_class};
use crate::printable::{GAP_MARK, printable, shared_indent, shortened};

/// Writes a row for each line, without the indentation that all of them share.
pub(super) fn table(Excerpt { file, lines }: &Excerpt, unit: Unit) -> Markup {
    let costs = lines.iter().flat_map(|line| line.cost.iter());
    let largest_cost = costs.map(|cost| cost.abs()).fold(0.0, f64::max);
    let note = if largest_cost > 0.0 {
        "each line with all that it calls"
    } else {
        "no sample is on these lines"
    };

    let texts: Vec<_> = lines.iter().map(|line| printable(&line.text)).collect();
    let indent = shared_indent(&texts);

    html! {
        div.scrolls {
            table.excerpt {
                thead {
                    tr {
                        th { "before" }
                        th { "after" }
                        th { "line" }
                        th { (printable(file)) " " i { (note) } }
                    }
                }
                tbody {
                    @for (line, text) in lines.iter().zip(&texts) {
                        @let source = shortened(text.get(indent..).unwrap_or(""), LONGEST_LINE);
                        tr class=(mark_class(line.mark)) {
                            (cost_cell(line.cost.before, largest_cost, unit))
                            (cost_cell(line.cost.after, largest_cost, unit))
                            td { @if line.mark != GAP_MARK { (line.line) } }
                            td { (printable(&line.mark.to_string())) " " (source) }
                        }
                    }
                }
            }
        }
    }
}

/// Writes a cost over a bar, which fills the cell for the largest cost in the excerpt.
fn cost_cell(cost: f64, largest_cost: f64, unit: Unit) -> Markup {
    if cost == 0.0 {
        return html! { td {} };
    }
    let fill = format!("--fill:{:.0}%", 100.0 * cost.abs() / largest_cost);
    html! { td style=(fill) { (amount(cost, unit)) } }
}

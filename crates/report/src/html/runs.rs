//! Plots each run of both sides on one axis, so that noise can be seen beside the difference.

use hotdiff_schema::{Pair, Side, Unit, amount};

use super::escaped;

const LEFT: f64 = 70.0;
const WIDTH: f64 = 600.0;
const MOST_DRAWN: usize = 200;

pub(super) fn plot(name: &str, runs: &Pair<Vec<f64>>, unit: Unit) -> String {
    let all = || runs.iter().flatten().copied();
    let (least, most) = (all().fold(0.0, f64::min), all().fold(0.0, f64::max));
    let step = round_step((most - least) / 5.0, unit);
    let (first, last) = ((least / step).floor(), (most / step).floor() + 1.0);
    let x = |value: f64| LEFT + WIDTH * (value / step - first) / (last - first);

    let tick = |at: i32| {
        let (x, label) = (x(f64::from(at) * step), amount(f64::from(at) * step, unit));
        format!(
            r#"<path class="grid" d="M{x:.1} 4V84"/><text x="{x:.1}" y="102" text-anchor="middle">{label}</text>"#
        )
    };
    let row = |side: Side| {
        let (y, values, side) = (
            if side == Side::Before { 24 } else { 64 },
            &runs[side],
            side.name(),
        );
        let dot = |(at, value): (usize, &f64)| {
            // Runs that agree would hide each other.
            let y = if values.len() > 1 {
                y - 8 + 16 * at / (values.len() - 1)
            } else {
                y
            };
            let (x, value) = (x(*value), amount(*value, unit));
            format!(
                r#"<circle class="{side}" cx="{x:.1}" cy="{y}" r="4.5"><title>{side}, run {}: {value}</title></circle>"#,
                at + 1
            )
        };
        let dots: String = values
            .iter()
            .enumerate()
            .step_by(values.len() / MOST_DRAWN + 1)
            .map(dot)
            .collect();
        let mean = x(values.iter().sum::<f64>() / values.len().max(1) as f64);
        format!(
            r#"<text x="0" y="{}">{side}</text><path class="mean" d="M{mean:.1} {}v30"/>{dots}"#,
            y + 4,
            y - 15
        )
    };
    format!(
        r#"<figure class="runs"><svg viewBox="0 0 710 108" role="img" aria-label="The runs of both sides">{}{}</svg><figcaption>{}: a dot for each run, and a line at each side's mean.</figcaption></figure>"#,
        (first as i32..=last as i32)
            .take(12)
            .map(tick)
            .collect::<String>(),
        Side::BOTH.map(row).concat(),
        escaped(name),
    )
}

fn round_step(least: f64, unit: Unit) -> f64 {
    if !least.is_normal() {
        return 1.0;
    }
    let power = 10_f64.powf(least.log10().floor());
    match unit {
        Unit::Bytes => least.log2().ceil().exp2(),
        _ => {
            power
                * [1.0, 2.0, 5.0]
                    .into_iter()
                    .find(|it| it * power >= least)
                    .unwrap_or(10.0)
        }
    }
}

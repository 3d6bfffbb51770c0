//! Plots each run of both sides on one axis, so that noise can be seen beside the difference.
//!
//! Positions are in the units of the picture's `viewBox`, and all sizes were set by hand.

use hotdiff_schema::{Pair, Side, Unit, amount};
use maud::{Markup, html};

use crate::printable::printable;

/// Where the axis starts, which leaves room for the names of the sides.
const AXIS_LEFT: f64 = 70.0;
const AXIS_WIDTH: f64 = 600.0;
/// The axis is divided into about this many steps, which leaves room for their labels.
const WANTED_STEPS: f64 = 5.0;
/// This bounds the work for a saved report with absurd values.
const MOST_TICKS: usize = 12;
/// More dots than this would merge into a line, so only a sample of the runs is drawn.
const MOST_DOTS: usize = 200;
/// The dots of a side are spread over this height, because runs that agree would hide each other.
const DOT_SPREAD: usize = 16;

/// Draws a row of dots for each side, over a grid with labels.
pub(super) fn plot(name: &str, runs: &Pair<Vec<f64>>, unit: Unit) -> Markup {
    let axis = Axis::around(runs, unit);
    html! {
        figure.runs {
            svg viewBox="0 0 710 108" role="img" aria-label="The runs of both sides" {
                @for value in axis.ticks() {
                    @let x = axis.position(value);
                    path.grid d={ "M" (x) " 4V84" } {}
                    text x=(x) y="102" text-anchor="middle" { (amount(value, unit)) }
                }
                @for side in Side::BOTH {
                    (row(side, &runs[side], &axis, unit))
                }
            }
            figcaption {
                (printable(name)) ": a dot for each run, and a line at each side's mean."
            }
        }
    }
}

/// Draws one side: its name, a line at its mean, and a dot for each run.
fn row(side: Side, values: &[f64], axis: &Axis, unit: Unit) -> Markup {
    let middle = if side == Side::Before { 24 } else { 64 };
    let mean = values.iter().sum::<f64>() / values.len().max(1) as f64;
    let drawn = values
        .iter()
        .enumerate()
        .step_by(values.len() / MOST_DOTS + 1);

    html! {
        text x="0" y=(middle + 4) { (side.name()) }
        path.mean d={ "M" (axis.position(mean)) " " (middle - 15) "v30" } {}
        @for (index, &value) in drawn {
            @let y = dot_height(middle, index, values.len());
            circle class=(side.name()) cx=(axis.position(value)) cy=(y) r="4.5" {
                title { (side.name()) ", run " (index + 1) ": " (amount(value, unit)) }
            }
        }
    }
}

/// Spreads `count` dots evenly around the middle of their row, with the first run at the top.
fn dot_height(middle: usize, index: usize, count: usize) -> usize {
    if count > 1 {
        middle - DOT_SPREAD / 2 + DOT_SPREAD * index / (count - 1)
    } else {
        middle
    }
}

/// A horizontal axis that runs from `first_tick * step` to `last_tick * step`.
struct Axis {
    step: f64,
    first_tick: f64,
    last_tick: f64,
}

impl Axis {
    /// Makes an axis that holds zero and every run, so that distances can be read as ratios.
    fn around(runs: &Pair<Vec<f64>>, unit: Unit) -> Self {
        let least = runs.iter().flatten().copied().fold(0.0, f64::min);
        let most = runs.iter().flatten().copied().fold(0.0, f64::max);
        let step = round_step((most - least) / WANTED_STEPS, unit);
        Self {
            step,
            first_tick: (least / step).floor(),
            last_tick: (most / step).floor() + 1.0,
        }
    }

    /// Lists the values that get a grid line and a label.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let ticks = self.first_tick as i32..=self.last_tick as i32;
        ticks
            .take(MOST_TICKS)
            .map(|tick| f64::from(tick) * self.step)
    }

    /// Returns the x coordinate of a value, as it is written in an attribute.
    fn position(&self, value: f64) -> String {
        let steps = value / self.step - self.first_tick;
        let x = AXIS_LEFT + AXIS_WIDTH * steps / (self.last_tick - self.first_tick);
        format!("{x:.1}")
    }
}

/// Rounds a step up to one that gives short labels: a power of two for bytes, and otherwise 1, 2
/// or 5 times a power of ten.
fn round_step(least: f64, unit: Unit) -> f64 {
    if !least.is_normal() {
        return 1.0;
    }
    if unit == Unit::Bytes {
        return least.log2().ceil().exp2();
    }

    let power = 10_f64.powf(least.log10().floor());
    let factor = [1.0, 2.0, 5.0]
        .into_iter()
        .find(|factor| factor * power >= least);
    power * factor.unwrap_or(10.0)
}

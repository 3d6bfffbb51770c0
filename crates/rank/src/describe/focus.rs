//! Finds the few lines of a long part that hold its cost.
//!
//! A rewritten function of seventy lines usually has two guilty ones. Those are the lines that the
//! samples fall on, and the lines that set the values which they use, such as a pattern.
//!
//! A part is one run of adjacent lines of a change, and those few lines are its telling ones.

use hotdiff_change::{Line, tokens};

/// A reader takes in about this many lines at once. A part that is no longer is named whole.
pub(super) const MOST_LINES: u32 = 20;
/// The lines that are named must hold this share of the part's cost. It is set by hand.
const LEAST_SHARE: f64 = 0.6;
/// A line with a smaller share of the part's cost is ordinary work. It is set by hand.
const LEAST_SHARE_OF_LINE: f64 = 0.1;
/// Values are traced back this far, which reaches from the use of a match to its pattern.
const STEPS_BACK: usize = 2;

/// Returns the few lines of a long part that a report should point to, in order: the costliest
/// group of lines, and the lines above it that set the values which it uses. The first and the last
/// of them are fewer than [`MOST_LINES`] apart.
///
/// It returns `None`, so that the part is named whole, if the part is short enough to read, has no
/// cost, or has no such group that holds [`LEAST_SHARE`] of its cost.
pub(super) fn telling_lines(lines: &[Line], cost_of: impl Fn(&Line) -> f64) -> Option<Vec<&Line>> {
    let total: f64 = lines.iter().map(&cost_of).sum();
    if lines.len() <= MOST_LINES as usize || total <= 0.0 {
        return None;
    }

    let costly: Vec<_> = lines
        .iter()
        .filter(|line| cost_of(line) >= LEAST_SHARE_OF_LINE * total)
        .collect();
    let sum = |group: &[&Line]| group.iter().map(|line| cost_of(line)).sum::<f64>();
    // Each costly line starts a group, of itself and the costly lines that follow closely enough.
    let groups = (0..costly.len()).map(|first| within_reach(&costly[first..]));
    let costliest = groups.max_by(|one, other| sum(one).total_cmp(&sum(other)))?;
    if sum(costliest) < LEAST_SHARE * total {
        return None;
    }

    let mut telling = costliest.to_vec();
    // Each round puts in front the lines that set a name which the lines so far use.
    for _ in 0..STEPS_BACK {
        telling = [sources_of(&telling, lines), telling].concat();
    }
    Some(telling)
}

/// Returns those of `lines` that are above all the `users` and set a name which they use. Only
/// lines within [`MOST_LINES`] of the last user count, so that all can be read at once.
fn sources_of<'l>(users: &[&Line], lines: &'l [Line]) -> Vec<&'l Line> {
    let (Some(first), Some(last)) = (users.first(), users.last()) else {
        return Vec::new();
    };
    let used: Vec<_> = users
        .iter()
        .flat_map(|user| tokens::words(&user.code))
        .collect();

    lines
        .iter()
        .filter(|line| line.number < first.number && last.number - line.number < MOST_LINES)
        .filter(|line| name_set_by(line).is_some_and(|name| used.contains(&name)))
        .collect()
}

/// Returns the first of some lines, and those that follow within [`MOST_LINES`] of it.
fn within_reach<'a, 'l>(lines: &'a [&'l Line]) -> &'a [&'l Line] {
    let count = lines.partition_point(|line| line.number - lines[0].number < MOST_LINES);
    &lines[..count]
}

/// Returns the name that a line assigns to, as in `let name = …` or `name := …`.
fn name_set_by(line: &Line) -> Option<&str> {
    let (target, value) = line.code.split_once('=')?;
    // A type may follow the name.
    let target = target.split(':').next()?.trim_end();
    let name = tokens::words(target).last()?;
    // An operator before the `=`, as in `<=` or `+=`, or after it, as in `==` or `=>`, means that
    // this is no plain assignment.
    (target.ends_with(name) && !value.starts_with(['=', '>'])).then_some(name)
}

#[cfg(test)]
mod tests {
    use hotdiff_change::Source;

    use super::*;

    /// Takes a part of 60 lines whose 25th sets `pattern`, and returns its telling lines.
    fn telling(costs: &[(u32, f64)]) -> Option<Vec<u32>> {
        let line = |number| match number {
            23 => "text: str = read()\n",
            24 => "other = 1\n",
            25 => "pattern = compile(text)\n",
            26 => "assert pattern == text\n",
            _ => "step(pattern)\n",
        };
        let source = Source::parse("a.py", &(1..=60).map(line).collect::<String>());
        let cost_of = |line: &Line| {
            let known = costs.iter().find(|(number, _)| *number == line.number);
            known.map_or(0.1, |(_, cost)| *cost)
        };

        let telling = telling_lines(source.lines_in(1..=60), cost_of)?;
        Some(telling.iter().map(|line| line.number).collect())
    }

    #[test]
    fn the_costly_lines_come_with_the_lines_that_set_their_pattern() {
        assert_eq!(
            telling(&[(30, 50.0), (34, 30.0), (58, 15.0)]),
            Some(vec![23, 25, 30, 34])
        );
    }

    #[test]
    fn a_source_that_is_too_far_above_is_left_out() {
        assert_eq!(telling(&[(50, 50.0)]), Some(vec![50]));
    }

    #[test]
    fn a_cost_that_is_spread_out_has_no_telling_lines() {
        assert_eq!(telling(&[]), None);
        assert_eq!(telling(&[(2, 50.0), (50, 50.0)]), None);
    }
}

//! Cells as a spreadsheet saves them, in the spelling of its locale.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

#[rustfmt::skip]
const TRUTHS: [[&str; 2]; 12] = [
    ["true", "false"], ["1", "0"], ["yes", "no"], ["wahr", "falsch"], ["vrai", "faux"],
    ["verdadero", "falso"], ["vero", "falso"], ["verdadeiro", "falso"], ["waar", "onwaar"],
    ["sant", "falskt"], ["prawda", "fałsz"], ["истина", "ложь"],
];

static GROUPED: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        pattern(r"^[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?$"),
        pattern(r"^[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$"),
    ]
});

pub(super) fn truth(cell: &str) -> Option<bool> {
    let cell = cell.to_lowercase();
    TRUTHS
        .iter()
        .find_map(|words| words.iter().position(|word| *word == cell))
        .map(|at| at == 0)
}

/// The mark that groups the digits of a column of mostly whole numbers, if one does. `Err` has
/// a cell if its mark could as well be a decimal one.
pub(super) fn grouping_mark<'a>(cells: &[&'a str], delimiter: u8) -> Result<Option<char>, &'a str> {
    for (mark, shape) in ['.', ','].into_iter().zip(GROUPED.iter()) {
        let marked: Vec<_> = cells.iter().filter(|cell| cell.contains(mark)).collect();
        if marked.is_empty() || !marked.iter().all(|cell| shape.is_match(cell)) {
            continue;
        }
        let has_one_mark =
            |cell: &&str| cell.contains(mark) && cell.matches(['.', ',']).count() == 1;
        // Locales that separate cells by semicolons do so because they write decimal commas.
        let is_local_decimal = delimiter == if mark == ',' { b';' } else { b',' };
        return match cells.iter().all(has_one_mark) {
            false => Ok(Some(mark)),
            true if is_local_decimal || cells.iter().all(|cell| cell.ends_with("000")) => Ok(None),
            true => Err(marked[0]),
        };
    }
    Ok(None)
}

pub(super) fn number(cell: &str, grouping: Option<char>) -> Option<f64> {
    let is_kept = |letter: &char| {
        Some(*letter) != grouping && !letter.is_whitespace() && !"'’".contains(*letter)
    };
    let plain: String = cell
        .chars()
        .filter(is_kept)
        .map(|it| if it == ',' { '.' } else { it })
        .collect();
    plain
        .parse()
        .ok()
        .filter(|number| (0.0..1e15).contains(number))
}

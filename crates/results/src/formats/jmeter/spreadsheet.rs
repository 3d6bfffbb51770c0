//! Reads the cells of a JMeter log that may have been saved again by a spreadsheet, which writes
//! numbers as its locale does, and `true` in capitals.

use std::sync::LazyLock;

use regex::Regex;

use super::NUMBER_LIMIT;
use crate::pattern;

/// Each mark that can group digits, with the shape of a number that is grouped by it.
static GROUPED: LazyLock<[(char, Regex); 2]> = LazyLock::new(|| {
    [
        ('.', pattern(r"^[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?$")),
        (',', pattern(r"^[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$")),
    ]
});

/// Reads true or false in any letter case. A word of another language is not guessed at.
pub(super) fn truth(cell: &str) -> Option<bool> {
    match cell.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Finds the mark that groups the digits of a column of mostly whole numbers, if one does. If the
/// mark could as well be a decimal one, as in a column that is all like `1.202`, the error has a
/// cell that shows it.
pub(super) fn grouping_mark<'a>(cells: &[&'a str], delimiter: u8) -> Result<Option<char>, &'a str> {
    let Some(&(mark, _)) = GROUPED.iter().find(|(mark, shape)| {
        let mut marked = cells.iter().filter(|cell| cell.contains(*mark)).peekable();
        marked.peek().is_some() && marked.all(|cell| shape.is_match(cell))
    }) else {
        return Ok(None);
    };

    // A column with three decimals has exactly one mark in every cell.
    let could_be_decimal = cells
        .iter()
        .all(|cell| cell.contains(mark) && cell.matches(['.', ',']).count() == 1);
    // Locales that separate cells by semicolons do so because they write decimal commas.
    let is_local_decimal = delimiter == if mark == ',' { b';' } else { b',' };

    if !could_be_decimal {
        Ok(Some(mark))
    } else if is_local_decimal || cells.iter().all(|cell| cell.ends_with("000")) {
        Ok(None)
    } else {
        Err(cells[0])
    }
}

/// Reads a number that is not negative. Spaces, apostrophes and the `grouping` mark are dropped,
/// and a comma that is left is a decimal one.
pub(super) fn number(cell: &str, grouping: Option<char>) -> Option<f64> {
    let groups_digits =
        |letter: char| Some(letter) == grouping || letter.is_whitespace() || "'’".contains(letter);
    let plain = cell.replace(groups_digits, "").replace(',', ".");

    plain
        .parse()
        .ok()
        .filter(|number| (0.0..NUMBER_LIMIT).contains(number))
}

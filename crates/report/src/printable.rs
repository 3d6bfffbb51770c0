//! Makes names and source lines safe and short enough to show, in any format.

use hotdiff_schema::QuotedLine;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The mark of a quoted line that stands for lines that were left out.
pub(crate) const GAP_MARK: char = '…';

/// Tells whether a terminal would obey a character, or reorder the text around it.
pub(crate) fn is_active(letter: char) -> bool {
    let sets_direction = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let ends_line = matches!(letter, '\u{2028}' | '\u{2029}');
    letter.is_control() || sets_direction || ends_line
}

/// Spells out the characters that a terminal would obey, or that reorder the text around them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\t' => safe.push_str("    "),
            _ if is_active(letter) => safe.extend(letter.escape_default()),
            _ => safe.push(letter),
        }
    }
    safe
}

/// A line of a quoted diff, ready to be shown.
pub(crate) struct DiffLine {
    /// The mark of the [`QuotedLine`], from which an output chooses a style.
    pub mark: char,
    /// The mark, a space, and the source.
    pub text: String,
}

/// Makes the lines of a quoted diff printable, removes the indentation that they all share, and
/// shortens the source to `width` columns.
pub(crate) fn diff_lines(quote: &[QuotedLine], width: usize) -> Vec<DiffLine> {
    let source: Vec<_> = quote
        .iter()
        .filter(|line| line.mark != GAP_MARK)
        .map(|line| printable(&line.text))
        .collect();
    let indent = shared_indent(&source);

    let mut lines = Vec::new();
    for line in quote {
        let text = printable(&line.text);
        let removed = if line.mark == GAP_MARK { 0 } else { indent };
        let text = shortened(text.get(removed..).unwrap_or(""), width);
        lines.push(DiffLine {
            mark: line.mark,
            text: format!("{} {text}", printable(&line.mark.to_string())),
        });
    }
    lines
}

/// Counts the spaces that every line starts with. Blank lines are left out.
pub(crate) fn shared_indent(lines: &[String]) -> usize {
    let indents = lines
        .iter()
        .filter_map(|line| line.find(|letter| letter != ' '));
    indents.min().unwrap_or(0)
}

/// Cuts text to `width` columns and ends it with an ellipsis, because one line of minified source
/// would fill the screen. Its bytes are limited too, since some characters take no column.
pub(crate) fn shortened(text: &str, width: usize) -> String {
    let most_bytes = width * char::MAX.len_utf8();
    if text.len() <= width || (text.width() <= width && text.len() <= most_bytes) {
        return text.to_owned();
    }

    let mut used = 0;
    let fitting = text.chars().take_while(|letter| {
        used += letter.width().unwrap_or(0).max(1);
        used < width
    });
    fitting.chain(['…']).collect()
}

//! Makes names and source lines safe and short enough to show, in any format.

use hotdiff_schema::QuotedLine;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether a terminal would obey a character, or reorder the text around it.
pub(crate) fn is_active(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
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

/// Each with its mark, and without the indentation that all share.
pub(crate) fn diff_lines(quote: &[QuotedLine], width: usize) -> Vec<(char, String)> {
    let source = |line: &QuotedLine| {
        if line.mark == '…' {
            String::new()
        } else {
            printable(&line.text)
        }
    };
    let shared = shared_indent(&quote.iter().map(source).collect::<Vec<_>>());
    let line = |line: &QuotedLine| {
        let text = printable(&line.text);
        let text = if line.mark == '…' {
            &text
        } else {
            text.get(shared..).unwrap_or("")
        };
        (
            line.mark,
            format!(
                "{} {}",
                printable(&line.mark.to_string()),
                shortened(text, width)
            ),
        )
    };
    quote.iter().map(line).collect()
}

pub(crate) fn shared_indent(lines: &[String]) -> usize {
    let indent = |line: &String| line.find(|letter| letter != ' ');
    lines.iter().filter_map(indent).min().unwrap_or(0)
}

/// A line of minified source would fill the screen.
pub(crate) fn shortened(code: &str, width: usize) -> String {
    if code.len() <= width || (code.width() <= width && code.len() <= 4 * width) {
        return code.to_owned();
    }
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0).max(1);
        used < width
    };
    code.chars().take_while(fits).chain(['…']).collect()
}

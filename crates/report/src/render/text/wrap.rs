//! Turns styled spans into words, for textwrap to break into lines.

use anstyle::{AnsiColor, Style};
use textwrap::core::Fragment;
use textwrap::wrap_algorithms::wrap_first_fit;
use unicode_width::UnicodeWidthStr;

use super::shorten::shorten;
use super::{Screen, styled};
use crate::document::{Span, Tone};
use crate::printable::printable;

impl Screen<'_> {
    /// Breaks a paragraph into lines at the spaces of its plain text. Code stays whole, so that it
    /// can be copied.
    pub(super) fn wrap(&self, spans: &[Span], first_indent: &str, indent: &str) -> Vec<String> {
        let words = self.words(spans);
        let room = [first_indent, indent].map(|indent| (self.width - indent.len()) as f64);

        let mut lines = Vec::new();
        for words_of_line in wrap_first_fit(&words, &room) {
            let indent = if lines.is_empty() {
                first_indent
            } else {
                indent
            };
            let text: String = words_of_line.iter().map(|word| &*word.styled).collect();
            lines.push(format!("{indent}{text}"));
        }
        lines
    }

    /// Splits spans after each space of plain text. A word can cross spans, as a function's name
    /// and the comma after it do.
    fn words(&self, spans: &[Span]) -> Vec<Word> {
        let mut words = Vec::new();
        let mut word = Word::default();
        for span in spans {
            match span {
                Span::Plain(text) => {
                    for piece in printable(text).split_inclusive(' ') {
                        word.push(piece, Style::new());
                        if piece.ends_with(' ') {
                            words.push(std::mem::take(&mut word));
                        }
                    }
                }
                Span::Code(text) => {
                    // A third of the line is kept for the words around a long name.
                    let name = shorten(text, self.width * 2 / 3, &self.names);
                    word.push(&printable(&name), AnsiColor::Cyan.on_default());
                }
                Span::Strong(text, tone) => word.push(&printable(text), strong_style(*tone)),
            }
        }

        if !word.styled.is_empty() {
            words.push(word);
        }
        words
    }
}

/// Text that stays on one line, with the space that follows it.
#[derive(Debug, Default)]
struct Word {
    /// The text with its escape sequences.
    styled: String,
    /// The text without them, which is what takes room.
    visible: String,
}

impl Word {
    fn push(&mut self, text: &str, style: Style) {
        self.styled.push_str(&styled(text, style));
        self.visible.push_str(text);
    }
}

impl Fragment for Word {
    fn width(&self) -> f64 {
        self.visible.trim_end().width() as f64
    }

    fn whitespace_width(&self) -> f64 {
        self.visible.width() as f64 - self.width()
    }

    /// Words are never hyphenated, so ending a line takes no room.
    fn penalty_width(&self) -> f64 {
        0.0
    }
}

fn strong_style(tone: Tone) -> Style {
    match tone {
        Tone::Good => AnsiColor::Green.on_default().bold(),
        Tone::Unsure => AnsiColor::Yellow.on_default().bold(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
        Tone::Neutral => Style::new().bold(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{code, plain};

    #[test]
    fn code_and_the_comma_after_it_stay_on_one_line() {
        let screen = Screen {
            width: 12,
            names: Vec::new(),
            keeps_cells_whole: false,
        };
        let lines = screen.wrap(&[plain("It is "), code("<A as>"), plain(", ok")], "", " ");

        let name = styled("<A as>", AnsiColor::Cyan.on_default());
        assert_eq!(lines, ["It is ".to_owned(), format!(" {name}, ok")]);
    }
}

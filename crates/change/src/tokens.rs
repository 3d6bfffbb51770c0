//! Splits code into tokens, well enough for any language once its comments are gone.

/// Splits a line into words, quoted strings and single marks.
pub fn tokens(code: &str) -> impl Iterator<Item = &str> {
    let mut rest = code;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let length = match first {
            _ if is_word_letter(first) => rest
                .find(|letter| !is_word_letter(letter))
                .unwrap_or(rest.len()),
            '"' => quoted_length(rest).unwrap_or(1),
            // A lone one starts a lifetime in Rust.
            '\'' => quoted_length(rest)
                .filter(|length| *length <= 4 || !rest[1..].starts_with(char::is_alphabetic))
                .unwrap_or(1),
            _ => first.len_utf8(),
        };

        let token = &rest[..length];
        rest = &rest[length..];
        Some(token)
    })
}

/// Lists the identifiers and keywords of a line.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    tokens(code).filter(|token| is_word(token))
}

/// Returns whether a token is an identifier or a keyword.
pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| is_word_letter(first) && !first.is_ascii_digit())
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Returns the length in bytes of the quoted string that `text` starts with, both quotes included,
/// or `None` if it is not closed. A backslash escapes the next byte.
pub fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut index = 1;
    while *bytes.get(index)? != bytes[0] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_whole_and_lifetimes_are_not_strings() {
        let found: Vec<_> = tokens(r#"f::<'a, 'b>(" x\" ", ' ', 1e3)"#).collect();
        assert_eq!(
            found.join("|"),
            r#"f|:|:|<|'|a|,|'|b|>|(|" x\" "|,|' '|,|1e3|)"#
        );
    }
}

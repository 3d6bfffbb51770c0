//! Keeps the user's text as text in the shell commands that a report shows.

/// Joins words into one line for a POSIX shell, with each quoted as it needs.
pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    // The only error is for a zero byte, and those are allowed. No argument can hold one, but the
    // recipe of a saved report must be shown whole, whatever is in it.
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter
        .join(words.iter().map(AsRef::as_ref))
        .unwrap_or_default()
}

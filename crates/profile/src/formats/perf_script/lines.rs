//! Parses the kinds of line that `perf script` prints.
//!
//! Its `-F` option can leave out any field, and nothing in the text says which are there. So each
//! field is told by its shape and by its neighbours.

/// The first line of a sample.
///
/// ```text
/// comm pid/tid [cpu] seconds: period event: rest
/// ```
#[derive(Debug, Default, PartialEq)]
pub(super) struct Header<'a> {
    /// The thread's name.
    pub comm: &'a str,
    pub pid: Option<u64>,
    pub tid: Option<u64>,
    pub seconds: Option<f64>,
    /// How much of the event the sample stands for.
    pub period: Option<f64>,
    pub event: Option<&'a str>,
    /// The sample's one frame if there are no call chains, or a tracepoint's fields.
    pub rest: &'a str,
}

/// One frame of a sample.
///
/// ```text
/// address symbol+offset (module)
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Call<'a> {
    pub symbol: &'a str,
    pub module: Option<&'a str>,
    pub inlined: bool,
    /// The file and line, which `-F +srcline` prints on the line below.
    pub source: Option<(&'a str, u32)>,
}

const INLINED: &str = "(inlined)";

/// The time and the event are looked for at only this many of a line's first colons that end a
/// word. The first is not enough, because a thread's name can have such colons too.
const COLONS_TRIED: usize = 4;

impl<'a> Header<'a> {
    /// Parses a line that has at least a thread id or a time.
    ///
    /// A thread's name can hold anything, so the line cannot be read from its start. The fields are
    /// found outwards from the colon after the time, or else from the one after the event.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut splits = line
            .match_indices(':')
            .map(|(colon, _)| (&line[..colon], &line[colon + 1..]))
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '\t']))
            .take(COLONS_TRIED);
        let (mut front, mut header) = splits
            .clone()
            .find_map(|(front, rest)| Self::around_time(front, rest))
            .or_else(|| splits.find_map(|(front, rest)| Self::around_event(front, rest)))
            .unwrap_or((line, Self::default()));

        take_last_word(&mut front, parse_cpu);
        let ids = take_last_word(&mut front, parse_ids);
        (header.pid, header.tid) = ids.unwrap_or_default();
        header.comm = front.trim();
        (ids.is_some() || header.seconds.is_some()).then_some(header)
    }

    /// Tells whether it has a field that other text does not have by chance.
    pub fn is_certain(&self) -> bool {
        self.seconds.is_some() || self.event.is_some()
    }

    /// Reads the two sides of a colon as `... seconds` and `period event: rest`. It returns the
    /// text before the time, and a header with the fields from there on.
    fn around_time(mut front: &'a str, rest: &'a str) -> Option<(&'a str, Self)> {
        let seconds = take_last_word(&mut front, |word| {
            word.contains('.').then(|| parse_number(word))?
        })?;

        let mut remainder = rest;
        let number = take_first_word(&mut remainder, parse_number);
        let event = take_first_word(&mut remainder, |word| word.strip_suffix(':'));

        // Without an event, a number is the period unless it is the address of a frame. It is the
        // address if the text after it has none of its own.
        let is_address =
            event.is_none() && !remainder.trim().is_empty() && Call::parse(remainder).is_none();
        let (period, rest) = if is_address {
            (None, rest)
        } else {
            (number, remainder)
        };

        let header = Self {
            seconds: Some(seconds),
            period,
            event,
            rest: rest.trim(),
            ..Self::default()
        };
        Some((front, header))
    }

    /// Reads the two sides of a colon as `... period event` and `rest`, for a line without a time.
    /// It returns the text before those fields, and a header that has them.
    fn around_event(mut front: &'a str, rest: &'a str) -> Option<(&'a str, Self)> {
        // An event comes after a thread id, a CPU or a period.
        let event = take_last_word(&mut front, Some)?;
        if !front.ends_with(|last: char| last.is_ascii_digit() || last == ']') {
            return None;
        }

        // A number is the period only if an id or a CPU comes before it. Otherwise it is the id.
        let mut before_number = front;
        let number = take_last_word(&mut before_number, parse_number);
        let (_, word) = split_last_word(before_number);
        let (front, period) = if parse_cpu(word).is_some() || parse_ids(word).is_some() {
            (before_number, number)
        } else {
            (front, None)
        };

        let header = Self {
            period,
            event: Some(event),
            rest: rest.trim(),
            ..Self::default()
        };
        Some((front, header))
    }
}

impl<'a> Call<'a> {
    /// Parses a line that starts with a hexadecimal address. The address and the offset are
    /// dropped, because perf has already found their symbol.
    pub fn parse(mut line: &'a str) -> Option<Self> {
        take_first_word(&mut line, |word| u64::from_str_radix(word, 16).ok())?;
        let (symbol, module) = split_module(line.trim());
        let symbol = match symbol.rsplit_once("+0x") {
            Some((name, offset)) if u64::from_str_radix(offset, 16).is_ok() => name,
            _ => symbol,
        };

        // An inlined call has `(inlined)` in place of its module.
        let inlined = module == Some("inlined");
        Some(Self {
            symbol,
            module: module.filter(|_| !inlined),
            inlined,
            source: None,
        })
    }

    /// Takes in the line below the call, and tells whether it was a source line. That is
    /// `file:line`, or `module[address]` or `??` where perf found none.
    pub fn add_source(&mut self, line: &'a str) -> bool {
        let bare = line.strip_suffix(INLINED).unwrap_or(line).trim();
        let place = bare
            .split(" (discriminator")
            .next()
            .and_then(|place| place.rsplit_once(':'));
        match place.and_then(|(file, number)| Some((file, number.parse().ok()?))) {
            Some((file, number)) => self.source = (number > 0).then_some((file, number)),
            None if bare.ends_with(']') || bare.starts_with("??") => {}
            None => return false,
        }
        self.inlined |= line.ends_with(INLINED);
        true
    }
}

/// Splits `symbol (module)`. Both can have parentheses of their own, as in `f(int) (/a (deleted))`,
/// so the module is the last balanced pair, if that starts a word.
fn split_module(text: &str) -> (&str, Option<&str>) {
    let mut depth = 0;
    let opening = text.bytes().rposition(|byte| {
        depth += i64::from(byte == b')') - i64::from(byte == b'(');
        depth <= 0
    });

    match opening.and_then(|opening| text.split_at_checked(opening)) {
        Some((symbol, module))
            if text.ends_with(')') && (symbol.is_empty() || symbol.ends_with([' ', '\t'])) =>
        {
            (symbol.trim_end(), Some(&module[1..module.len() - 1]))
        }
        _ => (text, None),
    }
}

/// Returns the text before the last word, and that word.
fn split_last_word(text: &str) -> (&str, &str) {
    let text = text.trim_end();
    text.rsplit_once([' ', '\t']).unwrap_or(("", text))
}

/// Parses the last word, and removes it from the text if `parse` accepts it.
fn take_last_word<'a, T>(text: &mut &'a str, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
    let (front, word) = split_last_word(text);
    parse(word).inspect(|_| *text = front.trim_end())
}

/// Parses the first word, and removes it from the text if `parse` accepts it.
fn take_first_word<'a, T>(text: &mut &'a str, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
    let trimmed = text.trim_start();
    let (word, rest) = trimmed.split_once([' ', '\t']).unwrap_or((trimmed, ""));
    parse(word).inspect(|_| *text = rest)
}

/// Parses digits with an optional point. A plain `parse` would accept `inf`, and the address `1e5`.
fn parse_number(word: &str) -> Option<f64> {
    word.bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
        .then(|| word.parse().ok())?
}

/// Parses a CPU's number, such as `[003]`.
fn parse_cpu(word: &str) -> Option<i32> {
    word.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

/// Parses `pid/tid`, or `tid` alone. An id of -1 stands for a thread that has exited, and is
/// returned as unknown.
fn parse_ids(word: &str) -> Option<(Option<u64>, Option<u64>)> {
    let id = |digits: &str| digits.parse::<i64>().ok().map(|id| u64::try_from(id).ok());
    match word.split_once('/') {
        Some((pid, tid)) => Some((id(pid)?, id(tid)?)),
        None => Some((None, id(word)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_field_of_a_header_can_be_missing() {
        for (line, expected) in [
            ("app 7 [001] 1.5: 250 cycles:u: ", "app|7|1.5|250|cycles:u|"),
            (
                "Web Worker 12 6/7 1.5: cycles:",
                "Web Worker 12|7|1.5|0|cycles|",
            ),
            (
                "  kworker/0: 7 1.5: 9 cycles: ff f (/a)",
                "kworker/0:|7|1.5|9|cycles|ff f (/a)",
            ),
            ("app 7 cpu-clock: ", "app|7|0|0|cpu-clock|"),
            ("app 7 250 cpu-clock: ", "app|7|0|250|cpu-clock|"),
            (
                "app 7 1.5: 401000 main (/a)",
                "app|7|1.5|0||401000 main (/a)",
            ),
            ("app 7 1.5: 250", "app|7|1.5|250||"),
            (
                "app 7 [2] 1.5: sched:sched_switch: a: b",
                "app|7|1.5|0|sched:sched_switch|a: b",
            ),
            ("app 6/7", "app|7|0|0||"),
        ] {
            let Header {
                comm,
                tid,
                seconds,
                period,
                event,
                rest,
                ..
            } = Header::parse(line).unwrap();
            let (tid, event) = (tid.unwrap(), event.unwrap_or(""));
            let (seconds, period) = (seconds.unwrap_or(0.0), period.unwrap_or(0.0));
            assert_eq!(
                format!("{comm}|{tid}|{seconds}|{period}|{event}|{rest}"),
                expected
            );
        }
    }

    #[test]
    fn a_symbol_keeps_its_own_brackets() {
        for (line, symbol, module) in [
            (
                "\t1f add(int, int)+0x1f (/a b/c (deleted))",
                "add(int, int)",
                Some("/a b/c (deleted)"),
            ),
            ("\t1f add(int)", "add(int)", None),
            ("\t1f ([unknown])", "", Some("[unknown]")),
            ("\t1f é)", "é)", None),
        ] {
            let call = Call::parse(line).unwrap();
            assert_eq!((call.symbol, call.module), (symbol, module));
        }
    }
}

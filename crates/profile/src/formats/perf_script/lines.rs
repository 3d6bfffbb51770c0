//! The kinds of line that `perf script` prints. `-F` can leave out any field of them.

/// `comm pid/tid [cpu] time: period event: rest`
#[derive(Debug, Default, PartialEq)]
pub(super) struct Header<'a> {
    pub comm: &'a str,
    pub pid: Option<u64>,
    pub tid: Option<u64>,
    pub seconds: Option<f64>,
    pub period: Option<f64>,
    pub event: Option<&'a str>,
    /// The sample's one frame if there are no call chains, or a tracepoint's fields.
    pub rest: &'a str,
}

/// `address symbol+offset (module)`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Call<'a> {
    pub symbol: &'a str,
    pub module: Option<&'a str>,
    pub inlined: bool,
    /// From the line below it, with `-F +srcline`.
    pub source: Option<(&'a str, u32)>,
}

const INLINED: &str = "(inlined)";

impl<'a> Header<'a> {
    /// A thread's name can hold anything, so fields are found from the time or the event.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut header = Self::default();
        let mut front = line;
        let colons = line
            .match_indices(':')
            .map(|(at, _)| (&line[..at], &line[at + 1..]));
        let mut fields = colons
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '\t']))
            .take(4);
        let timed = fields.clone().find_map(|(mut front, rest)| {
            let seconds = pop(&mut front, |word| {
                word.contains('.').then(|| number(word))?
            })?;
            Some((front, seconds, rest))
        });
        if let Some((before, seconds, mut rest)) = timed {
            header.seconds = Some(seconds);
            let mut ahead = rest;
            let period = shift(&mut ahead, number);
            header.event = shift(&mut ahead, |word| word.strip_suffix(':'));
            // Without an event, a number is the period unless it is the address of a frame.
            let is_address = !ahead.trim().is_empty() && Call::parse(ahead).is_none();
            if header.event.is_some() || !is_address {
                (header.period, rest) = (period, ahead);
            }
            (front, header.rest) = (before, rest.trim());
        } else if let Some((before, event, rest)) = fields.find_map(|(mut front, rest)| {
            let event = pop(&mut front, Some)?;
            front
                .ends_with(|last: char| last.is_ascii_digit() || last == ']')
                .then_some((front, event, rest))
        }) {
            (front, header.event, header.rest) = (before, Some(event), rest.trim());
            let mut ahead = front;
            let period = pop(&mut ahead, number);
            if pop(&mut { ahead }, |word| cpu(word).or(ids(word).map(drop))).is_some() {
                (front, header.period) = (ahead, period);
            }
        }
        pop(&mut front, cpu);
        let ids = pop(&mut front, ids);
        (header.pid, header.tid) = ids.unwrap_or_default();
        header.comm = front.trim();
        (ids.is_some() || header.seconds.is_some()).then_some(header)
    }

    /// Whether it has a field that other text does not have by chance.
    pub fn is_certain(&self) -> bool {
        self.seconds.is_some() || self.event.is_some()
    }
}

impl<'a> Call<'a> {
    pub fn parse(mut line: &'a str) -> Option<Self> {
        shift(&mut line, |word| u64::from_str_radix(word, 16).ok())?;
        let (symbol, module) = split_module(line.trim());
        let symbol = match symbol.rsplit_once("+0x") {
            Some((name, offset)) if u64::from_str_radix(offset, 16).is_ok() => name,
            _ => symbol,
        };
        let inlined = module == Some("inlined");
        Some(Self {
            symbol,
            module: module.filter(|_| !inlined),
            inlined,
            source: None,
        })
    }

    /// Takes in `file:line` or `module[address]`. False if the line is neither.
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

/// The module is the last bracket, which can hold more, as in `(/tmp/a (deleted))`.
fn split_module(text: &str) -> (&str, Option<&str>) {
    let mut depth = 0;
    let opening = text.bytes().rposition(|byte| {
        depth += i64::from(byte == b')') - i64::from(byte == b'(');
        depth <= 0
    });
    match opening.map(|at| text.split_at_checked(at)) {
        Some(Some((symbol, module)))
            if text.ends_with(')') && (symbol.is_empty() || symbol.ends_with([' ', '\t'])) =>
        {
            (symbol.trim_end(), Some(&module[1..module.len() - 1]))
        }
        _ => (text, None),
    }
}

/// Removes the last word, if `parse` accepts it.
fn pop<'a, T>(text: &mut &'a str, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
    let (front, word) = text
        .trim_end()
        .rsplit_once([' ', '\t'])
        .unwrap_or(("", text.trim_end()));
    parse(word).inspect(|_| *text = front.trim_end())
}

/// Removes the first word, if `parse` accepts it.
fn shift<'a, T>(text: &mut &'a str, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
    let (word, rest) = text
        .trim_start()
        .split_once([' ', '\t'])
        .unwrap_or((text.trim_start(), ""));
    parse(word).inspect(|_| *text = rest)
}

fn number(word: &str) -> Option<f64> {
    word.bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
        .then(|| word.parse().ok())?
}

fn cpu(word: &str) -> Option<()> {
    word.strip_prefix('[')?
        .strip_suffix(']')?
        .parse::<i32>()
        .ok()
        .map(drop)
}

/// `pid/tid`, or `tid` alone. -1 stands for a thread that has exited.
fn ids(word: &str) -> Option<(Option<u64>, Option<u64>)> {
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

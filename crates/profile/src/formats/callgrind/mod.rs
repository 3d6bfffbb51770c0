//! The format of Valgrind's callgrind and cachegrind, which Xdebug and others also write.
//! Its grammar is in the Valgrind manual, "Callgrind Format Specification".

mod paths;

use hotdiff_schema::{ReadWarning, Unit};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Reader, Syntax};
use crate::error::SkippedLines;
use crate::{Counting, Format, Metric, Profile, ReadError, limits};

impl Format {
    /// The output of Valgrind's callgrind and cachegrind.
    pub const CALLGRIND: Self = Self {
        name: "callgrind",
        has_sample_times: false,
        sampler_runs_inside_program: false,
        may_need_binaries: false,
    };
}

pub(super) const READER: Reader = Reader {
    format: Format::CALLGRIND,
    listed_as: "callgrind",
    syntax: Syntax::Text {
        recognizes,
        read: |text, _| read(text),
    },
};

const HEADER_LINES: usize = 100;

fn recognizes(text: &str) -> bool {
    let lines = super::lines(text)
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let mut header = lines
        .take(HEADER_LINES)
        .take_while(|line| line.starts_with('#') || line.contains(':'));
    header.any(|line| line.starts_with("events:"))
}

fn read(text: &str) -> Result<Profile, ReadError> {
    let mut parser = Parser {
        line_column: Some(0),
        position: vec![0],
        ..Parser::default()
    };
    let mut profile = Profile::new(Format::CALLGRIND);
    let mut skipped = SkippedLines::default();
    let mut lacks_totals = false;
    for (index, line) in super::lines(text).map(str::trim).enumerate() {
        let key_end = line
            .find(|letter: char| !letter.is_ascii_alphabetic())
            .unwrap_or(0);
        let (key, rest) = line.split_at(key_end);
        let understood = match (key, rest.as_bytes().first()) {
            ("", None | Some(b'#')) => Some(()),
            ("", _) => parser.costs(line),
            (_, Some(b'=')) => parser.specification(key, rest[1..].trim()),
            (_, Some(b':')) => {
                let value = rest[1..].trim();
                match key {
                    "events" => parser.events(value)?,
                    "positions" => parser.positions(value),
                    "cmd" => {
                        let words = value.split_whitespace().map(str::to_owned);
                        profile.capture.command = Some(words.collect());
                    }
                    // Valgrind ends every file with its totals.
                    "creator" => lacks_totals = value.starts_with("callgrind-"),
                    "totals" => lacks_totals = false,
                    _ => {}
                }
                Some(())
            }
            _ => None,
        };
        if understood.is_none() {
            skipped.add(index);
        }
    }
    let is_simulated = parser.events.contains(&"Ir");
    let events = parser.events.iter().map(|event| {
        let (unit, factor) = unit_of(event);
        let is_exact = is_simulated && !event.starts_with("sys");
        let counting = if is_exact {
            Counting::Exact
        } else {
            Counting::Unknown
        };
        (
            profile.add_metric(Metric {
                name: (*event).to_owned(),
                unit,
                counting,
            }),
            factor,
        )
    });
    let events: Vec<_> = events.collect();
    paths::add_samples(&parser.graph, &events, &mut profile);
    profile.warnings.extend(skipped.warning());
    profile
        .warnings
        .extend(lacks_totals.then_some(ReadWarning::Truncated));
    profile
        .warnings
        .extend((!parser.graph.calls.is_empty()).then_some(ReadWarning::EstimatedPaths));
    Ok(profile)
}

/// Who calls whom, and what each line costs.
#[derive(Default)]
struct Graph<'a> {
    /// Each is an object file and a name.
    functions: IndexSet<(&'a str, &'a str), FxBuildHasher>,
    /// A line's own cost of each event.
    lines: IndexMap<Site<'a>, Vec<f64>, FxBuildHasher>,
    /// The cost of the first event in a function, callees included, when a site calls it.
    calls: IndexMap<(Site<'a>, usize), f64, FxBuildHasher>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site<'a> {
    function: usize,
    file: &'a str,
    line: u32,
    /// The instruction's address in its object file, if the positions have one.
    address: Option<u64>,
}

#[derive(Default)]
struct Parser<'a> {
    graph: Graph<'a>,
    events: Vec<&'a str>,
    /// Names that were given a number, by their kind's letter.
    numbered: FxHashMap<(char, &'a str), &'a str>,
    position: Vec<u64>,
    line_column: Option<usize>,
    address_column: Option<usize>,
    object: &'a str,
    /// The function's file, and the file of the code that is inlined at this point.
    files: (&'a str, &'a str),
    function: Option<usize>,
    called_object: Option<&'a str>,
    callee: Option<usize>,
    is_call_cost_next: bool,
}

impl<'a> Parser<'a> {
    fn events(&mut self, names: &'a str) -> Result<(), ReadError> {
        let events: Vec<_> = names.split_whitespace().take(limits::METRICS + 1).collect();
        if events.len() > limits::METRICS {
            return Err(ReadError::too_many("the number of events", limits::METRICS));
        }
        if !self.events.is_empty() && self.events != events {
            return Err(ReadError::damaged(
                Format::CALLGRIND,
                "its parts have different events",
            ));
        }
        self.events = events;
        Ok(())
    }

    fn positions(&mut self, names: &str) {
        let names = || names.split_whitespace().take(3);
        self.position = vec![0; names().count()];
        self.line_column = names().position(|name| name == "line");
        self.address_column = names().position(|name| name == "instr");
    }

    fn specification(&mut self, key: &str, value: &'a str) -> Option<()> {
        match key {
            "ob" => self.object = self.name('o', value)?,
            "cob" => self.called_object = Some(self.name('o', value)?),
            "fl" => self.files = self.name('f', value).map(|file| (file, file))?,
            "fi" | "fe" => self.files.1 = self.name('f', value)?,
            "cfi" | "cfl" | "jfi" => _ = self.name('f', value)?,
            "jfn" => _ = self.name('n', value)?,
            "fn" => {
                self.function = Some(self.function(self.object, value)?);
                self.files.1 = self.files.0;
            }
            "cfn" => {
                let object = self.called_object.take().unwrap_or(self.object);
                self.callee = Some(self.function(object, value)?);
            }
            "calls" | "rcalls" => self.is_call_cost_next = true,
            "jump" | "jcnd" | "rec" | "frfn" => {}
            _ => return None,
        }
        Some(())
    }

    /// Valgrind counts `f'2`, the calls of `f` from within itself, as another function.
    fn function(&mut self, object: &'a str, value: &'a str) -> Option<usize> {
        let name = self.name('n', value)?;
        let name = match name.rsplit_once('\'') {
            Some((name, level)) if level.parse::<u32>().is_ok() => name,
            _ => name,
        };
        Some(self.graph.functions.insert_full((object, name)).0)
    }

    /// `(3) name` gives a name a number, and `(3)` stands for it from then on.
    fn name(&mut self, kind: char, value: &'a str) -> Option<&'a str> {
        let numbered = value
            .strip_prefix('(')
            .and_then(|value| value.split_once(')'));
        match numbered.filter(|(number, _)| number.parse::<u64>().is_ok()) {
            Some((number, "")) => self.numbered.get(&(kind, number)).copied(),
            Some((number, name)) => {
                self.numbered.insert((kind, number), name.trim());
                Some(name.trim())
            }
            None => Some(value),
        }
    }

    fn costs(&mut self, line: &str) -> Option<()> {
        let is_call = std::mem::take(&mut self.is_call_cost_next);
        let mut words = line.split_ascii_whitespace();
        for position in &mut self.position {
            let word = words.next()?;
            *position = match word.split_at_checked(1)? {
                ("*", "") => *position,
                ("+", step) => position.wrapping_add(integer(step)?),
                ("-", step) => position.wrapping_sub(integer(step)?),
                _ => integer(word)?,
            };
        }
        let line = self
            .line_column
            .and_then(|column| self.position[column].try_into().ok());
        let site = Site {
            function: self.function?,
            file: self.files.1,
            line: line.unwrap_or(0),
            address: self.address_column.map(|column| self.position[column]),
        };
        let cost = |word: &str| match word {
            "." => Some(0.0),
            _ => integer(word)
                .map(|cost| cost as f64)
                .or_else(|| word.parse().ok()),
        };
        let costs = words
            .take(self.events.len())
            .map(cost)
            .collect::<Option<Vec<f64>>>()?;
        if is_call {
            *self.graph.calls.entry((site, self.callee?)).or_default() +=
                costs.first().unwrap_or(&0.0);
        } else {
            let sums = self.graph.lines.entry(site).or_default();
            sums.resize(sums.len().max(costs.len()), 0.0);
            sums.iter_mut()
                .zip(costs)
                .for_each(|(sum, cost)| *sum += cost);
        }
        Some(())
    }
}

fn integer(word: &str) -> Option<u64> {
    word.strip_prefix("0x")
        .map_or_else(|| word.parse(), |hex| u64::from_str_radix(hex, 16))
        .ok()
}

/// Xdebug writes `Time_(10ns)` and `Memory_(bytes)`; others name the event for its unit.
fn unit_of(event: &str) -> (Unit, f64) {
    let unit = event
        .split_once("_(")
        .map_or(event, |(_, unit)| unit.trim_end_matches(')'));
    let name = unit.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let multiple = unit[..unit.len() - name.len()].parse().unwrap_or(1.0);
    match crate::metric::parse_unit(name) {
        (Unit::Count, _) => (Unit::Count, 1.0),
        (unit, factor) => (unit, factor * multiple),
    }
}

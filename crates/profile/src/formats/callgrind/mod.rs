//! Reads the format of Valgrind's callgrind and cachegrind, which Xdebug and others also write.
//! Its grammar is in the Valgrind manual, "Callgrind Format Specification".
//!
//! ```text
//! events: Ir      A header. This one names the events, which are the things counted.
//! fl=a.c          A specification. It holds for the lines below it.
//! fn=main
//! 16 20           A cost line: a position, here line 16, and then a cost for each event.
//! cfn=parse
//! calls=1 50      One call of `parse`, which is at line 50.
//! 17 400          After `calls=`, a cost line has the call's cost, with all that it calls.
//! ```
//!
//! A file has no stacks, only who calls whom. This module reads that [`Graph`], and [`paths`]
//! estimates stacks from it.

mod paths;

use hotdiff_schema::{ReadWarning, Unit};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Reader, Syntax};
use crate::error::SkippedLines;
use crate::{Counting, Format, Metric, MetricId, Profile, ReadError, limits};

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

/// How many lines at the start of a file are searched for the `events:` header.
const HEADER_LINES: usize = 100;

/// A position has at most an instruction's address, a basic block and a line.
const MOST_POSITION_COLUMNS: usize = 3;

/// The event for instructions executed, which marks a file as the result of Valgrind's simulation.
const INSTRUCTIONS: &str = "Ir";

/// Looks for `events:` among the comments and headers that a file starts with.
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
    let mut parser = Parser::new();
    let mut skipped = SkippedLines::default();
    for (index, line) in super::lines(text).map(str::trim).enumerate() {
        if !parser.read_line(line)? {
            skipped.add(index);
        }
    }

    let mut profile = Profile::new(Format::CALLGRIND);
    profile.capture.command = parser
        .command
        .map(|command| command.split_whitespace().map(str::to_owned).collect());
    let metrics = add_metrics(&parser.events, &mut profile);
    paths::add_samples(&parser.graph, &metrics, &mut profile);

    profile.warnings.extend(skipped.warning());
    if parser.lacks_totals {
        profile.warnings.push(ReadWarning::Truncated);
    }
    if !parser.graph.calls.is_empty() {
        profile.warnings.push(ReadWarning::EstimatedPaths);
    }
    Ok(profile)
}

/// Adds a metric for each event, and returns it with the factor that converts costs to its unit.
fn add_metrics(events: &[&str], profile: &mut Profile) -> Vec<(MetricId, f64)> {
    let is_simulated = events.contains(&INSTRUCTIONS);
    let add = |&event: &&str| {
        // Events such as `sysTime` measure real system calls, so they can differ between runs.
        let counting = if is_simulated && !event.starts_with("sys") {
            Counting::Exact
        } else {
            Counting::Unknown
        };
        let (unit, factor) = unit_of(event);
        let metric = profile.add_metric(Metric {
            name: event.to_owned(),
            unit,
            counting,
        });
        (metric, factor)
    };
    events.iter().map(add).collect()
}

/// Who calls whom, and what each line costs.
#[derive(Default)]
struct Graph<'a> {
    /// The object file and the name of each function. Its index here stands for it elsewhere.
    functions: IndexSet<(&'a str, &'a str), FxBuildHasher>,
    /// What each site itself costs, for each event.
    own_costs: IndexMap<Site<'a>, Vec<f64>, FxBuildHasher>,
    /// What a site's calls of a function cost, with all that it calls. Only the first event counts.
    calls: IndexMap<(Site<'a>, usize), f64, FxBuildHasher>,
}

/// A place in a function's code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site<'a> {
    function: usize,
    file: &'a str,
    /// This is zero if the line is not known.
    line: u32,
    /// The instruction's address in its object file, if the positions have one.
    address: Option<u64>,
}

/// What a name stands for. Each kind numbers its names separately.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NameKind {
    Object,
    File,
    Function,
}

/// The graph so far, and what earlier lines have said about the next one.
#[derive(Default)]
struct Parser<'a> {
    graph: Graph<'a>,
    events: Vec<&'a str>,
    command: Option<&'a str>,
    /// Whether callgrind wrote the file, and its closing `totals:` has not come yet.
    lacks_totals: bool,
    names_by_number: FxHashMap<(NameKind, &'a str), &'a str>,

    /// The columns of the last cost line's position. The next may be relative to them.
    position: Vec<u64>,
    line_column: Option<usize>,
    address_column: Option<usize>,

    /// The executable or library that holds the current function.
    object: &'a str,
    function: Option<usize>,
    function_file: &'a str,
    /// The file that positions are in. It differs from the function's where code is inlined.
    current_file: &'a str,

    /// The object of the next callee, if that is not the caller's own.
    called_object: Option<&'a str>,
    callee: Option<usize>,
    is_call_cost_next: bool,
}

impl<'a> Parser<'a> {
    /// Makes a parser for which a position is one line number, until a header says otherwise.
    fn new() -> Self {
        Self {
            line_column: Some(0),
            position: vec![0],
            ..Self::default()
        }
    }

    /// Takes in a line of any kind, and tells whether it was understood.
    fn read_line(&mut self, line: &'a str) -> Result<bool, ReadError> {
        let key_end = line
            .find(|letter: char| !letter.is_ascii_alphabetic())
            .unwrap_or(0);
        let (key, rest) = line.split_at(key_end);

        Ok(match (key, rest.as_bytes().first()) {
            ("", None | Some(b'#')) => true,
            ("", _) => self.read_costs(line).is_some(),
            (_, Some(b'=')) => self.read_specification(key, rest[1..].trim()).is_some(),
            (_, Some(b':')) => {
                self.read_header(key, rest[1..].trim())?;
                true
            }
            _ => false,
        })
    }

    fn read_header(&mut self, key: &str, value: &'a str) -> Result<(), ReadError> {
        match key {
            "events" => self.set_events(value)?,
            "positions" => self.set_position_columns(value),
            "cmd" => self.command = Some(value),
            // Valgrind ends every file with its totals.
            "creator" => self.lacks_totals = value.starts_with("callgrind-"),
            "totals" => self.lacks_totals = false,
            _ => {}
        }
        Ok(())
    }

    /// Takes in the names of the events. A file of several parts states them again in each.
    fn set_events(&mut self, names: &'a str) -> Result<(), ReadError> {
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

    /// Takes in the columns that a cost line starts with, such as `instr line`.
    fn set_position_columns(&mut self, names: &str) {
        let names = || names.split_whitespace().take(MOST_POSITION_COLUMNS);
        self.position = vec![0; names().count()];
        self.line_column = names().position(|name| name == "line");
        self.address_column = names().position(|name| name == "instr");
    }

    /// Takes in a `key=value` line. It returns `None` if the line is not understood.
    ///
    /// `ob` names an object, `fl` a file and `fn` a function. `fi` and `fe` change the file within
    /// a function. A leading `c` refers to the target of a call, and a `j` to that of a jump.
    fn read_specification(&mut self, key: &str, value: &'a str) -> Option<()> {
        match key {
            "ob" => self.object = self.name(NameKind::Object, value)?,
            "cob" => self.called_object = Some(self.name(NameKind::Object, value)?),
            "fl" => {
                self.function_file = self.name(NameKind::File, value)?;
                self.current_file = self.function_file;
            }
            "fi" | "fe" => self.current_file = self.name(NameKind::File, value)?,
            "fn" => {
                self.function = Some(self.add_function(self.object, value)?);
                self.current_file = self.function_file;
            }
            "cfn" => {
                let object = self.called_object.take().unwrap_or(self.object);
                self.callee = Some(self.add_function(object, value)?);
            }
            "calls" | "rcalls" => self.is_call_cost_next = true,
            // These matter only because they can give a name the number that later lines use.
            "cfi" | "cfl" | "jfi" => _ = self.name(NameKind::File, value)?,
            "jfn" => _ = self.name(NameKind::Function, value)?,
            "jump" | "jcnd" | "rec" | "frfn" => {}
            _ => return None,
        }
        Some(())
    }

    /// Interns a function, and returns its index. Valgrind names the calls of `f` from within
    /// itself `f'2`, which counts as `f` here.
    fn add_function(&mut self, object: &'a str, value: &'a str) -> Option<usize> {
        let name = self.name(NameKind::Function, value)?;
        let name = match name.rsplit_once('\'') {
            Some((name, level)) if level.parse::<u32>().is_ok() => name,
            _ => name,
        };
        Some(self.graph.functions.insert_full((object, name)).0)
    }

    /// Returns the name that a value stands for. `(3) name` gives a name a number, and `(3)` alone
    /// stands for it from then on. A number that was never given returns `None`.
    fn name(&mut self, kind: NameKind, value: &'a str) -> Option<&'a str> {
        let numbered = value
            .strip_prefix('(')
            .and_then(|value| value.split_once(')'));
        match numbered.filter(|(number, _)| number.parse::<u64>().is_ok()) {
            Some((number, "")) => self.names_by_number.get(&(kind, number)).copied(),
            Some((number, name)) => {
                self.names_by_number.insert((kind, number), name.trim());
                Some(name.trim())
            }
            None => Some(value),
        }
    }

    /// Takes in a cost line, which may leave out the costs of the last events. It returns `None`
    /// if the line is not understood.
    fn read_costs(&mut self, line: &str) -> Option<()> {
        let is_call = std::mem::take(&mut self.is_call_cost_next);
        let mut words = line.split_ascii_whitespace();
        for column in &mut self.position {
            *column = parse_position(words.next()?, *column)?;
        }
        let site = self.current_site()?;
        let costs = words
            .take(self.events.len())
            .map(parse_cost)
            .collect::<Option<Vec<f64>>>()?;

        if is_call {
            let sum = self.graph.calls.entry((site, self.callee?)).or_default();
            *sum += costs.first().unwrap_or(&0.0);
        } else {
            let sums = self.graph.own_costs.entry(site).or_default();
            sums.resize(sums.len().max(costs.len()), 0.0);
            for (sum, cost) in sums.iter_mut().zip(costs) {
                *sum += cost;
            }
        }
        Some(())
    }

    /// Returns the site of the current position, or `None` if no function has been named yet.
    fn current_site(&self) -> Option<Site<'a>> {
        let line = self
            .line_column
            .and_then(|column| self.position[column].try_into().ok());
        Some(Site {
            function: self.function?,
            file: self.current_file,
            line: line.unwrap_or(0),
            address: self.address_column.map(|column| self.position[column]),
        })
    }
}

/// Parses one column of a position. `+3`, `-3` and `*` are relative to its previous value.
fn parse_position(word: &str, previous: u64) -> Option<u64> {
    match word.split_at_checked(1)? {
        ("*", "") => Some(previous),
        ("+", step) => Some(previous.wrapping_add(parse_integer(step)?)),
        ("-", step) => Some(previous.wrapping_sub(parse_integer(step)?)),
        _ => parse_integer(word),
    }
}

/// Parses a cost, which may also be negative or fractional. A dot stands for zero.
fn parse_cost(word: &str) -> Option<f64> {
    match word {
        "." => Some(0.0),
        _ => parse_integer(word)
            .map(|cost| cost as f64)
            .or_else(|| word.parse().ok()),
    }
}

fn parse_integer(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => word.parse().ok(),
    }
}

/// Returns the unit that an event's name implies, and the factor that converts its costs to that.
/// Xdebug writes `Time_(10ns)` and `Memory_(bytes)`, and others name the event for its unit.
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

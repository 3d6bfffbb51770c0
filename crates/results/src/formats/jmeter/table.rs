//! JMeter's logs, as CSV or XML. Time stamps are not read: spreadsheets round and respell them.

use csv::{ReaderBuilder, StringRecord, Trim};
use indexmap::IndexMap;
use quick_xml::events::{BytesStart, Event};

use super::{Contents, spreadsheet};
use crate::{ResultsError, Series};

const FORMAT: &str = "JMeter";
const DELIMITERS: [u8; 4] = *b",;\t|";
/// A title and notes may stand above the header.
const MOST_LINES_ABOVE: usize = 20;
const TRANSACTION: &str = "number of samples in transaction";
/// JMeter rounds to milliseconds.
const RESOLUTION: f64 = 1e6;

struct Sample {
    label: String,
    milliseconds: f64,
    is_success: Option<bool>,
    /// Whether it repeats the time of other rows.
    is_transaction: bool,
}

#[derive(Clone, Copy)]
struct Columns {
    elapsed: usize,
    label: usize,
    message: Option<usize>,
    success: Option<usize>,
}

pub(super) fn read_table(text: &str) -> Result<Contents, ResultsError> {
    let (delimiter, skipped, columns) = find_table(text)?;
    let rows =
        records(text, delimiter).skip(skipped).filter(|row| row.iter().any(|it| !it.is_empty()));
    let mut rows: Vec<_> = rows.collect();
    let mut contents = Contents::of(FORMAT);
    let widest = columns.success.unwrap_or(0).max(columns.label).max(columns.elapsed);
    if !text.ends_with('\n')
        && rows.len() > 1
        && rows
            .last()
            .is_some_and(|last| last.len() <= widest + 1 && last.len() < rows[rows.len() - 2].len())
    {
        rows.pop();
        contents.cut_short();
    }
    // A log that is written to again gets another run below the first.
    for run in rows.split(|row| Columns::of_header(row).is_some()) {
        let cells: Vec<_> = run.iter().filter_map(|row| row.get(columns.elapsed)).collect();
        let grouping = spreadsheet::grouping_mark(&cells, delimiter).map_err(|cell| {
            ResultsError::unsupported(
                format!("the elapsed time `{cell}` could have a decimal mark or a thousands mark"),
                "save that column as whole numbers without grouping",
            )
        })?;
        let samples = run.iter().map(|row| columns.sample(row, grouping));
        add_run(samples.collect::<Result<_, _>>()?, &mut contents);
    }
    Ok(contents)
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Flexible records of text in memory cannot fail.
    reader.from_reader(text.as_bytes()).into_records().flatten()
}

/// The delimiter, the number of records above the table, and its columns.
fn find_table(text: &str) -> Result<(u8, usize, Columns), ResultsError> {
    let find = |columns: fn(&StringRecord) -> Option<Columns>| {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut top = records(text, delimiter).take(MOST_LINES_ABOVE).enumerate();
            top.find_map(|(at, row)| Some((delimiter, at, columns(&row)?)))
        })
    };
    if let Some(table) = find(Columns::of_header) {
        return Ok(table);
    }
    let top = text.lines().take(MOST_LINES_ABOVE).collect::<String>().to_lowercase();
    let (cause, advice) = match () {
        () if top.contains("# samples") => {
            ("this is a JMeter report, which has no samples", "pass the log that `jmeter -l` wrote")
        }
        () if top.contains("metric_name") => {
            ("this is k6's CSV output", "save the run with `k6 run --out json=FILE`")
        }
        // Its header shows that the columns need not be the usual ones.
        () if top.contains("responsecode") || top.contains("threadname") => (
            "this JMeter log lacks the column `elapsed` or `label`, or has an unknown separator",
            "save both columns, separated by commas, semicolons or tabs",
        ),
        () => return find(Columns::of_default_row).ok_or(ResultsError::Unknown),
    };
    Err(ResultsError::unsupported(cause, advice))
}

impl Columns {
    fn of_header(row: &StringRecord) -> Option<Self> {
        let find = |name: &str| {
            row.iter().position(|cell| {
                let letters =
                    cell.chars().take_while(|it| *it != '(').filter(|it| it.is_alphabetic());
                letters.map(|it| it.to_ascii_lowercase()).eq(name.chars())
            })
        };
        Some(Self {
            elapsed: find("elapsed")?,
            label: find("label")?,
            message: find("responsemessage"),
            success: find("success"),
        })
    }

    /// Without a header, the first columns are JMeter's usual ones.
    fn of_default_row(row: &StringRecord) -> Option<Self> {
        let is_word = |cell: &str| spreadsheet::truth(cell).is_some() && cell.len() > 1;
        let success = (5..=7).find(|at| row.get(*at).is_some_and(is_word))?;
        spreadsheet::number(row.get(1)?, None)?;
        Some(Self { elapsed: 1, label: 2, message: Some(4), success: Some(success) })
    }

    fn sample(&self, row: &StringRecord, grouping: Option<char>) -> Result<Sample, ResultsError> {
        let cell = |at: usize| row.get(at).unwrap_or_default();
        let refused = |at: usize, expected: &str| {
            let line = row.position().map_or(0, csv::Position::line);
            let found: String = cell(at).chars().take(40).collect();
            ResultsError::unsupported(
                format!("line {line} of this JMeter log has `{found}` where {expected} belongs"),
                "mend or remove that line",
            )
        };
        let success = self
            .success
            .map(|at| spreadsheet::truth(cell(at)).ok_or_else(|| refused(at, "true or false")));
        Ok(Sample {
            label: cell(self.label).replace("\r\n", "\n"),
            milliseconds: spreadsheet::number(cell(self.elapsed), grouping)
                .ok_or_else(|| refused(self.elapsed, "the elapsed time"))?,
            is_success: success.transpose()?,
            is_transaction: self
                .message
                .is_some_and(|at| cell(at).to_lowercase().starts_with(TRANSACTION)),
        })
    }
}

/// Samples inside samples are parts of those, and are only counted.
pub(super) fn read_xml(text: &str) -> Result<Contents, ResultsError> {
    if !text.contains("<testResults") {
        return Err(ResultsError::Unknown);
    }
    let (mut contents, mut reader) = (Contents::of(FORMAT), quick_xml::Reader::from_str(text));
    let (mut samples, mut depth) = (Vec::new(), 0_usize);
    loop {
        match reader.read_event() {
            Ok(ref event @ (Event::Start(ref tag) | Event::Empty(ref tag))) => {
                match tag.name().as_ref() {
                    b"sample" | b"httpSample" if depth == 1 => samples.push(element(tag)?),
                    b"sample" | b"httpSample" => contents.count("nested_samples", 1),
                    _ => {}
                }
                depth += usize::from(matches!(event, Event::Start(_)));
            }
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => break,
            Ok(_) => {}
            Err(cause) => return Err(ResultsError::damaged(FORMAT, cause)),
        }
    }
    if depth > 0 {
        contents.cut_short();
    }
    add_run(samples, &mut contents);
    Ok(contents)
}

fn element(tag: &BytesStart<'_>) -> Result<Sample, ResultsError> {
    let attribute =
        |name: &str| Some(tag.try_get_attribute(name).ok()??.unescape_value().ok()?.into_owned());
    let time = attribute("t").and_then(|it| spreadsheet::number(&it, None));
    Ok(Sample {
        label: attribute("lb").unwrap_or_default(),
        milliseconds: time
            .ok_or_else(|| ResultsError::damaged(FORMAT, "a sample has no elapsed time"))?,
        is_success: attribute("s").and_then(|it| spreadsheet::truth(&it)),
        is_transaction: false,
    })
}

fn add_run(samples: Vec<Sample>, into: &mut Contents) {
    let mut by_label: IndexMap<&str, Vec<&Sample>> = IndexMap::new();
    for sample in &samples {
        into.row("samples", &sample.label);
        into.count("failures", (sample.is_success == Some(false)).into());
        into.count("elapsed_sum_ms", sample.milliseconds.round() as u64);
        by_label.entry(&sample.label).or_default().push(sample);
    }
    let series = |label: &str, samples: &[&Sample]| {
        let times = samples.iter().map(|it| it.milliseconds).collect();
        let count =
            |outcome| samples.iter().filter(|it| it.is_success == Some(outcome)).count() as u64;
        [
            Series { resolution: RESOLUTION, ..Series::latency(label, "latency", "ms", times) },
            Series::failures(label, "error rate", count(false), count(false) + count(true)),
        ]
    };
    into.series.extend(by_label.iter().flat_map(|(label, samples)| series(label, samples)));
    if by_label.len() > 1 && !by_label.contains_key("") {
        let requests: Vec<_> = samples.iter().filter(|it| !it.is_transaction).collect();
        into.series.extend(series("", &requests).map(Series::unjudged));
    }
}

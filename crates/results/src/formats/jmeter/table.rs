//! Reads JMeter's log as CSV, as JMeter or a spreadsheet has saved it.
//!
//! ```text
//! timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success
//! 1767311999000,120,Login,200,OK,Users 1-1,text,true
//! ```
//!
//! JMeter's settings choose the delimiter, the columns, and whether there is a header. Only
//! `elapsed` and `label` are needed. How numbers and time stamps are spelled is decided for a whole
//! column at a time, because one cell seldom shows it.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{
    FORMAT, PARTS, Sample, add_samples, count_sample, is_bad_status, is_transaction, spreadsheet,
    stamps,
};
use crate::ResultsError;
use crate::formats::Contents;

const RESPELL_SUCCESS: &str = "spell the column `success` as true and false, or pass the log as \
    JMeter wrote it";
const DELIMITERS: [u8; 4] = *b",;\t|";
/// A title and notes may stand above the header.
const MOST_LINES_ABOVE: usize = 20;
/// An error quotes a cell up to this many characters.
const LONGEST_QUOTE: usize = 40;
/// In JMeter's usual order these are the columns of the thread and of `success`. A log without the
/// thread or the data type has `success` up to two columns earlier.
const USUAL_THREAD: usize = 5;
const USUAL_SUCCESS: usize = 7;

/// Where the table is in a text, and how it is laid out.
struct Table {
    delimiter: u8,
    /// The number of records above its header, or without one above its first row.
    records_above: usize,
    columns: Columns,
}

/// The position in a row of each field of a sample.
#[derive(Clone, Copy)]
struct Columns {
    stamp: Option<usize>,
    elapsed: usize,
    label: usize,
    status: Option<usize>,
    message: Option<usize>,
    thread: Option<usize>,
    success: Option<usize>,
    /// In the order of `PARTS`.
    parts: [Option<usize>; PARTS.len()],
}

pub(in crate::formats) fn read(text: &str) -> Result<Contents, ResultsError> {
    let table = find_table(text)?;
    let mut rows: Vec<_> = records(text, table.delimiter)
        .skip(table.records_above)
        .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        .collect();

    let mut contents = Contents::of(FORMAT);
    if !text.ends_with('\n') && table.columns.ends_in_a_fragment(&rows) {
        rows.pop();
        contents.cut_short();
    }

    // Logs that were joined have a header above each run.
    let mut samples = Vec::new();
    let runs = rows.split(|row| Columns::of_header(row).is_some());
    for (run, rows) in runs.enumerate() {
        read_run(&table, run, rows, &mut samples)?;
    }

    for sample in &samples {
        count_sample(sample, &mut contents);
    }
    add_samples(without_sub_results(samples), &mut contents);
    Ok(contents)
}

/// Adds a sample for each row of the run with this number.
fn read_run(
    table: &Table,
    run: usize,
    rows: &[StringRecord],
    samples: &mut Vec<Sample>,
) -> Result<(), ResultsError> {
    let Table {
        delimiter, columns, ..
    } = *table;
    let grouping = spreadsheet::grouping_mark(&cells(rows, columns.elapsed), delimiter)
        .map_err(ambiguous_time)?;
    let stamps = columns
        .stamp
        .and_then(|column| stamps::read(&cells(rows, column)));
    let parts = columns
        .parts
        .map(|column| whole_numbers(rows, column?, delimiter));

    for (index, row) in rows.iter().enumerate() {
        samples.push(Sample {
            stamp: stamps.as_ref().map(|stamps| stamps[index]),
            parts: parts.each_ref().map(|values| values.as_ref()?[index]),
            run,
            ..columns.sample(row, grouping)?
        });
    }
    Ok(())
}

fn ambiguous_time(cell: &str) -> ResultsError {
    ResultsError::unsupported(
        format!("the elapsed time `{cell}` could have a decimal mark or a thousands mark"),
        "save that column as whole numbers without grouping",
    )
}

/// Returns one column, with an empty cell for each row that is too short.
fn cells(rows: &[StringRecord], column: usize) -> Vec<&str> {
    rows.iter()
        .map(|row| row.get(column).unwrap_or_default())
        .collect()
}

/// Reads a column of numbers, or returns `None` if it is unclear how their digits are grouped.
fn whole_numbers(rows: &[StringRecord], column: usize, delimiter: u8) -> Option<Vec<Option<f64>>> {
    let cells = cells(rows, column);
    let grouping = spreadsheet::grouping_mark(&cells, delimiter).ok()?;
    Some(
        cells
            .iter()
            .map(|cell| spreadsheet::number(cell, grouping))
            .collect(),
    )
}

/// Drops the rows of a page's redirects and embedded resources. They follow it as `Page-0`,
/// `Page-1` and so on, and its own row has their time already.
fn without_sub_results(mut samples: Vec<Sample>) -> Vec<Sample> {
    let is_numbering = |suffix: &str| suffix.split('-').all(|part| part.parse::<u32>().is_ok());

    // For each thread, the label of its last request, and whether a sub-result has followed that.
    let mut last: HashMap<String, (String, bool)> = HashMap::new();
    samples.retain(|sample| {
        let (request, has_sub_results) = last.entry(sample.thread.clone()).or_default();
        let suffix = sample
            .label
            .strip_prefix(request.as_str())
            .and_then(|rest| rest.strip_prefix('-'));

        // They count from zero, so a `Page-2` that comes straight after `Page` is a request.
        let is_sub_result = suffix
            .is_some_and(|suffix| suffix == "0" || (*has_sub_results && is_numbering(suffix)));
        *has_sub_results = is_sub_result;
        if !is_sub_result {
            request.clone_from(&sample.label);
        }
        !is_sub_result
    });
    samples
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut reader = ReaderBuilder::new();
    reader
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All);
    // Flexible records of text in memory cannot fail.
    reader.from_reader(text.as_bytes()).into_records().flatten()
}

/// Finds the table by its header, or else by a row in JMeter's usual order. A text that is known to
/// be something else is refused with advice.
fn find_table(text: &str) -> Result<Table, ResultsError> {
    let find = |columns_of: fn(&StringRecord) -> Option<Columns>| {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut top = records(text, delimiter).take(MOST_LINES_ABOVE).enumerate();
            top.find_map(|(records_above, row)| {
                Some(Table {
                    delimiter,
                    records_above,
                    columns: columns_of(&row)?,
                })
            })
        })
    };
    if let Some(table) = find(Columns::of_header) {
        return Ok(table);
    }

    let top = text
        .lines()
        .take(MOST_LINES_ABOVE)
        .collect::<String>()
        .to_lowercase();
    let (cause, advice) = match () {
        () if top.contains("# samples") => (
            "this is a JMeter report, which has no samples",
            "pass the log that `jmeter -l` wrote",
        ),
        () if top.contains("metric_name") => (
            "this is k6's CSV output",
            "save the run with `k6 run --out json=FILE`",
        ),
        // Its header shows that the columns need not be the usual ones.
        () if top.contains("responsecode") || top.contains("threadname") => (
            "this JMeter log lacks the column `elapsed` or `label`, or has an unknown separator",
            "save both columns, separated by commas, semicolons or tabs",
        ),
        () if let Some(table) = find(Columns::of_default_row) => return Ok(table),
        () if has_row_like_a_sample(text) => (
            "this looks like a JMeter log without a header, but none of its columns says true or \
             false",
            RESPELL_SUCCESS,
        ),
        () => return Err(ResultsError::Unknown),
    };
    Err(ResultsError::unsupported(cause, advice))
}

/// Returns whether one of the first rows starts as JMeter's samples do: a time stamp, a time, a
/// label, an HTTP status, a message and more. A log without a header is otherwise known by its
/// `true` and `false`, which a spreadsheet may have translated. Such a log must be refused, and not
/// left out of its folder as a file of an unknown kind.
fn has_row_like_a_sample(text: &str) -> bool {
    let mut top_rows = DELIMITERS
        .into_iter()
        .flat_map(|delimiter| records(text, delimiter).take(MOST_LINES_ABOVE));

    top_rows.any(|row| match row.iter().collect::<Vec<_>>()[..] {
        [stamp, elapsed, _label, status, message, _, ..] => {
            stamp.starts_with(|letter: char| letter.is_ascii_digit())
                && spreadsheet::number(elapsed, None).is_some()
                && matches!(status.parse(), Ok(100_u16..600))
                && spreadsheet::number(message, None).is_none()
        }
        _ => false,
    })
}

impl Columns {
    /// Reads a row as a header, if it is one. Only the letters of a name count, up to any bracket,
    /// so that `Elapsed (ms)` is `elapsed`.
    fn of_header(row: &StringRecord) -> Option<Self> {
        let find = |name: &str| {
            row.iter().position(|cell| {
                cell.chars()
                    .take_while(|letter| *letter != '(')
                    .filter(|letter| letter.is_alphabetic())
                    .map(|letter| letter.to_ascii_lowercase())
                    .eq(name.chars())
            })
        };
        Some(Self {
            stamp: find("timestamp"),
            thread: find("threadname"),
            parts: PARTS.map(|part| find(part.column)),
            elapsed: find("elapsed")?,
            label: find("label")?,
            status: find("responsecode"),
            message: find("responsemessage"),
            success: find("success"),
        })
    }

    /// Takes the first columns to be JMeter's usual ones, if a row has a time and a word for true
    /// or false where those belong.
    fn of_default_row(row: &StringRecord) -> Option<Self> {
        // A `1` or a `0` could be any number.
        let is_word = |cell: &str| spreadsheet::truth(cell).is_some() && cell.len() > 1;
        let success =
            (USUAL_THREAD..=USUAL_SUCCESS).find(|column| row.get(*column).is_some_and(is_word))?;
        spreadsheet::number(row.get(1)?, None)?;

        Some(Self {
            stamp: Some(0),
            elapsed: 1,
            label: 2,
            status: Some(3),
            message: Some(4),
            thread: (success == USUAL_SUCCESS).then_some(USUAL_THREAD),
            success: Some(success),
            parts: [None; PARTS.len()],
        })
    }

    /// Returns whether the last row stops before the one above it does.
    fn ends_in_a_fragment(&self, rows: &[StringRecord]) -> bool {
        let [.., above, last] = rows else {
            return false;
        };
        let is_broken_off = |column: usize| {
            let cell = last.get(column).unwrap_or_default();
            let is_broken_word = self.success == Some(column) && spreadsheet::truth(cell).is_none();
            is_broken_word || (cell.is_empty() && !above[column].is_empty())
        };
        last.len() < above.len() || is_broken_off(above.len() - 1)
    }

    /// Reads a row, all but its time stamp and its parts. `grouping` is the mark that groups the
    /// digits of the elapsed time.
    fn sample(&self, row: &StringRecord, grouping: Option<char>) -> Result<Sample, ResultsError> {
        let cell = |column: usize| row.get(column).unwrap_or_default();
        let refused = |column: usize, expected: &str, advice| {
            let line = row.position().map_or(0, csv::Position::line);
            let found: String = cell(column).chars().take(LONGEST_QUOTE).collect();
            ResultsError::unsupported(
                format!("line {line} of this JMeter log has `{found}` where {expected} belongs"),
                advice,
            )
        };

        let success = self.success.map(|column| {
            spreadsheet::truth(cell(column))
                .ok_or_else(|| refused(column, "true or false", RESPELL_SUCCESS))
        });
        let elapsed = cell(self.elapsed);
        let time = spreadsheet::number(elapsed.trim_start_matches('-'), grouping)
            .ok_or_else(|| refused(self.elapsed, "the elapsed time", "mend or remove that line"))?;

        Ok(Sample {
            label: cell(self.label).replace("\r\n", "\n"),
            thread: self.thread.map(cell).unwrap_or_default().to_owned(),
            milliseconds: Some(time).filter(|_| !elapsed.starts_with('-')),
            is_success: success.transpose()?,
            has_bad_status: self.status.map(cell).is_some_and(is_bad_status),
            is_transaction: self.message.map(cell).is_some_and(is_transaction),
            ..Sample::default()
        })
    }
}

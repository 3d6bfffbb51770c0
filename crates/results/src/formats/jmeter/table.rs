//! JMeter's log as CSV, as JMeter or a spreadsheet has saved it.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{
    FORMAT, PARTS, Sample, add, count, is_bad_status, is_transaction, spreadsheet, stamps,
};
use crate::ResultsError;
use crate::formats::Contents;

const RESPELL_SUCCESS: &str = "spell the column `success` as true and false, or pass the log as \
    JMeter wrote it";
const DELIMITERS: [u8; 4] = *b",;\t|";
/// A title and notes may stand above the header.
const MOST_LINES_ABOVE: usize = 20;

#[derive(Clone, Copy)]
struct Columns {
    stamp: Option<usize>,
    elapsed: usize,
    label: usize,
    status: Option<usize>,
    message: Option<usize>,
    thread: Option<usize>,
    success: Option<usize>,
    parts: [Option<usize>; 4],
}

pub(in crate::formats) fn read(text: &str) -> Result<Contents, ResultsError> {
    let (delimiter, skipped, columns) = find_table(text)?;
    let rows = records(text, delimiter)
        .skip(skipped)
        .filter(|row| row.iter().any(|it| !it.is_empty()));
    let mut rows: Vec<_> = rows.collect();
    let mut contents = Contents::of(FORMAT);
    if !text.ends_with('\n') && columns.ends_in_a_fragment(&rows) {
        rows.pop();
        contents.cut_short();
    }

    // Logs that were joined have a header above each run.
    let mut samples = Vec::new();
    for (run, rows) in rows
        .split(|row| Columns::of_header(row).is_some())
        .enumerate()
    {
        let grouping = spreadsheet::grouping_mark(&cells(rows, columns.elapsed), delimiter)
            .map_err(|cell| {
                ResultsError::unsupported(
                    format!(
                        "the elapsed time `{cell}` could have a decimal mark or a thousands mark"
                    ),
                    "save that column as whole numbers without grouping",
                )
            })?;
        let stamps = columns.stamp.and_then(|at| stamps::read(&cells(rows, at)));
        let parts = columns.parts.map(|at| whole_numbers(rows, at?, delimiter));

        for (at, row) in rows.iter().enumerate() {
            let stamp = stamps.as_ref().map(|all| all[at]);
            let parts = parts
                .each_ref()
                .map(|all| all.as_ref().and_then(|all| all[at]));
            samples.push(Sample {
                stamp,
                parts,
                run,
                ..columns.sample(row, grouping)?
            });
        }
    }

    samples
        .iter()
        .for_each(|sample| count(sample, &mut contents));
    add(without_sub_results(samples), &mut contents);
    Ok(contents)
}

fn cells(rows: &[StringRecord], column: usize) -> Vec<&str> {
    rows.iter()
        .map(|row| row.get(column).unwrap_or_default())
        .collect()
}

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

/// A page's redirects and embedded resources follow it as `Page-0`, `Page-1` and so on, and its
/// own row has their time already.
fn without_sub_results(mut samples: Vec<Sample>) -> Vec<Sample> {
    // For each thread, its last request, and whether a part of that has followed.
    let mut last: HashMap<String, (String, bool)> = HashMap::new();
    samples.retain(|sample| {
        let (request, has_parts) = last.entry(sample.thread.clone()).or_default();
        let number = sample
            .label
            .strip_prefix(request.as_str())
            .and_then(|it| it.strip_prefix('-'));
        let is_number = |it: &str| it.split('-').all(|part| part.parse::<u32>().is_ok());
        *has_parts = number.is_some_and(|it| it == "0" || (*has_parts && is_number(it)));
        if !*has_parts {
            request.clone_from(&sample.label);
        }
        !*has_parts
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
    fn of_header(row: &StringRecord) -> Option<Self> {
        let find = |name: &str| {
            row.iter().position(|cell| {
                let letters = cell
                    .chars()
                    .take_while(|it| *it != '(')
                    .filter(|it| it.is_alphabetic());
                letters.map(|it| it.to_ascii_lowercase()).eq(name.chars())
            })
        };
        Some(Self {
            stamp: find("timestamp"),
            thread: find("threadname"),
            parts: PARTS.map(|[column, ..]| find(column)),
            elapsed: find("elapsed")?,
            label: find("label")?,
            status: find("responsecode"),
            message: find("responsemessage"),
            success: find("success"),
        })
    }

    /// Without a header, the first columns are JMeter's usual ones.
    fn of_default_row(row: &StringRecord) -> Option<Self> {
        let is_word = |cell: &str| spreadsheet::truth(cell).is_some() && cell.len() > 1;
        let success = (5..=7).find(|at| row.get(*at).is_some_and(is_word))?;
        spreadsheet::number(row.get(1)?, None)?;
        Some(Self {
            stamp: Some(0),
            elapsed: 1,
            label: 2,
            status: Some(3),
            message: Some(4),
            thread: (success == 7).then_some(5),
            success: Some(success),
            parts: [None; 4],
        })
    }

    /// Whether the last row stops before the one above it does.
    fn ends_in_a_fragment(&self, rows: &[StringRecord]) -> bool {
        let [.., above, last] = rows else {
            return false;
        };
        let is_broken_off = |at: usize| {
            let cell = last.get(at).unwrap_or_default();
            let is_truth = self.success != Some(at) || spreadsheet::truth(cell).is_some();
            !is_truth || (cell.is_empty() && !above[at].is_empty())
        };
        last.len() < above.len() || is_broken_off(above.len() - 1)
    }

    fn sample(&self, row: &StringRecord, grouping: Option<char>) -> Result<Sample, ResultsError> {
        let cell = |at: usize| row.get(at).unwrap_or_default();
        let refused = |at: usize, expected: &str, advice| {
            let line = row.position().map_or(0, csv::Position::line);
            let found: String = cell(at).chars().take(40).collect();
            ResultsError::unsupported(
                format!("line {line} of this JMeter log has `{found}` where {expected} belongs"),
                advice,
            )
        };
        let success = self.success.map(|at| {
            spreadsheet::truth(cell(at))
                .ok_or_else(|| refused(at, "true or false", RESPELL_SUCCESS))
        });
        let elapsed = cell(self.elapsed);
        let time = spreadsheet::number(elapsed.trim_start_matches('-'), grouping)
            .ok_or_else(|| refused(self.elapsed, "the elapsed time", "mend or remove that line"))?;

        Ok(Sample {
            label: cell(self.label).replace("\r\n", "\n"),
            thread: self.thread.map(cell).unwrap_or_default().to_owned(),
            milliseconds: Some(time).filter(|_| !elapsed.starts_with('-')),
            is_success: success.transpose()?,
            has_bad_status: self.status.is_some_and(|at| is_bad_status(cell(at))),
            is_transaction: self.message.is_some_and(|at| is_transaction(cell(at))),
            ..Sample::default()
        })
    }
}

//! Reads JMeter's log as XML.
//!
//! Each sample is an element in `<testResults>`, with its figures in attributes of short names. A
//! sample can hold others. Those inside a transaction are requests. Those inside a request are its
//! redirects and embedded resources, which are only counted.

use quick_xml::events::{BytesStart, Event};

use super::{
    FORMAT, NUMBER_LIMIT, PARTS, Sample, add_samples, count_sample, is_bad_status, is_transaction,
    spreadsheet,
};
use crate::ResultsError;
use crate::formats::Contents;

pub(in crate::formats) fn read(text: &str) -> Result<Contents, ResultsError> {
    if !text.contains("<testResults") {
        return Err(ResultsError::Unknown);
    }

    let mut contents = Contents::of(FORMAT);
    let mut reader = quick_xml::Reader::from_str(text);
    let mut samples = Vec::new();
    // For each open element, from the root on, whether the samples in it are requests of their own.
    let mut open: Vec<bool> = Vec::new();

    loop {
        match reader.read_event() {
            Ok(ref event @ (Event::Start(ref tag) | Event::Empty(ref tag))) => {
                let mut holds_requests = open.is_empty();
                if matches!(tag.name().as_ref(), b"sample" | b"httpSample") {
                    if open.len() > 1 {
                        contents.count("nested_samples", 1);
                    }
                    if open.last() == Some(&true) {
                        let sample = read_sample(tag)?;
                        if open.len() == 1 {
                            count_sample(&sample, &mut contents);
                        }
                        holds_requests = sample.is_transaction;
                        samples.push(sample);
                    }
                }
                if matches!(event, Event::Start(_)) {
                    open.push(holds_requests);
                }
            }
            Ok(Event::End(_)) => _ = open.pop(),
            // A log that breaks off inside a tag gives an error of syntax.
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => break,
            Ok(_) => {}
            Err(cause) => return Err(ResultsError::damaged(FORMAT, cause)),
        }
    }

    if !open.is_empty() {
        contents.cut_short();
    }
    add_samples(samples, &mut contents);
    Ok(contents)
}

/// Reads a sample's attributes, of which only `t`, the elapsed time, must be there. `s` is its
/// success, `rc` its response code and `rm` its response message.
fn read_sample(tag: &BytesStart<'_>) -> Result<Sample, ResultsError> {
    let attribute = |name: &str| {
        let found = tag.try_get_attribute(name).ok()??;
        Some(found.unescape_value().ok()?.into_owned())
    };
    let number = |name: &str| {
        let number: f64 = attribute(name)?.parse().ok()?;
        (number.abs() < NUMBER_LIMIT).then_some(number)
    };

    let time =
        number("t").ok_or_else(|| ResultsError::damaged(FORMAT, "a sample has no elapsed time"))?;
    let is_success = attribute("s").filter(|word| !word.is_empty()).map(|word| {
        spreadsheet::truth(&word).ok_or_else(|| {
            ResultsError::damaged(FORMAT, "a sample's `s` is neither true nor false")
        })
    });

    Ok(Sample {
        label: attribute("lb").unwrap_or_default(),
        thread: attribute("tn").unwrap_or_default(),
        stamp: number("ts").filter(|stamp| *stamp > 0.0),
        milliseconds: Some(time).filter(|time| *time >= 0.0),
        is_success: is_success.transpose()?,
        has_bad_status: attribute("rc").is_some_and(|code| is_bad_status(&code)),
        is_transaction: attribute("rm").is_some_and(|message| is_transaction(&message)),
        parts: PARTS.map(|part| number(part.attribute)),
        run: 0,
    })
}

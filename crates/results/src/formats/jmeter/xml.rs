//! JMeter's log as XML, where a sample holds its parts.

use quick_xml::events::{BytesStart, Event};

use super::{FORMAT, PARTS, Sample, add, count, is_bad_status, is_transaction, spreadsheet};
use crate::ResultsError;
use crate::formats::Contents;

/// The samples inside a transaction are requests. Those inside a request are only counted.
pub(in crate::formats) fn read(text: &str) -> Result<Contents, ResultsError> {
    if !text.contains("<testResults") {
        return Err(ResultsError::Unknown);
    }
    let (mut contents, mut reader) = (Contents::of(FORMAT), quick_xml::Reader::from_str(text));
    let mut samples = Vec::new();
    // For each open element, whether the samples in it are requests of their own.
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
                        let sample = element(tag)?;
                        if open.len() == 1 {
                            count(&sample, &mut contents);
                        }
                        holds_requests = sample.is_transaction;
                        samples.push(sample);
                    }
                }
                open.extend(matches!(event, Event::Start(_)).then_some(holds_requests));
            }
            Ok(Event::End(_)) => _ = open.pop(),
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => break,
            Ok(_) => {}
            Err(cause) => return Err(ResultsError::damaged(FORMAT, cause)),
        }
    }

    if !open.is_empty() {
        contents.cut_short();
    }
    add(samples, &mut contents);
    Ok(contents)
}

fn element(tag: &BytesStart<'_>) -> Result<Sample, ResultsError> {
    let attribute = |name: &str| {
        Some(
            tag.try_get_attribute(name)
                .ok()??
                .unescape_value()
                .ok()?
                .into_owned(),
        )
    };
    let number = |name: &str| {
        attribute(name)?
            .parse::<f64>()
            .ok()
            .filter(|it| it.abs() < 1e15)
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
        stamp: number("ts").filter(|it| *it > 0.0),
        milliseconds: Some(time).filter(|it| *it >= 0.0),
        is_success: is_success.transpose()?,
        has_bad_status: attribute("rc").is_some_and(|it| is_bad_status(&it)),
        is_transaction: attribute("rm").is_some_and(|it| is_transaction(&it)),
        parts: PARTS.map(|[_, attribute, ..]| number(attribute)),
        run: 0,
    })
}

//! Spans from OTLP JSON, Tempo and Jaeger.

use base64::Engine;
use serde_json::Value;

use super::Span;
use crate::formats::json::{items, spelled, text, whole};
use crate::{Contents, ResultsError};

const OTLP: &str = "OTLP JSON";
const JAEGER: &str = "Jaeger";

pub(crate) fn recognizes(document: &Value) -> bool {
    let marks = [
        "/resourceSpans",
        "/batches",
        "/trace/resourceSpans",
        "/trace/batches",
        "/result/resourceSpans",
        "/data/0/spans",
        "/spans/0/spanID",
    ];
    marks.iter().any(|mark| document.pointer(mark).is_some())
}

pub(crate) fn read(document: &Value, into: &mut Contents) -> Result<(), ResultsError> {
    let wrapped = [document, &document["trace"], &document["result"]];
    for resource in wrapped
        .iter()
        .flat_map(|it| items(&it["resourceSpans"]).chain(items(&it["batches"])))
    {
        let service = attribute(&resource["resource"]["attributes"], &["service.name"]);
        let scopes =
            items(&resource["scopeSpans"]).chain(items(&resource["instrumentationLibrarySpans"]));
        for span in scopes.flat_map(|scope| items(&scope["spans"])) {
            into.spans
                .push(otlp(span, service.clone()).ok_or_else(|| lacking(OTLP))?);
        }
        into.format = OTLP;
    }
    for trace in items(&document["data"]).chain([document]) {
        for span in items(&trace["spans"]) {
            into.spans
                .push(jaeger(span, &trace["processes"]).ok_or_else(|| lacking(JAEGER))?);
            into.format = JAEGER;
        }
    }
    Ok(())
}

fn lacking(format: &'static str) -> ResultsError {
    ResultsError::damaged(format, "a span lacks its id or its times")
}

fn otlp(span: &Value, service: Option<String>) -> Option<Span> {
    Some(Span {
        trace: id(&span["traceId"])?,
        id: id(&span["spanId"])?,
        parent: id(&span["parentSpanId"]),
        start: whole(&span["startTimeUnixNano"])?,
        end: whole(&span["endTimeUnixNano"])?,
        is_call: span["kind"] == 3 || span["kind"] == "SPAN_KIND_CLIENT",
        has_failed: span["status"]["code"] == 2
            || span["status"]["code"] == "STATUS_CODE_ERROR"
            || has_server_error(&span["attributes"]),
        ..described(text(&span["name"]), service, &span["attributes"])
    })
}

fn jaeger(span: &Value, processes: &Value) -> Option<Span> {
    let process = span
        .get("process")
        .filter(|it| it.is_object())
        .unwrap_or(&processes[text(&span["processID"])]);
    let references = || items(&span["references"]).filter(|it| it["traceID"] == span["traceID"]);
    let parent = references()
        .find(|it| it["refType"] == "CHILD_OF")
        .or_else(|| references().next());
    let start = whole(&span["startTime"])?.checked_mul(1000)?;
    Some(Span {
        trace: id(&span["traceID"])?,
        id: id(&span["spanID"])?,
        parent: id(parent.map_or(&span["parentSpanID"], |it| &it["spanID"])),
        start,
        end: start.checked_add(whole(&span["duration"])?.checked_mul(1000)?)?,
        is_call: attribute(&span["tags"], &["span.kind"]).is_some_and(|kind| kind == "client"),
        has_failed: attribute(&span["tags"], &["error", "otel.status_code"])
            .is_some_and(|it| it == "true" || it == "ERROR")
            || has_server_error(&span["tags"]),
        ..described(
            text(&span["operationName"]),
            process["serviceName"].as_str().map(str::to_owned),
            &span["tags"],
        )
    })
}

/// Not every library sets a span's status by that of its response.
fn has_server_error(attributes: &Value) -> bool {
    let status = attribute(
        attributes,
        &["http.response.status_code", "http.status_code"],
    );
    status.is_some_and(|it| it.starts_with('5'))
}

/// By the current names of OpenTelemetry's semantic conventions, and by the old ones.
fn described(name: &str, service: Option<String>, attributes: &Value) -> Span {
    let find = |keys: &[&str]| attribute(attributes, keys);
    let method = find(&["code.function.name", "code.function"]).map(|name| {
        match find(&["code.namespace"]) {
            Some(namespace)
                if !name.starts_with(&format!("{namespace}.")) && !name.contains("::") =>
            {
                format!("{namespace}.{name}")
            }
            _ => name,
        }
    });
    Span {
        name: name.to_owned(),
        service: service.unwrap_or_else(|| "unknown_service".to_owned()),
        method,
        file: find(&["code.file.path", "code.filepath"]),
        line: find(&["code.line.number", "code.lineno"]).and_then(|line| line.parse().ok()),
        route: find(&["http.route"]),
        query: find(&["db.query.text", "db.statement", "db.query.summary"]),
        ..Span::default()
    }
}

/// OTLP wraps a value in an object that names its type, and Jaeger does not.
fn attribute(attributes: &Value, keys: &[&str]) -> Option<String> {
    let value = &keys
        .iter()
        .find_map(|key| items(attributes).find(|it| it["key"] == *key))?["value"];
    let value = value
        .as_object()
        .map_or(Some(value), |typed| typed.values().next())?;
    Some(spelled(value)).filter(|text| !text.is_empty())
}

/// Hex, or Tempo's base64, whose padding is never hex. Zero means none.
fn id(value: &Value) -> Option<u128> {
    let from_base64 = |text| {
        let bytes = base64::engine::general_purpose::STANDARD
            .decode(text)
            .ok()?;
        Some(
            bytes
                .iter()
                .fold(0, |id: u128, byte| id.rotate_left(8) ^ u128::from(*byte)),
        )
    };
    let text = value.as_str()?;
    u128::from_str_radix(text, 16)
        .ok()
        .or_else(|| from_base64(text))
        .filter(|id| *id != 0)
}

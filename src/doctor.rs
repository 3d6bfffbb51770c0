//! `hotdiff doctor`: what works on this machine, and how to mend the rest.

use std::time::Instant;

use anyhow::Result;
use hotdiff_model::{Model, Passage};
use hotdiff_report::{Check, Health};

use crate::models::{NO_MODEL, Shelf};

/// Tries everything that hotdiff needs or can use.
pub fn checks() -> Vec<Check> {
    let mut checks = vec![
        check("program", Ok(program()), Health::Missing),
        check("git", git(), Health::Missing),
    ];
    checks.extend(measuring_tools());
    checks.push(check("model", model(), Health::Missing));
    checks.push(check("processor", processor(), Health::Limited));
    checks
}

/// Describes an outcome. If that is an error, the check has the health `lacking`.
fn check(name: &str, outcome: Result<String>, lacking: Health) -> Check {
    let (health, detail) = match outcome {
        Ok(detail) => (Health::Works, detail),
        Err(cause) => (lacking, cause.to_string()),
    };
    Check {
        name: name.to_owned(),
        health,
        detail,
    }
}

/// Tries the tools that record and count. Where one is lacking, it says what stands in for it.
#[cfg(unix)]
fn measuring_tools() -> Vec<Check> {
    use anyhow::{Context, anyhow};

    let recorder = match hotdiff_lab::native_recorder() {
        Ok((name, None)) => check(
            "recorder",
            Ok(format!("{name} may record your programs")),
            Health::Works,
        ),
        Ok((_, Some(advice))) => {
            let advice = hotdiff_report::wording::warnings(&[advice]).concat();
            check("recorder", Err(anyhow!(advice)), Health::Limited)
        }
        Err(cause) => check("recorder", Err(cause.into()), Health::Missing),
    };

    let waiting = match hotdiff_lab::obstacle_to("wall-clock") {
        None => Ok("hotdiff may see where native programs wait".to_owned()),
        Some(cause) => Err(anyhow!(
            "{cause}. Until then, only reverts find a wait in native code"
        )),
    };
    let python = match hotdiff_lab::obstacle_to("py-spy") {
        None => Ok("py-spy may record Python programs".to_owned()),
        Some(cause) => Err(anyhow!(
            "{cause}. Until then, only reverts find a slow line of Python"
        )),
    };
    let instructions = hotdiff_lab::instruction_counter()
        .map(|name| format!("{name} counts them where a change is too small to be timed"))
        .context("nothing here counts them (the package valgrind does). Until then, a change of a few percent takes many timed runs");

    vec![
        recorder,
        check("waiting", waiting, Health::Limited),
        check("python", python, Health::Limited),
        check("instructions", instructions, Health::Limited),
    ]
}

#[cfg(not(unix))]
fn measuring_tools() -> Vec<Check> {
    vec![check(
        "recorder",
        crate::experiment::working_recorder(),
        Health::Missing,
    )]
}

fn program() -> String {
    let network = match cfg!(feature = "pull") {
        true => "only `model pull` and --pull-model use the network",
        false => "built with no network code",
    };
    format!("hotdiff {}, {network}", env!("CARGO_PKG_VERSION"))
}

fn git() -> Result<String> {
    Ok(format!("git {}", hotdiff_git::version()?))
}

fn model() -> Result<String> {
    let Some(model) = Shelf::open()?.first()? else {
        anyhow::bail!("{NO_MODEL}. Until then, suspects are ranked by evidence alone")
    };
    model.verify()?;
    let started = Instant::now();
    Model::load(&model.path)?.read(&[[Passage::Scored("for item in items:")]])?;
    Ok(format!(
        "{} is intact, and loads and runs in {:.1} s",
        model.name,
        started.elapsed().as_secs_f64()
    ))
}

fn processor() -> Result<String> {
    let vectors = hotdiff_model::vector_instructions();
    anyhow::ensure!(
        !vectors.is_empty(),
        "it has no vector instructions that the model can use, so the model is slow; have a virtual machine pass AVX2 through, or use --model none"
    );
    Ok(format!("{}, chosen at run time", vectors.join(", ")))
}

//! `hotdiff doctor`: what works on this machine, and how to mend the rest.

use std::time::Instant;

use anyhow::Result;
use hotdiff_model::{Model, Passage};
use hotdiff_report::{Check, Health};

use crate::models::{NO_MODEL, Shelf};

pub fn checks() -> Vec<Check> {
    let check = |name: &str, outcome: Result<String>, lacking| {
        let (health, detail) = match outcome {
            Ok(detail) => (Health::Works, detail),
            Err(cause) => (lacking, cause.to_string()),
        };
        Check {
            name: name.to_owned(),
            health,
            detail,
        }
    };
    vec![
        check("program", Ok(program()), Health::Missing),
        check("git", git(), Health::Missing),
        check(
            "recorder",
            crate::experiment::working_recorder(),
            Health::Missing,
        ),
        check("model", model(), Health::Missing),
        check("processor", processor(), Health::Limited),
    ]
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

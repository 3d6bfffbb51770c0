//! Prints how fast a model reads a text of 256 one-token words, and how well it predicts it.
//! `benches/run.py` passes the GGUF file and the text, and gives llama.cpp the same.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use hotdiff_model::{Model, Passage};

fn main() -> Result<()> {
    let given: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let [model, text] = &given[..] else {
        anyhow::bail!("run benches/run.py instead")
    };
    let (model, text) = (Model::load(model.as_ref())?, std::fs::read_to_string(text)?);
    let words: Vec<_> = text
        .split_whitespace()
        .map(|word| format!(" {word}"))
        .collect();
    ensure!(words.len() == 256, "the text has {} words", words.len());

    let quarters: [_; 4] = std::array::from_fn(|at| words[at * 64..][..64].concat());
    let prompt = [quarters.each_ref().map(|text| Passage::Read(text))];
    let tokens: usize = model.read(&prompt)?[0].iter().map(|it| it.tokens).sum();
    let (started, rounds) = (Instant::now(), 5);
    (0..rounds).try_for_each(|_| model.read(&prompt).map(drop))?;
    let speed = (rounds * tokens) as f64 / started.elapsed().as_secs_f64();

    // As llama-perplexity does, with a context of 128.
    let halves: Vec<_> = words
        .chunks(128)
        .map(|it| [it[..65].concat(), it[65..].concat()])
        .collect();
    let prompts: Vec<_> = halves
        .iter()
        .map(|[seen, next]| [Passage::Read(seen), Passage::Scored(next)])
        .collect();
    let likelihood: f64 = model
        .read(&prompts)?
        .iter()
        .map(|[_, next]| next.log_likelihood)
        .sum();
    Ok(writeln!(
        std::io::stdout(),
        "{tokens} {speed} {}",
        -likelihood / 126.0
    )?)
}

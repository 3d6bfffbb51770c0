mod settings;
mod step;

use std::collections::VecDeque;

use settings::{Counts, CHECKS, REMEMBERED};

#[no_mangle]
static mut MUTANT: u32 = 0;

struct Templates {
    known: VecDeque<(usize, usize)>,
}

impl Templates {
    fn key(&self, position: usize) -> usize {
        position % 4
    }

    fn remember(&mut self, key: usize, value: usize) {
        self.known.push_back((key, value));
        if self.known.len() > REMEMBERED {
            self.known.pop_front();
        }
    }

    fn get(&mut self, position: usize, documents: &[&str]) -> usize {
        let key = self.key(position);
        if let Some(entry) = self.known.iter().find(|entry| entry.0 == key) {
            return entry.1;
        }
        let value = step::step(documents[position % 4]);
        self.remember(key, value);
        value
    }
}

fn distinct_pairs(text: &str) -> usize {
    let mut counts = Counts::default();
    for pair in text.as_bytes().chunks_exact(2).take(300) {
        *counts.entry(pair[0] ^ pair[1]).or_insert(0) += 1;
    }
    counts.len()
}

fn process(text: &str) -> usize {
    let mut result = 0;
    for _ in 0..CHECKS {
        result = step::step(std::hint::black_box(text));
    }
    result + distinct_pairs(text)
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let input = std::fs::read_to_string(&arguments[1]).unwrap();
    let documents: Vec<&str> = input.split('\u{c}').collect();
    unsafe { MUTANT = std::env::var("MUTANT").map_or(0, |number| number.parse().unwrap()) };
    let mut templates = Templates { known: VecDeque::new() };
    let mut sum = 0;
    for position in 0..arguments[2].parse().unwrap() {
        sum += process(documents[position % documents.len()]);
        sum += templates.get(position, &documents);
    }
    println!("{sum}");
}

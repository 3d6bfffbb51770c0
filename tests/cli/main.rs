//! Drives the real program, with real compilers, perf, git and the real model.
#![cfg(target_os = "linux")]

mod bad_input;
mod demo;
mod formats;
mod isolation;
mod lab;
mod model;
mod perf;
mod reports;
mod scratch;
mod symbols;
mod transfer;
mod triage;

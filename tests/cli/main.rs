//! Drives the real program, with real compilers, perf, git and the real model.
#![cfg(target_os = "linux")]

mod agents;
mod alert;
mod bad_input;
mod baselines;
mod commands;
mod coverage;
mod demo;
mod formats;
mod init;
mod isolation;
mod lab;
mod model;
mod perf;
mod proof;
mod recorders;
mod reports;
mod resources;
mod review;
mod scratch;
mod search;
mod sides;
mod symbols;
mod tools;
mod transfer;
mod triage;
mod verdicts;

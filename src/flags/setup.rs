//! The flags of the commands that put hotdiff into a project or before an agent.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct InitFlags {
    /// Also write a job that compares each pull request with its merge base
    #[arg(long, value_name = "SERVICE")]
    pub ci: Option<CiService>,
    /// The command to measure [default: the project's benchmarks, or else its tests]
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CiService {
    /// GitHub Actions
    Github,
    /// GitLab CI
    Gitlab,
}

#[derive(Args)]
pub struct McpFlags {
    /// The folders whose files the agent may name; relative paths start at the first
    #[arg(default_value = ".", value_name = "DIR")]
    pub folders: Vec<PathBuf>,
    /// Also offer `run` and `verify`, which execute any command that the agent gives
    #[arg(long)]
    pub allow_commands: bool,
}

//! `hotdiff.toml`: flags that a team repeats. They are added to the command line before it is read.
//!
//! The file may come with a repository that is not trusted, so it cannot choose what is written
//! or which repository is read, and its commands reach only the subcommands that build anyway.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::{Table, Value};

const FILE_NAME: &str = "hotdiff.toml";
const LARGEST_FILE: u64 = 1 << 20;
const SETTINGS: [&str; 22] = [
    "base",
    "baseline",
    "focus",
    "format",
    "higher-is-better",
    "ignore",
    "lower-is-better",
    "metric",
    "mode",
    "model",
    "operations",
    "process",
    "redact",
    "slo",
    "source-map",
    "suspects",
    "symbols",
    "thread",
    "threads",
    "threshold",
    "time",
    "workload",
];
const LAB_SETTINGS: [&str; 8] = [
    "budget", "build", "command", "copy", "load", "ready", "recorder", "timeout",
];
const LAB_COMMANDS: [&str; 3] = ["run", "bisect", "verify"];
const OTHER_COMMANDS: [&str; 7] = [
    "triage",
    "compare",
    "review",
    "alert",
    "top",
    "symbolize",
    "report",
];
/// What they store is whole, so that it can be narrowed when it is read.
const STORING_COMMANDS: [&str; 3] = ["record", "set", "accept"];
/// Their values are paths from the file's own folder.
const PATHS: [&str; 2] = ["symbols", "copy"];

/// The words that a file adds to a command line.
pub struct Additions {
    pub file: PathBuf,
    pub flags: Vec<String>,
    /// What follows `--`.
    pub command: Vec<String>,
}

/// `None` if there is no file, or the subcommand takes no settings.
pub fn additions(mut cli: Command, words: &[OsString]) -> Result<Option<Additions>> {
    cli = cli.ignore_errors(true);
    let Ok(given) = cli.try_get_matches_from_mut(words) else {
        return Ok(None);
    };
    let (mut command, mut given) = (&cli, &given);
    while let Some((name, inner)) = given.subcommand()
        && let Some(subcommand) = command.find_subcommand(name)
    {
        (command, given) = (subcommand, inner);
    }
    let takes_settings =
        is_command(command.get_name()) || STORING_COMMANDS.contains(&command.get_name());
    let Some(file) = find(given).filter(|_| takes_settings) else {
        return Ok(None);
    };
    let mut additions = Additions {
        file,
        flags: Vec::new(),
        command: Vec::new(),
    };
    let added = read(&additions.file, command).and_then(|settings| {
        let wanted = settings
            .iter()
            .filter_map(|(key, value)| Some((find_flag(command, key)?, value)));
        wanted
            .filter(|(flag, _)| is_open(flag, command, given))
            .try_for_each(|(flag, value)| additions.add(flag, value))
    });
    added.map_err(|cause| {
        anyhow!(
            "{}: {cause}; mend the file, or pass --config none",
            additions.file.display()
        )
    })?;
    Ok(Some(additions))
}

impl Additions {
    pub fn apply(&self, words: &[OsString]) -> Vec<OsString> {
        let (flags, rest) = words.split_at(
            words
                .iter()
                .position(|it| it == "--")
                .unwrap_or(words.len()),
        );
        let separator = (rest.is_empty() && !self.command.is_empty()).then(|| "--".to_owned());
        let mut all = flags.to_vec();
        all.extend(self.flags.iter().chain(&separator).map(OsString::from));
        all.extend(
            rest.iter()
                .cloned()
                .chain(self.command.iter().map(OsString::from)),
        );
        all
    }

    fn add(&mut self, flag: &Arg, value: &Value) -> Result<()> {
        for value in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
        {
            let text = match value {
                Value::String(text) => text.clone(),
                Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => value.to_string(),
                _ => bail!(
                    "`{}` takes text, a number or a list of those",
                    flag.get_id()
                ),
            };
            match flag.get_long() {
                None => self.command.push(text),
                Some(name) if value.is_bool() => self
                    .flags
                    .extend((text == "true").then(|| format!("--{name}"))),
                Some(name)
                    if PATHS.contains(&name) || (name == "model" && text.ends_with(".gguf")) =>
                {
                    self.flags.push(format!(
                        "--{name}={}",
                        self.file.with_file_name(text).display()
                    ));
                }
                Some(name) => self.flags.push(format!("--{name}={text}")),
            }
        }
        Ok(())
    }
}

fn is_command(name: &str) -> bool {
    LAB_COMMANDS.contains(&name) || OTHER_COMMANDS.contains(&name)
}

/// The nearest one, from `--repo` or the current folder up to the top of its repository.
fn find(given: &ArgMatches) -> Option<PathBuf> {
    let path = |flag| given.try_get_one::<PathBuf>(flag).ok().flatten();
    if let Some(file) = path("config") {
        return Some(file.clone()).filter(|file| file != Path::new("none"));
    }
    let start = path("repo")
        .filter(|it| *it != Path::new("."))
        .cloned()
        .unwrap_or_default();
    let height = start
        .join(".")
        .canonicalize()
        .ok()?
        .ancestors()
        .position(|it| it.join(".git").exists());
    let folders = std::iter::successors(Some(start), |folder| Some(folder.join("..")));
    folders
        .take(height.unwrap_or(0) + 1)
        .map(|folder| folder.join(FILE_NAME))
        .find(|file| file.is_file())
}

/// The settings for one subcommand: those of its own table, over those at the top.
fn read(file: &Path, command: &Command) -> Result<Table> {
    let bytes = hotdiff_profile::read_at_most(file, LARGEST_FILE)?
        .with_context(|| format!("it is over the limit of {} MiB", LARGEST_FILE >> 20))?;
    let text = hotdiff_profile::decode_text(&bytes);
    let all: Table = toml::from_str(&text).map_err(|cause| {
        let start = cause
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or("");
        anyhow!(
            "line {}: {}",
            start.matches('\n').count() + 1,
            cause.message().trim()
        )
    })?;
    let spelled = |key: &str| key.to_lowercase().replace('_', "-");
    let (tables, shared): (Table, Table) = all.into_iter().partition(|(_, value)| value.is_table());
    let mut own = Table::new();
    for (name, table) in tables {
        anyhow::ensure!(
            is_command(&spelled(&name)),
            "[{name}] is no command that takes settings"
        );
        if spelled(&name) == command.get_name() {
            own = table.try_into()?;
        }
    }
    let mut settings = Table::new();
    for (key, value) in shared.into_iter().chain(own) {
        let known = SETTINGS
            .iter()
            .chain(&LAB_SETTINGS)
            .find(|it| **it == spelled(&key));
        let known = known.with_context(|| {
            format!(
                "`{key}` is no setting; there are {}, {}",
                SETTINGS.join(", "),
                LAB_SETTINGS.join(", ")
            )
        })?;
        settings.insert((*known).to_owned(), value);
    }
    Ok(settings)
}

fn find_flag<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    // A saved report has its own revisions.
    let applies = match command.get_name() {
        "verify" => key != "base",
        name if STORING_COMMANDS.contains(&name) => ["symbols", "threads"].contains(&key),
        name => LAB_COMMANDS.contains(&name) || !LAB_SETTINGS.contains(&key),
    };
    command
        .get_arguments()
        .find(|flag| applies && flag.get_long().unwrap_or(flag.get_id().as_str()) == key)
}

/// The command line wins, also by a flag that excludes this one.
fn is_open(flag: &Arg, command: &Command, given: &ArgMatches) -> bool {
    let is_given =
        |flag: &Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    let excludes = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let is_mode = |flag: &Arg| ["mode", "operations"].contains(&flag.get_id().as_str());
    let is_rival = |other: &Arg| {
        other == flag
            || excludes(flag, other)
            || excludes(other, flag)
            || (is_mode(flag) && is_mode(other))
    };
    !command
        .get_arguments()
        .any(|other| is_given(other) && is_rival(other))
}

//! Tells the `go` command, wherever a workload starts it, not to get in the way of measuring.
//!
//! All of this goes through the variable `GOFLAGS`, so that it works behind a script too.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const VARIABLE: &str = "GOFLAGS";

/// Go starts each of its tools through this script, which takes the flags that strip a program off
/// the linker's command line.
const WITHOUT_STRIPPING: &str = r#"#!/bin/sh
case $1 in */link)
    for word; do
        shift
        case $word in -s | -w) ;; *) set -- "$@" "$word" ;; esac
    done
esac
exec "$@"
"#;

/// The user's own flags, which may be in Go's settings file. Setting the variable would hide those.
/// Go is asked outside any module, since a module can make it download another release of itself.
static USERS_FLAGS: LazyLock<String> = LazyLock::new(|| {
    let asked = Command::new("go")
        .args(["env", VARIABLE])
        .current_dir("/")
        .output();
    let answer = asked
        .ok()
        .and_then(|output| String::from_utf8(output.stdout).ok());
    answer
        .or_else(|| std::env::var(VARIABLE).ok())
        .unwrap_or_default()
});

/// Makes `go test` run its tests every time. It would otherwise print the last run's result.
pub(crate) fn forbid_cached_tests(command: &mut Command) {
    add(command, "-count=1");
}

/// Makes `go test` and `go run` leave the programs that they build in `folder`, with their symbols.
/// They would otherwise strip them, and delete them before a recording can be read.
pub(crate) fn keep_programs(command: &mut Command, folder: &Path) {
    let script = folder.join("without-stripping");
    let written = fs::create_dir_all(folder)
        .and_then(|()| fs::write(&script, WITHOUT_STRIPPING))
        .and_then(|()| fs::set_permissions(&script, Permissions::from_mode(0o700)));

    // A flag in the variable cannot hold a space.
    if let Some(script) = script
        .to_str()
        .filter(|path| written.is_ok() && !path.contains(' '))
    {
        // Other linker flags keep `go run` from using a stripped program that it has cached.
        add(
            command,
            &format!("-work -ldflags=-w=false -toolexec={script}"),
        );
        command.env("GOTMPDIR", folder);
    }
}

/// Puts flags ahead of those that a command has so far, so that the user's own overrule them.
fn add(command: &mut Command, flags: &str) {
    let own = command.get_envs().find(|(name, _)| *name == VARIABLE);
    let own = own.and_then(|(_, value)| value?.to_str());
    let all = format!("{flags} {}", own.unwrap_or(USERS_FLAGS.trim()));
    command.env(VARIABLE, all);
}

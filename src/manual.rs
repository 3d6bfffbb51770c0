//! The man page and the shell completions, made from the same definitions as `--help`.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::flags::Cli;

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hotdiff", &mut script);
    script
}

/// One page, with a section for each command.
pub fn man_page() -> io::Result<Vec<u8>> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let (man, mut page) = (Man::new(cli.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    page.write_all(b".SH DESCRIPTION\n")?;
    examples(&cli, &mut page)?;
    cli.get_subcommands()
        .try_for_each(|command| section(command, &mut page))?;
    Ok(page)
}

fn section(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let own = command.clone().mut_args(|flag| {
        let is_everywhere = flag.is_global_set() || flag.get_id() == "help";
        let is_hidden = flag.is_hide_set() || is_everywhere;
        flag.hide(is_hidden)
    });
    let about = command
        .get_about()
        .map(ToString::to_string)
        .unwrap_or_default();
    Roff::new()
        .control("SH", command.get_bin_name())
        .text([roman(about)])
        .to_writer(page)?;
    if own.get_arguments().any(|flag| !flag.is_hide_set()) {
        let mut options = Vec::new();
        Man::new(own).render_options_section(&mut options)?;
        page.write_all(
            String::from_utf8_lossy(&options)
                .replace(".SH ", ".SS ")
                .as_bytes(),
        )?;
    }
    examples(command, page)?;
    command
        .get_subcommands()
        .try_for_each(|command| section(command, page))
}

fn examples(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let Some(text) = command.get_after_help() else {
        return Ok(());
    };
    Roff::new()
        .control("PP", [])
        .control("nf", [])
        .text([roman(text.to_string())])
        .control("fi", [])
        .to_writer(page)
}

//! `completions` and `man`, both made from the definitions of the commands.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, Exit, output};

pub(super) fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "askgate", &mut script);
    output::document(&String::from_utf8(script)?)?;
    Ok(Exit::Success)
}

/// One page, with a section for each command.
pub(super) fn man() -> Result<Exit> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let (top, mut page) = (Man::new(root.clone()), Vec::new());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_options_section(&mut page)?;

    let mut sections = Roff::new();
    sections.control("SH", ["COMMANDS"]);
    root.get_subcommands().for_each(|command| describe(command, &mut sections));
    output::document(&(String::from_utf8(page)? + &sections.render()))?;
    Ok(Exit::Success)
}

fn describe(command: &Command, page: &mut Roff) {
    // The global options stand once, at the top.
    let help =
        command.clone().mut_args(|arg| if arg.is_global_set() { arg.hide(true) } else { arg }).render_help();
    page.control("SS", command.get_bin_name())
        .control("nf", [])
        .text([roman(help.to_string())])
        .control("fi", []);
    command.get_subcommands().for_each(|inner| describe(inner, page));
}

//! The top page of `--help`, which groups the commands by what people do.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Answer requests", &["inbox", "pending", "show", "approve", "deny"]),
    ("See what happened", &["audit", "undo"]),
    ("Be away", &["away", "resume", "phone"]),
    ("Change what is asked", &["explain", "allow", "grants", "policy", "schemas"]),
    ("Set up", &["install", "doctor", "uninstall", "completions", "man"]),
    ("Answer in a browser, or as a team", &["serve", "connect", "disconnect"]),
    ("For agents and apps", &["hook", "can-use-tool", "managed-agents"]),
];

/// clap has one heading for all subcommands, so the groups are written into its template.
pub(super) fn grouped(root: Command) -> Command {
    let (heading, literal) = (*root.get_styles().get_header(), *root.get_styles().get_literal());
    let width = GROUPS.iter().flat_map(|(_, names)| *names).map(|name| name.len()).max().unwrap_or(0);
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let _ = writeln!(page, "\n{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().cloned().unwrap_or_default());
            let _ = writeln!(page, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    root.help_template(format!("{page}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn each_visible_command_is_in_one_group() {
        let root = Cli::command();
        let mut visible: Vec<_> =
            root.get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name).collect();
        let mut listed = GROUPS.map(|(_, names)| names).concat();
        visible.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, visible);
    }
}

//! The program table. To teach askgate a program, add its row, and its cases to `crates/policy/tests/cases/`.
//!
//! A row needs only the options that take a value, that matter to a rule, or that may stand before a subcommand.
//! Where GNU's and BSD's differ on whether an option takes a value, it is listed without: a value that is taken
//! for a file costs a prompt at worst, and a file that is taken for a value is not judged at all.

mod files;
mod git;
mod runners;
mod services;
mod toolchains;

use runners::INTERPRETERS;

use super::row::Row;

fn rows() -> impl Iterator<Item = &'static Row> {
    [files::ROWS, git::ROWS, toolchains::ROWS, services::ROWS, runners::WRAPPERS, INTERPRETERS]
        .into_iter()
        .flatten()
}

pub(super) fn is_interpreter(row: &Row) -> bool {
    INTERPRETERS.iter().any(|interpreter| interpreter.names == row.names)
}

pub(super) fn is_utility(row: &Row) -> bool {
    files::ROWS.iter().any(|utility| utility.names == row.names)
}

pub(super) fn is_toolchain(row: &Row) -> bool {
    toolchains::ROWS.iter().any(|tool| tool.names == row.names)
}

/// Whether the program is likely to show what it is given, if only in an error. The others use a secret and keep it.
pub(super) fn echoes(program: &str, row: &Row) -> bool {
    // What these are given may be published.
    (is_utility(row) || matches!(program, "gh" | "glab"))
        && !matches!(
            program,
            "test" | "[" | "true" | "false" | "export" | "set" | "read" | "curl" | "wget" | "rsync" | "scp"
        )
}

pub(super) fn find(program: &str) -> Option<&'static Row> {
    // Some file systems find `rm` under `RM`.
    let program = program.to_ascii_lowercase();
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_versioned = |row: &&Row| unversioned != program && (row.is_named("pip") || is_interpreter(row));
    rows().find(|row| row.is_named(&program) || is_versioned(row) && row.is_named(unversioned))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn check(rows: &[&Row]) {
        let mut names = HashSet::new();
        for row in rows {
            assert!(row.names.split(' ').all(|name| names.insert(name)), "{} has a second row", row.names);
            let mut seen = HashSet::new();
            for spelling in row
                .options
                .iter()
                .flat_map(|(_, options)| options.split_whitespace())
                .flat_map(|option| option.split('|'))
            {
                assert!(spelling.starts_with(['-', '+']), "{}: {spelling} is no option", row.names);
                assert!(seen.insert(spelling), "{}: {spelling} has two roles", row.names);
            }
            check(&row.subcommands.iter().collect::<Vec<_>>());
        }
    }

    #[test]
    fn no_program_or_option_is_described_twice() {
        check(&rows().collect::<Vec<_>>());
    }
}

//! Deny and ask rules. Each becomes entries that catch at least as much.

use askgate_analysis::{Access, Environment};
use askgate_common::glob;
use askgate_hosts::tools;
use askgate_policy::{ToolKind, WILDCARD};
use serde_json::Value;

use super::{Projection, entry, loosened, paths, starred, start_of};
use crate::clause::{Clause, Command, Subject, sole, values};
use crate::native::{Treatment, kind_of, tool_name};

const DELETING: [&str; 10] = [
    "rm *",
    "rmdir *",
    "unlink *",
    "find *-delete*",
    "find * rm *",
    "xargs *rm *",
    "*rimraf *",
    "git clean *",
    "git worktree remove *",
    "rsync *--del*",
];

pub(super) fn project(clause: &Clause, env: &Environment) -> Projection {
    let projection = match &clause.subject {
        Subject::Call => return of_call(clause, env),
        Subject::Run(command, _) if let Some(verbs) = &clause.rule.subcommand => {
            let verbs = verbs.iter().filter(|verb| !verb.starts_with('!')).flat_map(|verb| loosened(verb));
            let lead = format!("{} *", command.text.trim()).replace("* *", "*");
            let lines = verbs
                .flat_map(|verb| [format!("{lead} {verb} *"), format!("{} {verb} *", command.text.trim())]);
            Projection::of(lines.map(|line| entry("Bash", &line)))
        }
        Subject::Sql(kind) => Projection::of(
            [kind.to_string(), kind.as_str().to_uppercase()].map(|word| entry("Bash", &format!("*{word} *"))),
        )
        .noting(true, Treatment::Widened, "the client matches text, and reads no SQL"),
        Subject::Run(command, files) => Projection::of(of_command(command))
            .noting(
                !command.flags.is_empty(),
                Treatment::Widened,
                "the client matches text, and knows no flags",
            )
            .noting(files.is_some(), Treatment::Widened, "the client cannot judge a program by its files"),
        // None of the client's file tools deletes.
        Subject::File(files) if files.access == [Access::Delete] => {
            Projection::of(DELETING.map(|line| entry("Bash", line))).noting(
                true,
                Treatment::Widened,
                "the client cannot tell which files a command deletes, so the commands that delete are named",
            )
        }
        Subject::File(files) => {
            let reads = files.access.iter().any(|access| !access.is_write());
            let writes = files.access.iter().any(|access| access.is_write());
            let tools = [reads.then_some("Read"), writes.then_some("Edit")];
            paths::at_least(&files.patterns[0], &tools.into_iter().flatten().collect::<Vec<_>>(), env)
        }
        Subject::Host(host) => of_host(&host.trim().to_lowercase()),
        Subject::Print(names) => {
            let names = names.iter().filter(|name| !name.starts_with('!')).flat_map(|name| loosened(name));
            let lines = names.flat_map(|name| {
                [format!("*$*{}*", name.trim_matches('*')), format!("printenv *{}*", name.trim_matches('*'))]
            });
            Projection::of(lines.map(|line| entry("Bash", &line))).noting(
                true,
                Treatment::Widened,
                "the client matches text, so any use of the variable counts",
            )
        }
        Subject::Env(_) => {
            return Projection::left_out("the client has no rules on variables, so no command is allowed");
        }
    };
    let is_conditional = clause.tool.is_some() || clause.input.is_some();
    projection.noting(clause.is_conditional(), Treatment::Widened, "the client has no such condition").noting(
        is_conditional,
        Treatment::Widened,
        "the client cannot limit it by \"tool\" or \"input\"",
    )
}

fn of_command(command: &Command) -> Vec<String> {
    let is_option = |word: &&String| askgate_policy::is_option(word);
    let program = command.words[0].as_str();
    // A policy means one file under all its spellings.
    let bare = program
        .strip_prefix("./")
        .map(|bare| command.text.replacen(program, bare, 1))
        .filter(|_| program.matches('/').count() > 1);
    let given = command.flags.iter().find(|flag| !flag.starts_with('!'));
    let mut patterns: Vec<String> = match given {
        Some(_) => Vec::new(),
        None => [command.text.trim().to_owned()]
            .into_iter()
            .chain(bare)
            .map(|text| if command.exact { text } else { text + " *" })
            .collect(),
    };
    // A flag may stand anywhere, and a letter in any bundle.
    let spellings: Vec<&str> = match (given, command.words.iter().find(is_option)) {
        (Some(flag), _) => flag.split('|').map(str::trim).collect(),
        (None, Some(option)) if !command.exact => vec![option],
        (None, _) => Vec::new(),
    };
    let lead =
        command.words.iter().take_while(|word| !is_option(word)).cloned().collect::<Vec<_>>().join(" ");
    // Among the words, what follows the option narrows it too far for this to be worth its breadth.
    let is_last = given.is_some()
        || command.words.iter().skip_while(|word| !is_option(word)).all(|word| is_option(&word));
    for spelling in spellings.into_iter().filter(|_| is_last) {
        let letter =
            spelling.strip_prefix('-').and_then(|rest| rest.chars().next()).filter(|letter| *letter != '-');
        let flag = letter.map_or_else(|| format!("{spelling}*"), |letter| format!("-*{letter}*"));
        patterns.extend([format!("{lead} {flag}"), format!("{lead} * {flag}")]);
    }
    patterns.iter().map(|pattern| entry("Bash", &pattern.replace(WILDCARD, "*"))).collect()
}

fn of_host(host: &str) -> Projection {
    // Only a leading `*.` reaches across dots in the client.
    let last_wildcard = host.rfind(['*', '?']);
    let domain = match last_wildcard {
        Some(at) => format!("*{}", host[at..].find('.').map_or("", |dot| &host[at + dot..])),
        None => url::Host::parse(host).map_or_else(|_| host.to_owned(), |host| host.to_string()),
    };
    Projection::of([entry("WebFetch", &format!("domain:{domain}"))]).noting(
        last_wildcard.is_some() && domain != host,
        Treatment::Widened,
        "the client's * stays between two dots",
    )
}

fn of_call(clause: &Clause, env: &Environment) -> Projection {
    let written = clause.tool.unwrap_or("*");
    let tool = tool_name(written);
    let texts = |field| globs_on(clause, field);
    let has_more = clause.input.is_some_and(|input| input.len() > 1);
    let specified = |name: &str, field| {
        let patterns = texts(field)?
            .into_iter()
            .flat_map(|glob| starred(&glob).unwrap_or_else(|| vec![start_of(&glob)]));
        Some(Projection::of(patterns.map(|pattern| entry(name, &pattern))))
    };
    let by_field = match (tool.as_str(), tools::named(&tool).path_field()) {
        (name, _) if kind_of(name) == ToolKind::Shell => specified("Bash", "command"),
        (name, _) if kind_of(name) == ToolKind::Agent => specified("Agent", "subagent_type")
            .filter(|found| found.entries.iter().all(|entry| !entry.contains('*'))),
        ("Skill", _) => {
            specified("Skill", "skill").filter(|found| found.entries.iter().all(|entry| !entry.contains('*')))
        }
        (name, Some(field)) => texts(field).map(|globs| {
            let tool = if kind_of(name) == ToolKind::Read { "Read" } else { "Edit" };
            paths::of_field(&globs, tool, env)
        }),
        _ => None,
    };
    if let Some(projection) = by_field {
        return projection.noting(has_more, Treatment::Widened, "the client tests one field at most");
    }
    let names = starred(&tool);
    let is_cut = names.is_none();
    Projection::of(names.unwrap_or_else(|| vec![start_of(&tool)]))
        .noting(is_cut, Treatment::Widened, "the client's only wildcard in a name is *")
        .noting(
            clause.input.is_some(),
            Treatment::Widened,
            "the client cannot test this input, so every call counts",
        )
}

/// A clause's condition on a text field, as globs. `None` if it has none, or one of another kind.
pub(super) fn globs_on(clause: &Clause, field: &str) -> Option<Vec<String>> {
    let condition = clause.input?.get(field)?;
    match sole(condition, "glob") {
        Some(pattern) => Some(vec![pattern.as_str()?.to_owned()]),
        None => values(condition)?.iter().map(Value::as_str).map(|text| text.map(glob::escape)).collect(),
    }
}

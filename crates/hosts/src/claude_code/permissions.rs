//! The client's own rules, where askgate has to know what they will say of a call.

use askgate_analysis::{Action, Actions, HostUse};
use askgate_common::glob;
use askgate_policy::{Call, ToolKind};

use super::setup::{Settings, files_of_session};

/// The entry of `permissions.deny` that refuses the call, if one surely does. The client applies those on files before
/// any hook runs.
pub(super) fn refusing(call: &Call, actions: &Actions) -> Option<String> {
    entries("/permissions/deny", call).find(|entry| refuses(entry, call, actions))
}

/// Whether an entry of `permissions.ask` could be about this shell call: its line has all of the entry's words.
pub(super) fn may_ask(call: &Call) -> bool {
    let line = call.input.get("command").and_then(|line| line.as_str()).unwrap_or_default();
    entries("/permissions/ask", call).any(|entry| {
        let (name, specifier) = parts(&entry);
        fits(name, &call.tool.name) && specifier.split([' ', '*', ':']).all(|word| line.contains(word))
    })
}

fn entries(list: &str, call: &Call) -> impl Iterator<Item = String> {
    let files = files_of_session(call.env.project(), &call.env).into_iter();
    let all = files.filter_map(|(_, file)| Settings::read(&file).ok());
    all.flat_map(|settings| {
        settings.list(list).filter_map(|entry| Some(entry.as_str()?.to_owned())).collect::<Vec<_>>()
    })
}

/// An entry's tool, and what is in its brackets.
fn parts(entry: &str) -> (&str, &str) {
    entry.strip_suffix(')').and_then(|entry| entry.split_once('(')).unwrap_or((entry, "*"))
}

fn refuses(entry: &str, Call { tool, input, .. }: &Call, actions: &Actions) -> bool {
    let (name, specifier) = parts(entry);
    match (name, specifier) {
        (_, "*") => {
            let is_server = name.starts_with("mcp__") && name.matches("__").count() == 1;
            fits(name, &tool.name) || is_server && fits(&format!("{name}__*"), &tool.name)
        }
        ("Bash", pattern) if tool.is(ToolKind::Shell) => {
            let line = input.get("command").and_then(|line| line.as_str()).unwrap_or_default();
            commands(line, actions).any(|command| match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
                Some(start) => fits(start, command) || fits(&format!("{start} *"), command),
                None => fits(pattern, command),
            })
        }
        ("WebFetch", domain) if tool.name == name => actions.steps.iter().any(|step| {
            matches!(&step.action, Action::Host(HostUse { name: Some(host), .. }) if domain.strip_prefix("domain:") == Some(host))
        }),
        _ => false,
    }
}

/// The commands that stand in a line just as they would run. The client goes by the text, so of no other is it sure.
fn commands<'l>(line: &'l str, actions: &Actions) -> impl Iterator<Item = &'l str> {
    let own = actions.steps.iter().filter(|step| step.nested.is_none() && step.parent.is_none());
    let runs: Vec<Vec<&str>> = own
        .filter_map(|step| match &step.action {
            Action::Run(run) => [Some(run.program.as_str())]
                .into_iter()
                .chain(run.args.iter().map(|arg| arg.word.text()))
                .collect(),
            _ => None,
        })
        .collect();
    // A piece that ends inside quotes has no words, and what follows it may be anything.
    let pieces =
        line.split([';', '&', '|', '\n']).map_while(|piece| Some((piece.trim(), shlex::split(piece)?)));
    let pieces = pieces.scan(false, |has_document, (piece, words)| {
        (!std::mem::replace(has_document, piece.contains("<<"))).then_some((piece, words))
    });
    pieces.filter_map(move |(piece, words)| {
        let before_redirection = words.iter().take_while(|word| !word.contains(['<', '>']));
        runs.iter().any(|run| run.iter().eq(before_redirection.clone())).then_some(piece)
    })
}

fn fits(pattern: &str, text: &str) -> bool {
    glob::matches_text(&pattern.split('*').map(glob::escape).collect::<Vec<_>>().join("*"), text)
}

#[cfg(test)]
mod tests {
    use askgate_analysis::Environment;

    use super::super::tools;
    use super::*;

    #[test]
    fn an_entry_refuses_only_what_the_client_would_see_in_the_text() {
        for (entry, line, is_refused) in [
            ("Bash(git push:*)", "git push", true),
            ("Bash(git push *)", "cd . && git push origin 'a b' 2>&1 | tail", true),
            ("Bash(git * main)", "git push origin main", true),
            ("Bash", "anything", true),
            ("Bash(git push)", "git push origin", false),
            ("Bash(git push:*)", "git pushy", false),
            ("Bash(git push:*)", "git -C . push", false),
            ("Bash(git push:*)", "bash -c 'true; git push; true'", false),
            ("Bash(git push:*)", "cat <<END\ngit push\nEND", false),
            ("Bash(git push:*)", "echo git push", false),
            ("bash(git push:*)", "git push", false),
            ("Read(git push)", "git push", false),
        ] {
            let call = tools::shell_call(line, Environment::empty());
            assert_eq!(refuses(entry, &call, &call.actions(&[])), is_refused, "{entry} on {line}");
        }
    }
}

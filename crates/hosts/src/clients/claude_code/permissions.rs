//! Claude Code's own rules, where askgate has to know what they will say of a call.

use askgate_policy::{Call, Denied, HostDeny};
use serde_json::Value;

use crate::flags::Scope;
use crate::setup::Settings;

/// The entries of `permissions.deny` that could be about the call. Claude Code applies those on files before any hook runs.
pub(super) fn denies(session: &[(Scope, Settings)], call: &Call) -> Vec<HostDeny> {
    let entries = session.iter().flat_map(|(_, settings)| settings.list("/permissions/deny"));
    entries.filter_map(Value::as_str).flat_map(|entry| read_deny(entry, &call.tool.name)).collect()
}

/// An entry's tool, and what is in its brackets.
fn parts(entry: &str) -> (&str, &str) {
    entry.strip_suffix(')').and_then(|entry| entry.split_once('(')).unwrap_or((entry, "*"))
}

fn read_deny(entry: &str, tool: &str) -> Vec<HostDeny> {
    let denied = match parts(entry) {
        (server, "*") if server.starts_with("mcp__") && server.matches("__").count() == 1 => {
            vec![Denied::Tool(server.into()), Denied::Tool(format!("{server}__*"))]
        }
        (name, "*") => vec![Denied::Tool(name.into())],
        ("Bash", pattern) => match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
            Some(start) => vec![Denied::Command(start.into()), Denied::Command(format!("{start} *"))],
            None => vec![Denied::Command(pattern.into())],
        },
        (name @ "WebFetch", domain) if name == tool => {
            Vec::from_iter(domain.strip_prefix("domain:").map(|host| Denied::Fetch(host.into())))
        }
        _ => Vec::new(),
    };
    denied.into_iter().map(|denied| HostDeny { name: entry.to_owned(), denied }).collect()
}

#[cfg(test)]
mod tests {
    use askgate_analysis::Environment;

    use super::*;
    use crate::tools;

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
            let matches =
                read_deny(entry, "Bash").iter().any(|deny| deny.surely_matches(&call, &call.actions(&[])));
            assert_eq!(matches, is_refused, "{entry} on {line}");
        }
    }
}

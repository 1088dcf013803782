//! What the sandbox refused a command, as far as its output tells.

use std::collections::BTreeSet;

use askgate_gate::Blocked;
use askgate_policy::is_host;
use serde_json::Value;

/// The client's own report.
const VIOLATIONS: &str = "<sandbox_violations>";
/// On Linux a refused write shows only in the program's error, which may start with either case.
const READ_ONLY: &str = "ead-only file system";
const MOST: usize = 10;
const LONGEST: usize = 300;

/// `event` is the text of a PostToolUse or PostToolUseFailure event.
pub(in crate::clients::claude_code) fn blocked(event: &str) -> Vec<Blocked> {
    let has_any = event.contains(VIOLATIONS) || event.contains(READ_ONLY);
    let event: Value = has_any.then(|| serde_json::from_str(event).ok()).flatten().unwrap_or_default();
    let outputs = [&event["tool_response"]["stderr"], &event["tool_response"]["stdout"], &event["error"]];
    let lines = outputs.into_iter().filter_map(Value::as_str).flat_map(str::lines);
    lines.filter_map(in_line).collect::<BTreeSet<_>>().into_iter().take(MOST).collect()
}

fn in_line(line: &str) -> Option<Blocked> {
    if let Some(target) = line.strip_prefix("deny network-outbound ") {
        let host = target.split([':', ' ']).next()?;
        return (is_host(host) && !host.contains('*') && host.len() < LONGEST)
            .then(|| Blocked::Host(host.to_lowercase()));
    }
    let words = line.split([' ', ':', '\'', '"', '`', '‘', '’']);
    // A shell starts with its own path.
    let path = words.rev().find(|word| {
        word.starts_with('/') && word.len() < LONGEST && !line.starts_with(&format!("{word}: line"))
    });
    path.filter(|_| line.contains(READ_ONLY) || line.contains("deny") && line.contains(" file-write"))
        .map(|path| Blocked::Write(path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_paths_are_found_in_each_programs_words() {
        let write = |path: &str| Some(Blocked::Write(path.into()));
        for (line, found) in [
            (
                "deny network-outbound Api.example.com:443 (host is not on the allow list)",
                Some(Blocked::Host("api.example.com".into())),
            ),
            ("deny network-outbound *.example.com:443", None),
            ("touch: cannot touch '/home/me/x': Read-only file system", write("/home/me/x")),
            ("OSError: [Errno 30] Read-only file system: '/srv/data'", write("/srv/data")),
            (
                "Error: EROFS: read-only file system, mkdir '/home/me/.cache/tool'",
                write("/home/me/.cache/tool"),
            ),
            ("/bin/bash: line 2: /etc/motd: Read-only file system", write("/etc/motd")),
            ("/bin/bash: line 2: notes: Read-only file system", None),
            ("cat: /etc/shadow: Permission denied", None),
        ] {
            assert_eq!(in_line(line), found, "{line}");
        }
    }
}

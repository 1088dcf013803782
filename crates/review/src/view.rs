//! Calls and requests in a few words, for lists.

use std::path::Path;

use askgate_authoring::Breadth;
use askgate_common::names::Approvers;
use askgate_gate::{Choice, FindingRecord, Request, RequestRecord, Status, Time, gist};
use askgate_policy::{Effect, Match};

/// `Bash git push`.
pub fn call(request: &Request) -> String {
    let RequestRecord { tool_name, input, .. } = &request.record;
    format!("{tool_name}{} {}", side(request.leaves_sandbox()), gist(tool_name, input))
}

/// What follows a tool's name.
pub fn side(leaves_sandbox: bool) -> &'static str {
    if leaves_sandbox { " outside the sandbox:" } else { "" }
}

/// The folder of a repository's main worktree, by its name.
pub fn repository_name(repository: &str) -> String {
    folder_name(Path::new(repository.trim_end_matches("/.git")))
}

/// Where a request's session works, and at what: `shop`, `fix-login`, `Fix the login form`.
pub fn session(Request { context, project, .. }: &Request) -> [Option<String>; 3] {
    // The first release stored no repository.
    let name = if context.repository.is_empty() {
        folder_name(project)
    } else {
        repository_name(&context.repository)
    };
    [Some(name), context.branch.clone(), context.title.clone()]
}

/// The start of a UUID, and any other id whole.
pub fn session_name(id: &str) -> &str {
    id.split('-').next().filter(|start| id.len() == 36 && start.len() == 8).unwrap_or(id)
}

/// Where the request's pushes would land, if it has any.
pub fn pushes(request: &Request) -> Option<String> {
    let branches = request
        .context
        .pushes
        .iter()
        .map(|branch| branch.as_deref().unwrap_or("a place that askgate cannot tell"));
    Some(branches.collect::<Vec<_>>().join(", "))
        .filter(|all| !all.is_empty())
        .map(|all| format!("lands on {all}"))
}

/// Whose approval the request needs, if a rule names them.
pub fn approvers(request: &Request) -> Option<String> {
    let quorum = &request.context.quorum;
    (!quorum.is_empty())
        .then(|| format!("the approval of {}, in the web inbox", Approvers::in_words(&quorum.approvers)))
}

pub fn folder_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// `pack git`, or a file by its name and its folder's.
pub fn origin_name(origin: &str) -> String {
    let start = origin.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
    origin[start..].to_owned()
}

/// `ask-publish (publishes)`, or just the reason if no rule spoke.
pub fn grounds(rule_id: Option<&str>, reason_code: Option<&str>) -> String {
    match (rule_id, reason_code) {
        (Some(rule), Some(reason)) => format!("{rule} ({reason})"),
        (one, other) => one.or(other).unwrap_or_default().to_owned(),
    }
}

/// `approved by user:ada at 2026-09-23 09:03:00`.
pub fn standing(request: &Request) -> String {
    let (status, expiry) = (request.record.status, request.record.expires_at.local());
    match (&request.decision, request.parked_until.filter(|_| request.is_parked(Time::now()))) {
        (Some(decision), _) => {
            format!("{} by {} at {}", state(request), decision.actor, decision.decided_at.local())
        }
        (None, Some(end)) => format!("expired, and parked until {}", end.local()),
        (None, None) if status == Status::Pending => format!("pending until {expiry}"),
        (None, None) => format!("{status} at {expiry}"),
    }
}

/// A request's status, or what has become of it since it expired: `parked`, `approved late`.
pub fn state(request: &Request) -> &'static str {
    match (request.record.status, request.choice()) {
        (Status::Expired, Some(Choice::Allow)) => "approved late",
        (Status::Expired, Some(Choice::Deny)) => "denied late",
        (Status::Expired, None) if request.is_parked(Time::now()) => "parked",
        (status, _) => status.as_str(),
    }
}

/// What a person types to continue the request's session.
pub fn resume_command(request: &Request) -> String {
    let session = session_name(&request.record.session_id);
    // An app's session may have any name, and what is shown here gets pasted into a shell.
    let is_plain = session.starts_with(char::is_alphanumeric)
        && session.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    if is_plain { format!("askgate resume {session}") } else { "askgate resume".into() }
}

/// The random end of a request's id, which commands take for the whole.
pub fn short_id(request: &Request) -> &str {
    end_of(&request.record.id)
}

pub fn end_of(id: &str) -> &str {
    &id[id.floor_char_boundary(id.len().saturating_sub(6))..]
}

/// The command that writes the rules for a request's kinds.
pub fn always_command(id: &str, breadth: Breadth) -> String {
    let flag = if breadth == Breadth::Usual { String::new() } else { format!(" --{breadth}") };
    format!("askgate approve {} --always{flag}", end_of(id))
}

pub fn verb(choice: Choice) -> &'static str {
    match choice {
        Choice::Allow => "Approved",
        Choice::Deny => "Denied",
    }
}

/// What the rules say of one action, in words.
pub struct FindingRow {
    /// `Pass` if no rule speaks of it.
    pub effect: Effect,
    pub label: String,
    pub rule: String,
    pub origin: String,
    pub action: String,
}

impl From<FindingRecord> for FindingRow {
    fn from(FindingRecord { action, depth, rule, origin }: FindingRecord) -> Self {
        let (effect, label, rule) = match rule {
            Some((effect, id, Match::Maybe)) => (Effect::Ask, format!("maybe {effect}"), id),
            Some((effect, id, _)) => (effect, effect.to_string(), id),
            None => (Effect::Pass, "-".into(), "no rule".into()),
        };
        let origin = origin.as_deref().map(origin_name).unwrap_or_default();
        Self { effect, label, rule, origin, action: format!("{}{action}", "↳ ".repeat(depth)) }
    }
}

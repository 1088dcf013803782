//! Allow rules. An entry is written only if the policy allows all that the client would take it for.

use askgate_analysis::Access;
use askgate_hosts::tools;
use askgate_policy::{Call, Effect, Policy, RuleSpec, ToolKind};

use super::stops::globs_on;
use super::{Destination, Projection, entry, paths, starred};
use crate::clause::{Clause, Command, Paths, Subject, clauses, imagined, is_literal};
use crate::native::{Treatment, can_be_allowed, is_server, kind_of, tool_name};

/// Unquoted and unset, it stands for any arguments, and as a program for any command.
const ANYTHING: &str = "$anything";
const CONDITIONAL: &str = "the client cannot limit an allow in this way";

pub(super) struct Checker {
    policy: Policy,
    /// Some deny or ask looks at shell calls in a way that trying a command does not reveal.
    has_hidden_stop: bool,
}

impl Checker {
    pub fn new(policy: Policy, stops: &[Clause]) -> Self {
        let is_hidden = |clause: &Clause| {
            tools::names(ToolKind::Shell).iter().any(|tool| clause.applies_to(tool))
                && (clause.input.is_some() || matches!(clause.subject, Subject::Env(_)))
        };
        Self { policy, has_hidden_stop: stops.iter().any(is_hidden) }
    }

    pub fn project(&self, clause: &Clause, rule: &RuleSpec, destination: Destination) -> Projection {
        match &clause.subject {
            Subject::Call if rule.read_only => Projection::left_out(CONDITIONAL),
            Subject::Call => self.of_call(clause),
            _ if clause.input.is_some() || clause.is_conditional() => Projection::left_out(CONDITIONAL),
            Subject::Run(command, _) => self.of_command(command),
            Subject::File(files) => of_files(files, rule, destination),
            Subject::Host(_) if !clause.applies_to("WebFetch") => Projection::left_out(CONDITIONAL),
            Subject::Host(host) if host.contains('?') => {
                Projection::left_out("the client has no ? in a domain")
            }
            Subject::Host(host) => Projection::of([entry("WebFetch", &format!("domain:{}", host.trim()))]),
            Subject::Sql(_) => Projection::left_out(CONDITIONAL),
            Subject::Env(_) | Subject::Print(_) => {
                Projection::left_out("the client has no rules on variables")
            }
        }
    }

    fn allows(&self, tool: &str, line: &str) -> bool {
        let call = Call { tool: tools::named(tool), ..imagined(line) };
        !self.has_hidden_stop && self.policy.effect_on(&call) == Effect::Allow
    }

    fn of_command(&self, command: &Command) -> Projection {
        let text = command.text.trim();
        if text.contains(|c: char| "*?[{;&|<>()$`~#".contains(c)) || text.ends_with(':') {
            return Projection::left_out("the client would read part of it as a wildcard or as shell syntax");
        }
        if command.words[0].contains('/') && !text.starts_with('/') {
            return Projection::left_out("the client would allow a program of that name in any folder");
        }
        // Twice, since a wrapper takes its first operand for itself.
        if !command.exact && self.allows("Bash", &format!("{text} {ANYTHING} {ANYTHING}")) {
            Projection::of([entry("Bash", &format!("{text} *"))])
        } else if self.allows("Bash", text) {
            let why = "the policy does not allow every argument, so it is allowed with none";
            Projection::of([entry("Bash", text)]).noting(!command.exact, Treatment::Narrowed, why)
        } else {
            Projection::left_out("whether the policy allows it depends on more than its words")
        }
    }

    fn of_call(&self, clause: &Clause) -> Projection {
        let tool = tool_name(clause.tool.unwrap_or("*"));
        if let Some(input) = clause.input {
            let (name, field) = if tool == "Skill" { ("Skill", "skill") } else { ("Agent", "subagent_type") };
            let names = globs_on(clause, field).filter(|names| {
                tool == name && input.len() == 1 && names.iter().all(|name| is_literal(name))
            });
            return names.map_or_else(
                || Projection::left_out(CONDITIONAL),
                |names| Projection::of(names.iter().map(|one| entry(name, one))),
            );
        }
        let Some(names) =
            starred(&tool).filter(|names| names.iter().all(|name| can_be_allowed(name) && !is_server(name)))
        else {
            return Projection::left_out("the client would read this name differently in an allow");
        };
        let is_shell = |name: &&String| kind_of(name) == ToolKind::Shell || *name == "PowerShell";
        if names.iter().filter(is_shell).any(|name| !self.allows(name, ANYTHING)) {
            Projection::left_out(
                "the client's text patterns would miss some of what the policy stops in a shell",
            )
        } else if self.policy.document.require_schema && tool.starts_with("mcp__") {
            Projection::left_out("the client checks no schema")
        } else {
            Projection::of(names)
        }
    }
}

fn of_files(files: &Paths, rule: &RuleSpec, destination: Destination) -> Projection {
    let is_for = |tools: &[&str]| {
        let clauses = clauses(rule);
        tools.iter().all(|tool| clauses.iter().any(|clause| clause.applies_to(tool)))
    };
    let may_read = files.access.contains(&Access::Read);
    let reads = may_read && is_for(&tools::names(ToolKind::Read));
    let writes = files.access.contains(&Access::Write) && is_for(&["Edit", "Write"]);
    let mut projection = Projection::default().noting(!reads && !writes, Treatment::LeftOut, CONDITIONAL);
    for pattern in files.patterns.iter().filter(|_| reads || writes) {
        // To the client, what may be edited may be read. In the project that holds anyway.
        let writes = writes && (reads || !pattern.text.starts_with(['/', '~', '$', '*']));
        match paths::at_most(pattern, destination).filter(|_| reads || writes) {
            Some(specifiers) => {
                let tools = [reads.then_some("Read"), writes.then_some("Edit")].into_iter().flatten();
                projection
                    .entries
                    .extend(tools.flat_map(|tool| specifiers.iter().map(move |path| entry(tool, path))));
            }
            None => projection.left_out.push(pattern.text.to_owned()),
        }
    }
    projection
}

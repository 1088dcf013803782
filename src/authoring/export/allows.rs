//! Allow rules. An entry is written only if the policy allows all that the client would take it for.

use super::stops::globs_on;
use super::{Destination, Projection, entry, paths, starred};
use crate::actions::Access;
use crate::authoring::facet::{Command, Facet, Paths, Subject, facets, imagined, is_literal};
use crate::authoring::native::{Fate, READ_TOOLS, SHELL_TOOLS, can_be_allowed, is_server, tool_name};
use crate::call::{Call, Tool};
use crate::policy::{Effect, Policy, RuleSpec};

/// Unquoted and unset, it stands for any arguments, and as a program for any command.
const ANYTHING: &str = "$anything";
const CONDITIONAL: &str = "the client cannot limit an allow in this way";

pub(super) struct Judge {
    policy: Policy,
    /// Some deny or ask looks at shell calls in a way that trying a command does not reveal.
    has_hidden_stop: bool,
}

impl Judge {
    pub fn new(policy: Policy, stops: &[Facet]) -> Self {
        let is_hidden = |facet: &Facet| {
            SHELL_TOOLS.iter().any(|tool| facet.applies_to(tool))
                && (facet.input.is_some() || matches!(facet.subject, Subject::Env(_)))
        };
        Self { policy, has_hidden_stop: stops.iter().any(is_hidden) }
    }

    pub fn project(&self, facet: &Facet, rule: &RuleSpec, destination: Destination) -> Projection {
        match &facet.subject {
            Subject::Call => self.of_call(facet),
            _ if facet.input.is_some() => Projection::left_out(CONDITIONAL),
            Subject::Run(command, _) => self.of_command(command),
            Subject::File(files) => of_files(files, rule, destination),
            Subject::Host(_) if !facet.applies_to("WebFetch") => Projection::left_out(CONDITIONAL),
            Subject::Host(host) if host.contains('?') => {
                Projection::left_out("the client has no ? in a domain")
            }
            Subject::Host(host) => Projection::of([entry("WebFetch", &format!("domain:{}", host.trim()))]),
            Subject::Env(_) => Projection::left_out("the client has no rules on variables"),
        }
    }

    fn allows(&self, tool: &str, line: &str) -> bool {
        let call = Call { tool: Tool::named(tool), ..imagined(line) };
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
            Projection::of([entry("Bash", text)]).noting(!command.exact, Fate::Narrowed, why)
        } else {
            Projection::left_out("whether the policy allows it depends on more than its words")
        }
    }

    fn of_call(&self, facet: &Facet) -> Projection {
        let tool = tool_name(facet.tool.unwrap_or("*"));
        if let Some(input) = facet.input {
            let (name, field) = if tool == "Skill" { ("Skill", "skill") } else { ("Agent", "subagent_type") };
            let names = globs_on(facet, field).filter(|names| {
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
        let is_shell = |name: &&String| SHELL_TOOLS.contains(&name.as_str()) || *name == "PowerShell";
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
        let facets = facets(rule);
        tools.iter().all(|tool| facets.iter().any(|facet| facet.applies_to(tool)))
    };
    let may_read = files.access.contains(&Access::Read);
    let reads = may_read && is_for(READ_TOOLS);
    let writes = files.access.contains(&Access::Write) && is_for(&["Edit", "Write"]);
    let mut projection = Projection::default().noting(!reads && !writes, Fate::LeftOut, CONDITIONAL);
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

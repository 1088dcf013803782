//! `Tool` and `Tool(specifier)`: which kind of entry it is, and the kinds that are neither shell nor path.

use askgate_hosts::tools;
use askgate_policy::ToolKind;
use serde_json::Value;

use super::{List, Reader, stars_only};
use crate::native::{Treatment, can_be_allowed, is_server, kind_of, tool_name};

/// Where a specifier has another meaning and may hold a colon, only these start a `parameter:value`.
#[rustfmt::skip]
const PARAMETERS: [&str; 12] = [
    "run_in_background", "dangerouslyDisableSandbox", "timeout", "description", "model", "isolation", "subagent_type",
    "prompt", "args", "replace_all", "offset", "limit",
];
const IGNORED: &str = "the client ignores it as it is written";

impl Reader<'_> {
    pub(super) fn read(&mut self) {
        // A no-break space, as a copy from a web page leaves, would make two words one.
        let entry = self.entry.trim().replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
        let entry = entry.as_str();
        let (written, specifier) =
            entry.split_once('(').map_or((entry, None), |(name, rest)| (name, Some(rest)));
        let is_closed = specifier.is_none_or(|rest| rest.ends_with(')'));
        let specifier = specifier
            .map(|rest| rest.strip_suffix(')').unwrap_or(rest).replace("\\(", "(").replace("\\)", ")"));
        let tool = tool_name(written.trim());
        if tool.is_empty() || !tool.chars().all(|c| c.is_ascii_alphanumeric() || "_-.*".contains(c)) {
            return self.note(Treatment::LeftOut, "it does not start with the name of a tool");
        }
        if tool == "Cd" {
            return self.note(Treatment::LeftOut, "it is about the user's /cd, which is no tool call");
        }
        let is_empty = specifier.as_deref().is_some_and(|text| text.trim().is_empty());
        if (tool != written || entry != self.entry || !is_closed || is_empty) && !self.may_guess(IGNORED) {
            return;
        }
        match specifier.as_deref().filter(|text| !is_empty && *text != "*") {
            None => self.whole(&tool),
            Some(specifier) => self.specified(&tool, specifier),
        }
    }

    fn specified(&mut self, tool: &str, specifier: &str) {
        let kind = kind_of(tool);
        let has_own_syntax = !matches!(kind, ToolKind::Other | ToolKind::Dialog)
            || matches!(tool, "PowerShell" | "WebFetch" | "Skill");
        let is_name =
            |field: &str| !field.is_empty() && field.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match specifier.split_once(':') {
            // `Bash(timeout:*)` is about the program.
            Some(("timeout" | "command", "*")) if tool == "Bash" => {}
            Some(("command" | "file_path" | "notebook_path" | "url", value)) if has_own_syntax => {
                return if self.may_guess(IGNORED) {
                    self.specified(tool, value)
                };
            }
            Some((field, value)) if PARAMETERS.contains(&field) || !has_own_syntax && is_name(field) => {
                return self.parameter(tool, field, value.trim());
            }
            _ => {}
        }
        match tool {
            "Bash" => self.shell(specifier),
            "PowerShell" => self.powershell(specifier),
            "Read" | "Edit" => self.path(kind, specifier),
            "WebFetch" => self.domain(specifier),
            _ if kind == ToolKind::Agent => self.add_field(
                self.rule("agents", &tools::names(ToolKind::Agent)),
                "subagent_type",
                specifier,
            ),
            "Skill" => self.skill(specifier.trim_start_matches('/')),
            _ if !self.may_guess("the client does not consult this tool's specifier") => {}
            _ if kind == ToolKind::Shell => self.shell(specifier),
            _ if matches!(kind, ToolKind::Read | ToolKind::Edit) => self.path(kind, specifier),
            _ => self.whole(tool),
        }
    }

    pub(super) fn whole(&mut self, tool: &str) {
        if self.allows() && !can_be_allowed(tool) {
            return self.note(Treatment::LeftOut, IGNORED);
        }
        let name = if is_server(tool) { format!("{tool}__*") } else { stars_only(tool) };
        let is_family =
            kind_of(tool) == ToolKind::Agent || matches!(tool, "Bash" | "Read" | "Edit") && !self.allows();
        let family = if is_family { tools::names(kind_of(tool)) } else { vec![name.as_str()] };
        family.iter().for_each(|tool| self.add(self.rule("tools", &[]), List::Tool, *tool));
    }

    fn parameter(&mut self, tool: &str, field: &str, value: &str) {
        if self.allows() {
            return self.note(Treatment::LeftOut, "the client reads a parameter only in a deny or ask");
        }
        let name = if is_server(tool) { format!("{tool}__*") } else { tool.to_owned() };
        let family =
            matches!(kind_of(tool), ToolKind::Shell | ToolKind::Agent).then(|| tools::names(kind_of(tool)));
        let rule = self.rule(&field.to_lowercase().replace('_', "-"), &family.unwrap_or_else(|| vec![&name]));
        match serde_json::from_str(value) {
            // The client compares texts, so the call may have either type.
            Ok(scalar @ (Value::Bool(_) | Value::Number(_))) => {
                for value in [scalar, value.into()] {
                    self.add(rule.clone(), List::Field(field.to_owned()), value);
                }
            }
            _ => self.add_field(rule, field, value),
        }
    }

    fn skill(&mut self, specifier: &str) {
        let rule = self.rule("skills", &["Skill"]);
        match specifier.strip_suffix(":*").or(specifier.strip_suffix(" *")) {
            Some(name) if !self.allows() => self.add_field(rule, "skill", &format!("{name}*")),
            Some(name) if !name.contains('*') => self.add_field(rule, "skill", name),
            _ if specifier.contains('*')
                && !self.may_guess("the client has no wildcard inside a skill's name") => {}
            _ => self.add_field(rule, "skill", specifier),
        }
    }

    fn domain(&mut self, specifier: &str) {
        let is_host = |host: &&str| {
            let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "*.-_".contains(c));
            !host.trim_matches('.').is_empty()
                && (is_plain || !host.contains('*') && url::Host::parse(host).is_ok())
        };
        let named = specifier.strip_prefix("domain:");
        let host = match named.filter(is_host) {
            Some(host) => host,
            None if !self.may_guess("the client reads only WebFetch(domain:HOST)") => return,
            None => {
                let address = named.unwrap_or(specifier).trim();
                let address = address.split_once("://").map_or(address, |(_, rest)| rest);
                let Some(host) = address.split(['/', ':']).next().filter(is_host) else {
                    return self.whole("WebFetch");
                };
                host
            }
        };
        if !self.allows() {
            self.add(self.rule("hosts", &[]), List::Host, host);
        } else if host != "*" && host.strip_prefix("*.").unwrap_or(host).contains('*') {
            self.note(Treatment::LeftOut, "in a policy this * would reach across dots");
        } else {
            self.add(self.rule("fetching", &["WebFetch"]), List::Host, host);
        }
    }
}

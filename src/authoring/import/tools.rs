//! `Tool` and `Tool(specifier)`: which kind of entry it is, and the kinds that are neither shell nor path.

use serde_json::Value;

use super::{List, Reader, stars_only};
use crate::authoring::native::{
    AGENT_TOOLS, EDIT_TOOLS, Fate, READ_TOOLS, SHELL_TOOLS, can_be_allowed, is_server, tool_name,
};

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
            return self.note(Fate::LeftOut, "it does not start with the name of a tool");
        }
        if tool == "Cd" {
            return self.note(Fate::LeftOut, "it is about the user's /cd, which is no tool call");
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
        let has_own_syntax =
            [SHELL_TOOLS, READ_TOOLS, EDIT_TOOLS, AGENT_TOOLS, &["PowerShell", "WebFetch", "Skill"]]
                .iter()
                .any(|tools| tools.contains(&tool));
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
            "Read" => self.path(READ_TOOLS, specifier),
            "Edit" => self.path(EDIT_TOOLS, specifier),
            "WebFetch" => self.domain(specifier),
            "Agent" | "Task" => self.add_field(self.rule("agents", AGENT_TOOLS), "subagent_type", specifier),
            "Skill" => self.skill(specifier.trim_start_matches('/')),
            _ if !self.may_guess("the client does not consult this tool's specifier") => {}
            "Monitor" => self.shell(specifier),
            _ if READ_TOOLS.contains(&tool) => self.path(READ_TOOLS, specifier),
            _ if EDIT_TOOLS.contains(&tool) => self.path(EDIT_TOOLS, specifier),
            _ => self.whole(tool),
        }
    }

    pub(super) fn whole(&mut self, tool: &str) {
        if self.allows() && !can_be_allowed(tool) {
            return self.note(Fate::LeftOut, IGNORED);
        }
        let name = if is_server(tool) { format!("{tool}__*") } else { stars_only(tool) };
        let family = match tool {
            "Agent" | "Task" => AGENT_TOOLS,
            "Bash" if !self.allows() => SHELL_TOOLS,
            "Read" if !self.allows() => READ_TOOLS,
            "Edit" if !self.allows() => EDIT_TOOLS,
            _ => &[name.as_str()],
        };
        family.iter().for_each(|tool| self.add(self.rule("tools", &[]), List::Tool, *tool));
    }

    fn parameter(&mut self, tool: &str, field: &str, value: &str) {
        if self.allows() {
            return self.note(Fate::LeftOut, "the client reads a parameter only in a deny or ask");
        }
        let name = if is_server(tool) { format!("{tool}__*") } else { tool.to_owned() };
        let family = [SHELL_TOOLS, AGENT_TOOLS].into_iter().find(|tools| tools.contains(&tool));
        let rule = self.rule(&field.to_lowercase().replace('_', "-"), family.unwrap_or(&[&name]));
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
            self.note(Fate::LeftOut, "in a policy this * would reach across dots");
        } else {
            self.add(self.rule("fetching", &["WebFetch"]), List::Host, host);
        }
    }
}

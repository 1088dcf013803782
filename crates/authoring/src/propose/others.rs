//! The kinds of hosts, variables, statements and whole tools.

use askgate_analysis::{HostUse, Statement};
use askgate_common::glob;
use askgate_policy::{Kind, OneOrMore, ToolKind};
use serde_json::json;

use super::{Breadth, Held, allow};

const WEB_PORTS: [u16; 2] = [80, 443];

pub(super) fn host(HostUse { name, port, method, .. }: &HostUse, breadth: Breadth) -> Option<Kind> {
    let name = name.as_ref()?;
    let (place, ports) = match port {
        _ if breadth == Breadth::Wide => (format!("{name} on any port"), Vec::new()),
        Some(port) if WEB_PORTS.contains(port) => (name.clone(), WEB_PORTS.to_vec()),
        Some(port) => (format!("{name}:{port}"), vec![*port]),
        None => (name.clone(), Vec::new()),
    };
    let methods = methods(method.as_deref(), breadth);
    let words = match &methods {
        Some(methods) => format!("send {} requests to {place}", methods.join(" and ")),
        None => format!("reach {place}"),
    };
    Some(allow(name, words, |rule| {
        (rule.host, rule.port, rule.method) =
            (Some(OneOrMore::one(name.clone())), OneOrMore::of(ports), methods);
    }))
}

/// Who may send a thing may usually look, too.
pub(super) fn methods(method: Option<&str>, breadth: Breadth) -> Option<OneOrMore> {
    let method = method.filter(|_| breadth != Breadth::Wide)?;
    let looking = Some("GET").filter(|get| breadth == Breadth::Usual && *get != method);
    OneOrMore::of(looking.into_iter().chain([method]).map(str::to_owned))
}

pub(super) fn print(name: &str) -> Kind {
    allow(&format!("print {name}"), format!("print ${name}"), |rule| {
        rule.prints = Some(OneOrMore::one(glob::escape(name)))
    })
}

pub(super) fn sql(statement: Statement) -> Kind {
    allow(&format!("sql {statement}"), format!("send SQL {statement} statements"), |rule| {
        rule.sql = Some(OneOrMore::one(statement))
    })
}

impl Held<'_> {
    /// With any value, a variable such as `PATH` could run anything.
    pub(super) fn variable(&self, name: &str, value: Option<&str>, breadth: Breadth) -> Option<Kind> {
        let set = |words, value: Option<&str>| {
            allow(name, words, |rule| {
                rule.env = Some(OneOrMore::one(glob::escape(name)));
                rule.value = value.map(|value| OneOrMore::one(glob::escape(value)));
            })
        };
        match value {
            _ if breadth == Breadth::Wide => Some(set(format!("set {name} to anything"), None)),
            Some(text) => Some(set(format!("set {name}={text}"), value)),
            None => self.in_this_line(set(format!("set {name}"), None)),
        }
    }

    /// For an action that needs no allow, and so is held by an ask rule alone.
    pub(super) fn despite_a_rule(&self, kind: Kind, breadth: Breadth) -> Option<Kind> {
        if breadth == Breadth::Narrow { self.in_this_line(kind) } else { Some(kind) }
    }

    pub(super) fn tool(&self, breadth: Breadth) -> Kind {
        let (tool, input) = self.call.first_use();
        let name = if self.call.translation.is_some() { tool.rule_name() } else { &tool.name };
        let server =
            name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")).map(|(server, _)| server);
        // This call of such a tool does nothing, and the next could do anything.
        let acts = [ToolKind::Shell, ToolKind::Read, ToolKind::Edit].into_iter().any(|kind| tool.is(kind));
        let using = |words, pattern| {
            allow(name.trim_start_matches("mcp__"), words, |rule| rule.tool = Some(OneOrMore::one(pattern)))
        };
        match (breadth, server) {
            _ if (breadth == Breadth::Narrow || acts) && !input.is_empty() => {
                let mut kind =
                    using(format!("use {name} with these values in its input"), glob::escape(name));
                kind.rule.input = Some(
                    input.iter().map(|(field, value)| (field.clone(), json!({ "const": value }))).collect(),
                );
                kind
            }
            (Breadth::Wide, Some(server)) => {
                allow(server, format!("use every tool of the MCP server {server}"), |rule| {
                    rule.tool = Some(OneOrMore::one(format!("mcp__{}__*", glob::escape(server))));
                })
            }
            _ => using(format!("use {name} with any input"), glob::escape(name)),
        }
    }
}

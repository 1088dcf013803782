//! The schemas that one server or file gives, each checked before it is stored.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use askgate_common::json;
use askgate_gate::Declaration;
use askgate_hosts::tools;
use serde_json::Value;

const SHAPES: &str = "give a `tools/list` reply or a Messages API `tools` array";

#[derive(Debug)]
pub(crate) struct Catalog {
    pub source: String,
    /// It has all of its source's tools.
    pub is_complete: bool,
    /// What asks for the next page, if the file held one of several.
    pub next_cursor: Option<Value>,
    tools: BTreeMap<String, Result<Declaration>>,
}

impl Catalog {
    /// All the tools of a server, under its own names for them.
    pub(super) fn of_server(server: &str, tools: impl Iterator<Item = (String, Declaration)>) -> Self {
        let named = tools.map(|(tool, declared)| (tools::of_server(server, &tool).name, declared));
        Self::checked(format!("server {server}"), true, named)
    }

    /// The tools in `text`, which came from `file`. With a `server`, they are that MCP server's.
    pub fn parse(file: &str, text: &str, server: Option<&str>) -> Result<Self> {
        let document: Value = json::parse(file, text)?;
        let lists = [&document, &document["tools"], &document["result"]["tools"]];
        let list = lists.into_iter().find_map(Value::as_array);
        let mut tools = Vec::new();
        for (index, tool) in
            list.with_context(|| format!("{file}: it lists no tools; {SHAPES}"))?.iter().enumerate()
        {
            let name = tool["name"].as_str().filter(|name| !name.is_empty());
            let (name, schema) = match (name, tool.get("input_schema"), tool.get("inputSchema")) {
                (Some(name), None, Some(_)) if server.is_none() && !name.starts_with("mcp__") => {
                    bail!(
                        "{file}: these are an MCP server's tools; add --server NAME, with its name in the client"
                    )
                }
                (Some(name), Some(schema), _) | (Some(name), _, Some(schema)) => (name, schema),
                // The API's own tools have a type and no schema.
                (_, None, None) if tool["type"].as_str().is_some_and(|kind| kind != "custom") => continue,
                _ => bail!("{file}: tool {} needs a \"name\" and an \"input_schema\"; {SHAPES}", index + 1),
            };
            let name = server.map_or_else(|| name.to_owned(), |server| tools::of_server(server, name).name);
            let is_read_only = tool["annotations"]["readOnlyHint"] == true;
            tools.push((name, Declaration { schema: schema.clone(), is_read_only }));
        }
        let cursors = [&document["nextCursor"], &document["result"]["nextCursor"]];
        let next_cursor = cursors.into_iter().find(|cursor| !cursor.is_null()).cloned();
        Ok(Self { next_cursor, ..Self::checked(format!("file {file}"), false, tools.into_iter()) })
    }

    fn checked(
        source: String,
        is_complete: bool,
        given: impl Iterator<Item = (String, Declaration)>,
    ) -> Self {
        let mut tools: BTreeMap<String, Result<Declaration>> = BTreeMap::new();
        for (name, declared) in given {
            let checked = match tools.get(&name) {
                Some(earlier) if earlier.as_ref().ok() != Some(&declared) => {
                    Err(anyhow!("two tools have this name and different schemas; rename one"))
                }
                _ => askgate_schema::check(&declared.schema).map(|()| declared).map_err(|why| {
                    anyhow!("{why}; it must be a JSON Schema of draft 7 to 2020-12 with no $ref to another document")
                }),
            };
            tools.insert(name, checked);
        }
        Self { source, is_complete, next_cursor: None, tools }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.keys().map(String::as_str)
    }

    pub fn usable(&self) -> impl Iterator<Item = (&str, &Declaration)> {
        self.tools.iter().filter_map(|(name, checked)| Some((name.as_str(), checked.as_ref().ok()?)))
    }

    pub fn rejected(&self) -> impl Iterator<Item = (&str, &anyhow::Error)> {
        self.tools.iter().filter_map(|(name, checked)| Some((name.as_str(), checked.as_ref().err()?)))
    }
}

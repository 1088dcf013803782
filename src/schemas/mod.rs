//! Getting tools' JSON Schemas, from files and from MCP servers.

mod catalog;
mod mcp;

pub(crate) use catalog::Catalog;
pub(crate) use mcp::ask_all;

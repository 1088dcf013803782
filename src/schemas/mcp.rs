//! Asking MCP servers for their tools. Nothing on the way to a decision comes here.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use askgate_analysis::Environment;
use askgate_common::text::shortened;
use askgate_gate::Declaration;
use askgate_gate::mask;
use askgate_hosts::clients::claude_code::mcp::Server;
use rmcp::model::Tool;
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;

use super::Catalog;

/// Time for the servers that were given up on to be killed.
const FAREWELL: Duration = Duration::from_millis(100);

/// Asks all servers at once, and gives each `timeout` to start and to list its tools.
pub(crate) fn ask_all(
    servers: BTreeMap<String, Result<Server>>,
    env: &Environment,
    timeout: Duration,
) -> Result<Vec<(String, Result<Catalog>)>> {
    crate::relay::use_ring();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let start = |(name, server): (String, Result<Server>)| {
        let project = PathBuf::from(env.folders.project.written());
        (name, runtime.spawn(async move { ask(server?, &project, timeout).await }))
    };
    let tasks: Vec<_> = servers.into_iter().map(start).collect();
    let finish = |(name, task): (String, tokio::task::JoinHandle<Result<Vec<Tool>>>)| {
        let catalog = runtime.block_on(task).unwrap_or_else(|why| Err(why.into())).map(|tools| {
            let declared = |tool: &Tool| Declaration {
                schema: Value::Object((*tool.input_schema).clone()),
                is_read_only: tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true),
            };
            Catalog::of_server(&name, tools.iter().map(|tool| (tool.name.to_string(), declared(tool))))
        });
        (name, catalog)
    };
    let catalogs = tasks.into_iter().map(finish).collect();
    // rmcp kills a server that was given up on in a task of its own, which must get its turn.
    runtime.block_on(async { tokio::time::sleep(FAREWELL).await });
    runtime.shutdown_background();
    Ok(catalogs)
}

async fn ask(server: Server, project: &Path, timeout: Duration) -> Result<Vec<Tool>> {
    match server {
        Server::Stdio { command, args, env } => {
            let mut process = tokio::process::Command::new(&command);
            process.args(args).current_dir(project).env("CLAUDE_PROJECT_DIR", project).envs(env);
            let log = tempfile::NamedTempFile::new()?;
            let started = TokioChildProcess::builder(process).stderr(log.reopen()?).spawn();
            let (transport, _) = started.with_context(|| format!("cannot start {command:?}"))?;
            list(transport, timeout).await.map_err(|why| {
                let log = fs::read_to_string(&log).unwrap_or_default();
                match log.lines().rfind(|line| !line.trim().is_empty()) {
                    Some(last) => {
                        anyhow!("{why}; it last said: {}", shortened(&mask::credentials(last), 300))
                    }
                    None => why,
                }
            })
        }
        Server::Http { url, headers } => {
            let url = url::Url::parse(&url).context("its \"url\" is no URL")?;
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            for (name, value) in headers {
                let invalid = || format!("its header {name:?} is not valid in HTTP");
                config
                    .custom_headers
                    .insert(name.parse().with_context(invalid)?, value.parse().with_context(invalid)?);
            }
            // A URL's path or query may hold a token.
            let secret = &url[url::Position::BeforePath..];
            list(StreamableHttpClientTransport::from_config(config), timeout).await.map_err(|why| {
                let said =
                    if secret == "/" { why.to_string() } else { why.to_string().replace(secret, "/…") };
                anyhow!("{}", shortened(&mask::credentials(&said), 200))
            })
        }
    }
}

async fn list<E, A>(transport: impl IntoTransport<RoleClient, E, A>, timeout: Duration) -> Result<Vec<Tool>>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let listing = async {
        let client = ().serve(transport).await.map_err(cause)?;
        let has_tools = client.peer_info().is_some_and(|server| server.capabilities.tools.is_some());
        let tools = if has_tools { client.list_all_tools().await? } else { Vec::new() };
        anyhow::Ok((client, tools))
    };
    let late = |_| anyhow!("it did not answer within {timeout:?}; if it is only slow, raise --timeout");
    let (client, tools) = tokio::time::timeout(timeout, listing).await.map_err(late)??;
    let _ = tokio::time::timeout(timeout, client.cancel()).await;
    Ok(tools)
}

/// rmcp words a transport's failure with its own type names, and leaves out why a connection failed.
fn cause(failure: ClientInitializeError) -> anyhow::Error {
    let ClientInitializeError::TransportError { error, .. } = failure else { return failure.into() };
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(why)) => {
            anyhow!("cannot reach it: {}", anyhow::Chain::new(why).last().unwrap_or(why))
        }
        _ => anyhow!("{}", error.error),
    }
}

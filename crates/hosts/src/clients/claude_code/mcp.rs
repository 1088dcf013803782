//! The MCP servers that Claude Code is configured with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use askgate_analysis::Environment;
use askgate_common::text::without_bom;
use askgate_common::{files, json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::settings;
use crate::flags::Scope;

type Texts = BTreeMap<String, String>;
/// Each is read on its own, so that one bad entry does not stop the others.
type Entries = BTreeMap<String, Value>;

#[derive(Debug, Default)]
pub struct Servers {
    /// By name. An error is an entry that cannot be used.
    pub enabled: BTreeMap<String, Result<Server>>,
    /// By name, with the reason.
    pub skipped: BTreeMap<String, &'static str>,
}

#[derive(Debug)]
pub enum Server {
    Stdio { command: String, args: Vec<String>, env: Texts },
    Http { url: String, headers: Texts },
}

/// `.claude.json`, an `.mcp.json` and a settings file each have some of these keys.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    mcp_servers: Entries,
    projects: BTreeMap<PathBuf, Config>,
    has_trust_dialog_accepted: bool,
    enable_all_project_mcp_servers: bool,
    enabled_mcpjson_servers: Vec<String>,
    disabled_mcpjson_servers: Vec<String>,
    /// Switched off in the client's `/mcp` menu.
    disabled_mcp_servers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerConfig {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: Texts,
    url: Option<String>,
    headers: Texts,
}

/// The servers of the user, project and local scopes. Of two with one name, the later scope's counts.
pub fn servers(env: &Environment) -> Result<Servers> {
    let project = Path::new(&env.folders.project.real);
    let folder = files::variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| env.folders.home.written().into());
    let mut user: Config = read(&folder.join(".claude.json"))?;
    let local =
        user.projects.remove(project).or_else(|| user.projects.remove(&env.folders.cwd)).unwrap_or_default();

    let mut settings = Vec::new();
    for scope in Scope::ALL {
        let speaks_for_user = match scope {
            Scope::User | Scope::Managed => true,
            // The client writes approvals here, but a repository can also bring the file with it.
            Scope::Local => local.has_trust_dialog_accepted,
            Scope::Project => false,
        };
        settings.push((read::<Config>(&settings::file(scope, env))?, speaks_for_user));
    }
    let all = || settings.iter().map(|(config, is_users)| (config, *is_users)).chain([(&local, true)]);
    let is_enabled = |name: &String| {
        let enables = |config: &Config| {
            config.enable_all_project_mcp_servers || config.enabled_mcpjson_servers.contains(name)
        };
        all().any(|(config, is_users)| is_users && enables(config))
            && !all().any(|(config, _)| config.disabled_mcpjson_servers.contains(name))
    };

    let mut servers = Servers::default();
    let mut entries = user.mcp_servers;
    let below: Vec<&Path> = env
        .cwd()
        .ancestors()
        .take_while(|folder| folder.starts_with(project) && *folder != project)
        .collect();
    for folder in [project].into_iter().chain(below.into_iter().rev()) {
        for (name, entry) in read::<Config>(&folder.join(".mcp.json"))?.mcp_servers {
            if is_enabled(&name) {
                entries.insert(name, entry);
            } else {
                let why = "you have not enabled this project server; start `claude` here and approve it";
                servers.skipped.insert(name, why);
            }
        }
    }
    entries.extend(local.mcp_servers);
    for (name, entry) in entries {
        if local.disabled_mcp_servers.contains(&name) {
            servers.skipped.insert(name, "it is switched off in the client's /mcp menu");
        } else {
            servers.skipped.remove(&name);
            servers.enabled.insert(name, server(&entry, env.folders.project.written()));
        }
    }
    Ok(servers)
}

fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    match files::read_if_present(path)? {
        Some(text) if !without_bom(&text).trim().is_empty() => {
            Ok(json::parse(&path.display().to_string(), &text)?)
        }
        _ => Ok(T::default()),
    }
}

fn server(entry: &Value, project: &str) -> Result<Server> {
    let ServerConfig { transport, command, args, env, url, headers } =
        ServerConfig::deserialize(entry).context("its entry is malformed")?;
    let variable = |name: &str| match name {
        "CLAUDE_PROJECT_DIR" => Some(project.to_owned()),
        _ => std::env::var(name).ok(),
    };
    let expand = |text: String| expanded(&text, variable);
    let expand_all =
        |texts: Texts| texts.into_iter().map(|(key, text)| Ok((key, expand(text)?))).collect::<Result<_>>();
    match transport.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None | Some("stdio") => Ok(Server::Stdio {
            command: expand(
                command.context(r#"its entry needs a "command", or "type": "http" and a "url""#)?,
            )?,
            args: args.into_iter().map(expand).collect::<Result<_>>()?,
            env: expand_all(env)?,
        }),
        Some("http" | "streamable-http") => Ok(Server::Http {
            url: expand(url.context(r#"its entry needs a "url""#)?)?,
            headers: expand_all(headers)?,
        }),
        Some(other) => {
            bail!("askgate speaks stdio and http, not {other:?}; store its tools with `askgate schemas add`")
        }
    }
}

/// `text` with each `${NAME}` and `${NAME:-default}` filled in.
fn expanded(mut text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = variable(name).or_else(|| default.map(str::to_owned));
        done += before;
        done += &value.with_context(|| format!("its entry uses ${{{name}}}; set that variable"))?;
        text = after;
    }
    Ok(done + text)
}

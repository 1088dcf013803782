//! Checks an installation from end to end.

mod agents;
mod database;
mod hooks;
mod round_trip;
mod sandbox;
mod server;
mod trial;

use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::{files, text_enum};
use askgate_gate::{Files, Host, Registry, notify};
use askgate_hosts::agents::{Agent, AgentFlag};
use askgate_hosts::claude_code::setup::{Client, Registration, Scope, Settings, files_of_session};
use askgate_policy::{Policy, Source, project_file};
use serde::Serialize;

const REINSTALL: &str = "run `askgate install` again";

text_enum! {
    pub(crate) enum Level {
        Ok = "ok",
        /// The gate holds, but perhaps not as its user thinks.
        Warn = "warn",
        Fail = "fail",
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Check {
    pub check: &'static str,
    pub level: Level,
    pub finding: String,
    pub cure: Option<String>,
}

impl Check {
    fn ok(check: &'static str, finding: impl ToString) -> Self {
        Self { check, level: Level::Ok, finding: finding.to_string(), cure: None }
    }

    fn warn(check: &'static str, finding: impl ToString, cure: impl ToString) -> Self {
        Self { level: Level::Warn, cure: Some(cure.to_string()), ..Self::ok(check, finding) }
    }

    fn fail(check: &'static str, finding: impl ToString, cure: impl ToString) -> Self {
        Self { level: Level::Fail, ..Self::warn(check, finding, cure) }
    }
}

/// A registration, and the settings file that it stands in.
struct Registered {
    scope: Scope,
    file: PathBuf,
    hook: Registration,
}

/// With no client named, it examines all that have the hook, and Claude Code if none has.
pub(crate) fn examine(named: AgentFlag, own_files: &Files, env: &Environment) -> Result<Vec<Check>> {
    if let Some(agent) = named.other() {
        return agents::checks(agent, own_files, env);
    }
    let (mut checks, is_registered) = of_claude_code(own_files, env)?;
    let others: Vec<Agent> =
        Agent::EVERY.into_iter().filter(|agent| !named.is_given() && agents::has_hook(*agent, env)).collect();
    if !is_registered && !others.is_empty() {
        let ungated = "Claude Code is installed, and askgate does not gate it";
        let is_installed = Client::detect() != Client::Absent;
        checks = Vec::from_iter(is_installed.then(|| Check::warn("hook", ungated, "run `askgate install`")));
    }
    for agent in others {
        let mut own = agents::checks(agent, own_files, env)?;
        own.retain(|check| !checks.contains(check));
        checks.extend(own);
    }
    Ok(checks)
}

/// Also says whether it has the hook.
fn of_claude_code(own_files: &Files, env: &Environment) -> Result<(Vec<Check>, bool)> {
    let client = Client::detect();
    let mut checks = vec![client_check(client)];

    let mut settings: Vec<(Scope, Settings)> = Vec::new();
    // Within a session the client says where that started. Else the checks are for one that starts here.
    let start = if files::variable("CLAUDE_PROJECT_DIR").is_some() { env.project() } else { env.cwd() };
    for (scope, file) in files_of_session(start, env) {
        match Settings::read(&file) {
            Ok(read) => settings.push((scope, read)),
            Err(why) => checks.push(Check::fail(
                "settings",
                format!("{why:#}"),
                "mend the file: the client ignores all of it",
            )),
        }
    }
    let registered: Vec<Registered> = (settings.iter())
        .flat_map(|(scope, settings)| {
            settings.registrations().into_iter().map(|hook| Registered {
                scope: *scope,
                file: settings.path.clone(),
                hook,
            })
        })
        .collect();
    checks.extend(hooks::registration(&registered, client));
    checks.extend(hooks::reach(&registered, env));
    checks.extend(hooks::surroundings(&settings, &registered));

    let gate = registered.iter().find(|registered| registered.hook.event == "PreToolUse");
    let files = files_of(gate.map(|gate| &gate.hook), own_files, env);
    checks.extend(file_checks(None, &files, own_files, env)?);
    checks.extend(gate.map(|gate| round_trip::check(gate, &files, env)));
    checks.extend(sandbox::check(&settings, gate.is_some(), client, &files, env));
    Ok((checks, gate.is_some()))
}

/// The hook's files are the ones that count, whichever this command was given.
fn files_of(hook: Option<&Registration>, own: &Files, env: &Environment) -> Files {
    let named = |flag| hook.and_then(|hook| hook.value_of(flag)).map(|path| env.absolute(path));
    Files {
        policy_is_named: own.policy_is_named || named("--policy").is_some(),
        policy: named("--policy").unwrap_or_else(|| own.policy.clone()),
        policy_may_be_pipe: own.policy_may_be_pipe && named("--policy").is_none(),
        // The hook makes it.
        db_is_named: false,
        db: named("--db").unwrap_or_else(|| own.db.clone()),
        ..own.clone()
    }
}

/// `agent` is `None` for Claude Code.
fn file_checks(agent: Option<Agent>, files: &Files, own: &Files, env: &Environment) -> Result<Vec<Check>> {
    let mut checks = Vec::from_iter((files.db != own.db).then(|| {
        Check::warn(
            "database",
            format!("the hook queues in {}, where `askgate pending` does not look", files.db.display()),
            "give commands that --db, or set ASKGATE_HOME to its folder",
        )
    }));
    checks.extend(policy_checks(files, env));
    checks.extend(starter_check(files));
    let (host, title) =
        agent.map_or((Host::ClaudeCode, "Claude Code"), |agent| (agent.host(), agent.title()));
    checks.extend(database::checks(files, host, title)?);
    checks.extend(server::check(files));
    Ok(checks)
}

fn client_check(client: Client) -> Check {
    match client {
        Client::Absent => {
            Check::warn("client", client, "install Claude Code, then run `askgate install` again")
        }
        _ if client.fails_open() => Check::fail(
            "client",
            format!("{client} runs a call when its hook is missing or killed"),
            "update Claude Code, then run `askgate install` again",
        ),
        _ => Check::ok("client", client),
    }
}

fn policy_checks(files: &Files, env: &Environment) -> Vec<Check> {
    let project = project_file(env);
    let sources = [
        files.user_policy().map(Some),
        Source::read_if_present(&files.system_policy),
        Source::read_if_present(&project),
    ];
    let load = |source: Source| match source.name == project.display().to_string() {
        true => source.load_where_it_stands(env),
        false => Policy::parse(&source),
    };
    let was_trusted = || {
        let earlier = Registry::open_or_empty(files).and_then(|store| store.last_trusted(&env.repository()));
        earlier.is_ok_and(|policy| policy.is_some())
    };
    let check = |source: Result<Source>| match source.and_then(load) {
        Err(why) => Check::fail(
            "policy",
            format!("{why:#}"),
            "mend it with the help of `askgate policy check`; until then every call is blocked",
        ),
        Ok(Policy { revision, document, .. }) => {
            let finding = format!("{}, version {}", revision.name, revision.version);
            let is_trusted = |registry: Registry| registry.is_trusted(&env.repository(), &revision.digest);
            if revision.name != project.display().to_string() {
                match notifier_fault(&document.notify, files, env) {
                    Some((fault, cure)) => Check::warn("policy", format!("{finding}, {fault}"), cure),
                    None => Check::ok("policy", finding),
                }
            } else if Registry::open_or_empty(files).and_then(is_trusted).unwrap_or(false) {
                Check::ok("policy", format!("{finding}, is trusted"))
            } else {
                let state = if was_trusted() { "has changed since you trusted it" } else { "is not trusted" };
                Check::warn(
                    "policy",
                    format!("{finding}, {state}, so it can only tighten"),
                    "for its allows to count, read it and run `askgate policy trust`",
                )
            }
        }
    };
    sources.into_iter().filter_map(Result::transpose).map(check).collect()
}

fn starter_check(files: &Files) -> Option<Check> {
    let draft = files.user_policy().and_then(askgate_authoring::Draft::new).ok()?;
    let finding =
        format!("{} is a copy of an old starter, which no new askgate can improve", draft.source.name);
    askgate_authoring::upgrade(&draft.document)
        .map(|_| Check::warn("policy", finding, "run `askgate policy upgrade`"))
}

/// It is not tried, since that would tell somebody of a request that nobody made.
fn notifier_fault(command: &[String], files: &Files, env: &Environment) -> Option<(String, &'static str)> {
    let name = command.first()?;
    if !notify::is_runnable(name, env.home()) {
        let cure = "mend \"notify\", or make the file executable";
        return Some((format!("notifies with {name}, which is no program"), cure));
    }
    let status = notify::last_failure(&files.db, command)?;
    let cure = "run it by hand with `askgate show ID --json` as its input; the next request that it announces clears this";
    Some((format!("notifies with {name}, which failed with status {status} at the last request"), cure))
}

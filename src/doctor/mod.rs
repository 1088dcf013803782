//! Checks an installation from end to end.

mod hooks;
mod round_trip;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::text_enum;
use askgate_gate::{Audit, Files, Registry, Time, roughly};
use askgate_hosts::claude_code::setup::{Client, Registration, Scope, Settings};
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

#[derive(Debug, Serialize)]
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
    hook: Registration,
}

pub(crate) fn examine(own_files: &Files, env: &Environment) -> Result<Vec<Check>> {
    let client = Client::detect();
    let mut checks = vec![client_check(client)];

    let mut settings: Vec<(Scope, Settings)> = Vec::new();
    for scope in Scope::ALL {
        match Settings::read(&scope.file(env)) {
            // In the home folder, the project's settings are the user's.
            Ok(read) if settings.iter().any(|(_, seen)| seen.path == read.path) => {}
            Ok(read) => settings.push((scope, read)),
            Err(why) => {
                checks.push(Check::fail("settings", why, "mend the file: the client ignores all of it"))
            }
        }
    }
    let registered: Vec<Registered> = (settings.iter())
        .flat_map(|(scope, settings)| {
            settings.registrations().into_iter().map(|hook| Registered { scope: *scope, hook })
        })
        .collect();
    checks.extend(hooks::registration(&registered, client));
    checks.extend(hooks::surroundings(&settings, &registered));

    // The hook's files are the ones that count, whichever this command was given.
    let gate = registered.iter().find(|registered| registered.hook.event == "PreToolUse");
    let named = |flag| gate.and_then(|gate| gate.hook.value_of(flag)).map(|path| env.absolute(path));
    let files = Files {
        policy_is_named: own_files.policy_is_named || named("--policy").is_some(),
        policy: named("--policy").unwrap_or_else(|| own_files.policy.clone()),
        db: named("--db").unwrap_or_else(|| own_files.db.clone()),
        ..own_files.clone()
    };
    if files.db != own_files.db {
        let finding =
            format!("the hook queues in {}, where `askgate pending` does not look", files.db.display());
        checks.push(Check::warn(
            "database",
            finding,
            "give commands that --db, or set ASKGATE_HOME to its folder",
        ));
    }

    checks.extend(policy_checks(&files, env));
    match Audit::open_or_empty(&files.db).and_then(|audit| audit.check_integrity().map(|()| audit)) {
        Ok(audit) => checks.extend([mode_check(&files), last_call_check(&audit)?]),
        Err(why) => checks.push(Check::fail("database", why, "until that is done, every call is blocked")),
    }
    checks.extend(gate.map(|gate| round_trip::check(gate, &files, env)));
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
    let check = |source: Result<Source>| match source.and_then(|source| Policy::parse(&source)) {
        Err(why) => Check::fail(
            "policy",
            format!("{why:#}"),
            "mend it with the help of `askgate policy check`; until then every call is blocked",
        ),
        Ok(Policy { revision, document }) => {
            let finding = format!("{}, version {}", revision.name, revision.version);
            // A notifier starts in the home folder.
            let is_missing = |name: &&String| {
                hooks::find_program(name)
                    .or_else(|| hooks::find_program(&format!("~/{name}")).filter(|_| name.contains('/')))
                    .is_none()
            };
            let is_trusted = |registry: Registry| registry.is_trusted(&env.repository(), &revision.digest);
            if revision.name != project.display().to_string() {
                match document.notify.first().filter(is_missing) {
                    Some(name) => Check::warn(
                        "policy",
                        format!("{finding}, notifies with {name}, which is no program"),
                        "mend \"notify\", or make the file executable",
                    ),
                    None => Check::ok("policy", finding),
                }
            } else if Registry::open_or_empty(&files.db).and_then(is_trusted).unwrap_or(false) {
                Check::ok("policy", format!("{finding}, is trusted"))
            } else {
                Check::warn(
                    "policy",
                    format!("{finding}, is not trusted, so it can only tighten"),
                    "for its allows to count, read it and run `askgate policy trust`",
                )
            }
        }
    };
    sources.into_iter().filter_map(Result::transpose).map(check).collect()
}

fn mode_check(files: &Files) -> Check {
    let path = files.db.display();
    match fs::metadata(&files.db).map(|found| found.permissions().mode() & 0o777) {
        Ok(0o600) => Check::ok("database", format!("{path}, intact, mode 600")),
        Ok(mode) => {
            Check::fail("database", format!("{path} has mode {mode:o}"), format!("run `chmod 600 {path}*`"))
        }
        Err(_) => Check::ok("database", format!("{path} is made at the first call")),
    }
}

fn last_call_check(audit: &Audit) -> Result<Check> {
    Ok(match audit.last_call_of_client()? {
        Some(time) => {
            Check::ok("last call", format!("{}, {} ago", time.local(), roughly(Time::now().since(time))))
        }
        None => Check::warn(
            "last call",
            "the client has never called the hook",
            "start a new Claude Code session, and have it run a command",
        ),
    })
}

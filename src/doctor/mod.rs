//! Checks an installation from end to end.

mod database;
mod notice;
mod round_trip;
pub(crate) mod sandbox;
mod server;
mod undo;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_gate::{Files, Registry, notify};
use askgate_hosts::Profile;
use askgate_hosts::clients::{AgentFlag, SETUPS};
use askgate_hosts::setup::{Check, Examination, Registration, Setup};
use askgate_policy::{Policy, Source, project_file};

/// With no client named, it examines all that have the hook, and the default one if none has.
pub(crate) fn examine(named: &AgentFlag, own_files: &Files, env: &Environment) -> Result<Vec<Check>> {
    let chosen = named.setup();
    let registered: Vec<&dyn Setup> =
        SETUPS.iter().copied().filter(|client| !named.is_given() && client.is_registered(env)).collect();
    if registered.is_empty() {
        return of_client(chosen, own_files, env);
    }
    let Profile { title, program, .. } = chosen.profile();
    let is_ungated = !chosen.is_registered(env) && files::program(program).is_some();
    let mut checks = Vec::from_iter(is_ungated.then(|| {
        Check::warn(
            "hook",
            format!("{title} is installed, and askgate does not gate it"),
            format!("run `{}`", chosen.install_command()),
        )
    }));
    for client in registered {
        let mut own = of_client(client, own_files, env)?;
        own.retain(|check| !checks.contains(check));
        checks.extend(own);
    }
    Ok(checks)
}

fn of_client(client: &dyn Setup, own_files: &Files, env: &Environment) -> Result<Vec<Check>> {
    let Examination { mut checks, gate, is_projects } = client.examine(env)?;
    let files = files_of(gate.as_ref(), own_files, env);
    checks.extend(file_checks(client.profile(), &files, own_files, env)?);
    checks.extend(gate.as_ref().map(|gate| round_trip::check(client, gate, is_projects, &files, env)));
    checks.extend(sandbox::checks(client, &files, env)?);
    Ok(checks)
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

fn file_checks(client: &Profile, files: &Files, own: &Files, env: &Environment) -> Result<Vec<Check>> {
    let mut checks = Vec::from_iter((files.db != own.db).then(|| {
        Check::warn(
            "database",
            format!("the hook queues in {}, where `askgate pending` does not look", files.db.display()),
            "give commands that --db, or set ASKGATE_HOME to its folder",
        )
    }));
    checks.extend(policy_checks(files, env));
    checks.extend(starter_check(files));
    checks.extend(database::checks(files, &client.host, client.title)?);
    checks.extend(undo::check(files));
    checks.extend(server::check(files));
    checks.extend(notice::checks(files, env));
    Ok(checks)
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

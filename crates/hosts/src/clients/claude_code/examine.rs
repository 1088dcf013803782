//! The hooks that Claude Code should have, and `doctor`'s checks of its settings against them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_policy::Lifetime;
use serde_json::{Map, Value};

use super::Version;
use super::profile::TIMEOUT;
use super::settings::{self, files_of_session, hooks_disabled_by};
use crate::flags::Scope;
use crate::setup::{Check, Examination, Registration, Settings, is_this_binary};

const TEMPLATE: &str = include_str!("../../../../../hooks/hooks.json");
const CHECK: &str = "hook";
const REINSTALL: &str = "run `askgate install` again";
const EVENTS_THAT_WAIT: [&str; 3] = ["PreToolUse", "PermissionRequest", "PreSkillShellCommand"];

/// A registration, and the settings file that it stands in.
struct Registered {
    scope: Scope,
    file: PathBuf,
    hook: Registration,
}

/// For each event that this version knows, the matcher group that runs `program` with the template's arguments and `args`.
pub(super) fn hooks(program: &str, args: &[String], version: Version) -> Result<Vec<(String, Value)>> {
    let mut template: Value = serde_json::from_str(TEMPLATE)?;
    let events: Map<String, Value> = serde_json::from_value(template["hooks"].take())?;
    let fill = |(event, mut groups): (String, Value)| {
        let mut group = groups[0].take();
        let own = Registration::read(&event, &group, &group["hooks"][0])
            .context("hooks.json does not run askgate")?;
        let handler = &mut group["hooks"][0];
        let words = [&[program.to_owned()], &own.words[1..], args].concat();
        // With `args`, each call is spared a shell. A shell line is safe where the version cannot be checked.
        if version == Version::Absent {
            handler["command"] = shlex::try_join(words.iter().map(String::as_str))?.into();
        } else {
            (handler["command"], handler["args"]) = (program.into(), words[1..].into());
        }
        // An observer must not block, even by being absent.
        if args.iter().any(|arg| arg == "--observe") {
            handler.as_object_mut().map(|handler| handler.shift_remove("onFailure"));
        }
        Ok((event, group))
    };
    events.into_iter().filter(|(event, _)| version.knows(event)).map(fill).collect()
}

pub(super) fn all(env: &Environment) -> Result<Examination> {
    let version = Version::detect();
    let mut checks = vec![match version.fault() {
        Some((fault, cure)) => Check::fail("client", fault, cure),
        None if version == Version::Absent => {
            Check::warn("client", version, "install Claude Code, then run `askgate install` again")
        }
        None => Check::ok("client", version),
    }];

    let mut settings: Vec<(Scope, Settings)> = Vec::new();
    // Within a session, Claude Code says where the session started. Else the checks are for one that starts here.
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
    checks.extend(registration(&registered, version)?);
    checks.extend(reach(&registered, env));
    checks.extend(surroundings(&settings, &registered));

    let gate = registered.into_iter().find(|registered| registered.hook.event == "PreToolUse");
    let is_projects = gate.as_ref().is_some_and(|gate| matches!(gate.scope, Scope::Project | Scope::Local));
    Ok(Examination { checks, gate: gate.map(|gate| gate.hook), is_projects })
}

fn registration(registered: &[Registered], version: Version) -> Result<Vec<Check>> {
    let Some(first) = registered.first() else {
        let finding = "askgate is not registered in any settings file that applies here";
        return Ok(vec![Check::fail(CHECK, finding, "run `askgate install`")]);
    };
    let wanted = hooks("askgate-hook", &[], version)?;
    let mut faults = Vec::new();
    for (event, group) in &wanted {
        let must_block = group["hooks"][0]["onFailure"] == "block";
        match registered
            .iter()
            .filter(|registered| registered.hook.event == *event)
            .collect::<Vec<_>>()
            .as_slice()
        {
            [] => faults.push(Check::fail(CHECK, format!("{event} is not registered"), REINSTALL)),
            [one] => faults.extend(
                fault(&one.hook, must_block)
                    .map(|fault| Check::fail(CHECK, format!("{event} {fault}"), REINSTALL)),
            ),
            many => {
                let scopes: Vec<&str> = many.iter().map(|registered| registered.scope.as_str()).collect();
                let finding = format!("{event} is registered {} times ({})", many.len(), scopes.join(", "));
                faults.push(Check::fail(
                    CHECK,
                    finding,
                    "run `askgate uninstall` for each of those scopes, then install once",
                ));
            }
        }
    }
    for Registered { hook, .. } in
        registered.iter().filter(|registered| !version.knows(&registered.hook.event))
    {
        faults.push(Check::fail(
            CHECK,
            format!("{version} does not know {}, and may run no hook at all", hook.event),
            REINSTALL,
        ));
    }
    if faults.is_empty() {
        faults.push(Check::ok(CHECK, format!("{} events in the {} settings", wanted.len(), first.scope)));
    }

    if registered.iter().any(|registered| registered.hook.has("--observe")) {
        faults.push(Check::warn(
            CHECK,
            "the hook only observes: the policy is not enforced",
            "run `askgate install` without --observe",
        ));
    }
    if let Some(other) = first.hook.program().filter(|program| !is_this_binary(program)) {
        faults.push(Check::warn(
            CHECK,
            format!("the hook runs {}, which is not this askgate", other.display()),
            REINSTALL,
        ));
    }
    Ok(faults)
}

/// A project's shared settings reach only the sessions that start in its own folder.
fn reach(registered: &[Registered], env: &Environment) -> Option<Check> {
    let (file, root) = (settings::file(Scope::Project, env), env.project().display());
    let cure =
        "start sessions there, or run `askgate uninstall --project` and then `askgate install --local`";
    let finding = format!("the hook in {} runs only in sessions that start in {root} itself", file.display());
    match registered.first() {
        Some(first) if first.scope == Scope::Project && first.file == file => {
            Some(Check::warn(CHECK, finding, cure))
        }
        None if Settings::read(&file).is_ok_and(|shared| !shared.registrations().is_empty()) => {
            Some(Check::fail(CHECK, finding, cure))
        }
        _ => None,
    }
}

fn fault(hook: &Registration, must_block: bool) -> Option<String> {
    let max_wait = hook.value_of("--max-wait").and_then(|text| text.parse::<Lifetime>().ok());
    let max_wait = max_wait.unwrap_or(Lifetime::within(TIMEOUT)).duration().as_secs();
    let timeout = hook.timeout.unwrap_or(TIMEOUT.into());
    if hook.program().is_none() {
        Some(format!("runs {}, which is missing or no program", hook.words[0]))
    } else if !hook.sees_every_call {
        Some("is run for some calls only, or not waited for".into())
    } else if EVENTS_THAT_WAIT.contains(&hook.event.as_str()) && timeout <= max_wait {
        Some(format!("times out after {timeout} s, while a request may wait {max_wait} s"))
    } else if must_block && !hook.blocks_on_failure && !hook.has("--observe") {
        Some("lacks \"onFailure\": \"block\", so a call runs if askgate is missing or killed".into())
    } else {
        None
    }
}

/// What else in the settings can turn the hook off, or change a call behind its back.
fn surroundings(settings: &[(Scope, Settings)], registered: &[Registered]) -> Vec<Check> {
    let is_managed = registered.iter().any(|registered| registered.scope == Scope::Managed);
    let mut checks = Vec::new();
    // Only managed settings can turn a managed hook off.
    if let Some((_, file)) =
        hooks_disabled_by(settings).filter(|(scope, _)| *scope == Scope::Managed || !is_managed)
    {
        checks.push(Check::fail(
            "settings",
            format!("{} turns all hooks off", file.path.display()),
            "remove \"disableAllHooks\" from it",
        ));
    }
    let mut managed = settings.iter().rev().filter(|(scope, _)| *scope == Scope::Managed && !is_managed);
    if let Some((file, true)) =
        managed.find_map(|(_, file)| Some((file, file.get("/allowManagedHooksOnly")?.as_bool()?)))
    {
        checks.push(Check::fail(
            "settings",
            format!("{} lets only managed hooks run", file.path.display()),
            "have it installed with `askgate install --managed`",
        ));
    }
    for (_, file) in settings {
        let path = file.path.display();
        for (event, group, handler) in
            file.handlers().filter(|(event, ..)| matches!(*event, "PreToolUse" | "PermissionRequest"))
        {
            if Registration::read(event, group, handler).is_none() {
                let what = handler["command"].as_str().or(handler["type"].as_str()).unwrap_or_default();
                let finding = format!(
                    "another {event} hook in {path} could rewrite a call after askgate judged it: {what}"
                );
                checks.push(Check::warn(
                    "settings",
                    finding,
                    "keep it only if you trust it as you trust the policy",
                ));
            }
        }
    }
    if checks.is_empty() {
        checks.push(Check::ok(
            "settings",
            "nothing turns hooks off, and no other hook there can rewrite a call",
        ));
    }
    checks
}

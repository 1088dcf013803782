//! Checks on what the client's settings say.

use std::path::{Path, PathBuf};

use askgate_analysis::Environment;
use askgate_common::files;
use askgate_hosts::claude_code::TIMEOUT;
use askgate_hosts::claude_code::setup::{
    Client, HookCommand, Registration, Scope, Settings, hooks_disabled_by,
};
use askgate_policy::Lifetime;

use super::{Check, REINSTALL, Registered};

const CHECK: &str = "hook";
const EVENTS_THAT_WAIT: [&str; 3] = ["PreToolUse", "PermissionRequest", "PreSkillShellCommand"];

pub(super) fn registration(registered: &[Registered], client: Client) -> Vec<Check> {
    let Some(first) = registered.first() else {
        return vec![Check::fail(
            CHECK,
            "askgate is not registered in any settings file that applies here",
            "run `askgate install`",
        )];
    };
    let wanted =
        HookCommand { program: "askgate".into(), args: Vec::new(), client }.groups().unwrap_or_default();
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
        registered.iter().filter(|registered| !client.can_read(&registered.hook.event))
    {
        faults.push(Check::fail(
            CHECK,
            format!("{client} does not know {}, and may run no hook at all", hook.event),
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
    if first.hook.has("--registered-in") && !first.hook.has("--home") {
        faults.push(Check::warn(
            CHECK,
            "the hook takes HOME and TMPDIR from its environment, which a project can set",
            REINSTALL,
        ));
    }
    if let Some(other) = program(&first.hook).filter(|program| !is_this_binary(program)) {
        faults.push(Check::warn(
            CHECK,
            format!("the hook runs {}, which is not this askgate", other.display()),
            REINSTALL,
        ));
    }
    faults
}

/// A project's shared settings reach only the sessions that start in its own folder.
pub(super) fn reach(registered: &[Registered], env: &Environment) -> Option<Check> {
    let (file, root) = (Scope::Project.file(env), env.project().display());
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
    if program(hook).is_none() {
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

/// The file that a registration runs.
pub(super) fn program(hook: &Registration) -> Option<PathBuf> {
    files::program(&hook.words[0])
}

/// Whether it is this program, or the hook beside it.
pub(super) fn is_this_binary(program: &Path) -> bool {
    let real = |file: &Path| file.canonicalize().ok();
    let is_either =
        |own: PathBuf| [real(&own.with_file_name("askgate-hook")), real(&own)].contains(&real(program));
    program.exists() && std::env::current_exe().is_ok_and(is_either)
}

/// What else in the settings can turn the hook off, or change a call behind its back.
pub(super) fn surroundings(settings: &[(Scope, Settings)], registered: &[Registered]) -> Vec<Check> {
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
    if let Some((file, true)) = managed.find_map(|(_, file)| Some((file, file.allows_managed_hooks_only()?)))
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

//! Whether the settings of a session build the walls that the policy asks for.

use std::path::{Path, PathBuf};

use askgate_analysis::{Environment, Repository};
use askgate_common::{files, glob};
use askgate_policy::{Confinement, Walls, below};
use serde_json::Value;

use super::entries::{List, SWITCHES, entries};
use super::{REINSTALL, Record};
use crate::clients::claude_code::settings::read_session;
use crate::flags::Scope;
use crate::setup::Settings;

/// With any of these, confined code has a way out.
const WEAKENING: [&str; 5] = [
    "/sandbox/filesystem/disabled",
    "/sandbox/network/allowAllUnixSockets",
    "/sandbox/allowNestedUserNamespaces",
    "/sandbox/enableWeakerNestedSandbox",
    "/sandbox/allowAppleEvents",
];
/// The lists in a project's `sandbox` that only tighten. Any other, also one of a later client, is taken to loosen.
const TIGHTENING: [&str; 5] = ["denyRead", "denyWrite", "deny", "ask", "deniedDomains"];

pub fn confinement(walls: &Walls, env: &Environment) -> Confinement {
    prove(walls, env).map_or_else(Confinement::Unproven, |writable| Confinement::Proven { writable })
}

/// The folders that confined code can write beside the project, or why the sandbox is not to be relied on.
fn prove(walls: &Walls, env: &Environment) -> Result<Vec<String>, String> {
    if below(&env.folders.project.real, &env.folders.home.real).is_some() {
        return Err("confined code could write the whole home folder; start the session in a project".into());
    }
    if let Some(how) = loosened_by_project(env) {
        return Err(format!("{how}; remove that"));
    }
    let own = read(env, |scope| matches!(scope, Scope::User | Scope::Managed));
    let last = |pointer: &str| own.iter().rev().find_map(|settings| Some((settings, settings.get(pointer)?)));
    let is_on = |pointer: &str| last(pointer).is_some_and(|(_, value)| *value == true);
    if let Some(off) = SWITCHES.iter().find(|pointer| !is_on(pointer)) {
        return Err(format!("{} is not on in Claude Code's settings; {REINSTALL}", dotted(off)));
    }
    let narrowed =
        Some("/sandbox/limits").filter(|pointer| last(pointer).is_some_and(|(_, limits)| limits != "all"));
    if let Some(pointer) = WEAKENING.into_iter().find(|pointer| is_on(pointer)).or(narrowed) {
        let file = last(pointer).map(|(settings, _)| settings.path.display().to_string()).unwrap_or_default();
        return Err(format!("{file} weakens it with {}; remove that", dotted(pointer)));
    }

    let wanted = entries(walls, env);
    let has = |(list, entry): &&(List, String)| {
        let value = list.value(entry);
        *list == List::AllowRead
            || own.iter().any(|settings| settings.list(list.pointer()).any(|own| *own == value))
    };
    match wanted.iter().find(|entry| !has(entry)) {
        Some((List::Variables, name)) => {
            return Err(format!("it does not hide ${name}; {REINSTALL} in a shell where that is set"));
        }
        Some((list, entry)) => {
            return Err(format!(
                "its settings do not match the policy, as {} lacks {entry}; {REINSTALL} in this project",
                dotted(list.pointer())
            ));
        }
        None => {}
    }
    for settings in &own {
        let record = Record::of(settings).map_err(|why| why.to_string())?.unwrap_or_default();
        for list in List::OPENING {
            let is_left_over = |entry: &&str| {
                !wanted.contains(&(list, (*entry).to_owned()))
                    && !record.caches.contains(&PathBuf::from(entry))
            };
            if let Some(entry) = record.added(list).filter_map(Value::as_str).find(is_left_over) {
                return Err(format!(
                    "its settings do not match the policy, as they still open {entry}; {REINSTALL} in this project"
                ));
            }
        }
    }

    let scratch = files::variable("CLAUDE_CODE_TMPDIR").unwrap_or_else(|| "/tmp".into());
    let scratch = scratch.join(format!("claude-{}", nix::unistd::getuid()));
    let git = Repository::around(env.project(), env).filter(|repository| repository.root == env.project());
    let folders = own
        .iter()
        .flat_map(|settings| opened(settings, env))
        .chain([scratch])
        .chain(git.map(|git| git.common));
    Ok(folders.map(|folder| env.resolve(&folder).real).collect())
}

/// The file of the project's that loosens the sandbox, and how.
pub fn loosened_by_project(env: &Environment) -> Option<String> {
    read(env, |scope| matches!(scope, Scope::Project | Scope::Local)).iter().find_map(|settings| {
        let is_outside =
            |folder: &PathBuf| below(&env.folders.project.real, &env.resolve(folder).real).is_none();
        let how = settings
            .get("/sandbox")
            .and_then(|sandbox| loosening("/sandbox", sandbox))
            .map(|pointer| format!("with {}", dotted(&pointer)));
        let how = how.or_else(|| {
            opened(settings, env)
                .find(is_outside)
                .map(|folder| format!("by letting commands write {}", folder.display()))
        })?;
        Some(format!("{} loosens the sandbox {how}", settings.path.display()))
    })
}

fn read(env: &Environment, is_wanted: fn(Scope) -> bool) -> Vec<Settings> {
    read_session(env)
        .into_iter()
        .filter_map(|(scope, settings)| is_wanted(scope).then_some(settings))
        .collect()
}

/// The first setting at or below `pointer` that is not known to leave the walls standing.
fn loosening(pointer: &str, value: &Value) -> Option<String> {
    let key = pointer.rsplit('/').next().unwrap_or_default();
    let is_harmless = match value {
        Value::Object(keys) => {
            return keys.iter().find_map(|(key, inner)| loosening(&format!("{pointer}/{key}"), inner));
        }
        Value::Array(entries) => {
            TIGHTENING.contains(&key) || entries.iter().all(|entry| entry["mode"] == "deny")
        }
        // These two are about what the client asks, and askgate decides that.
        Value::Bool(_) if matches!(key, "autoAllowBashIfSandboxed" | "allowUnsandboxedCommands") => true,
        Value::Bool(is_on) => *is_on == SWITCHES.contains(&pointer),
        Value::Null | Value::Number(_) | Value::String(_) => false,
    };
    (!is_harmless).then(|| pointer.to_owned())
}

/// The folders that one file lets confined code write. A pattern counts up to its first wildcard.
fn opened<'s>(settings: &'s Settings, env: &'s Environment) -> impl Iterator<Item = PathBuf> + 's {
    let folder = settings.path.parent().unwrap_or(&settings.path);
    let base = folder.parent().filter(|above| *above == env.project()).unwrap_or(folder);
    let listed = settings.list(List::AllowWrite.pointer()).chain(settings.list("/sandbox/filesystem/allow"));
    let listed = listed.map(|entry| entry.get("path").unwrap_or(entry));
    let listed = listed.flat_map(|paths| paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice));
    let listed = listed.filter_map(Value::as_str).map(move |path| (base, path));
    let added = settings
        .list("/permissions/additionalDirectories")
        .filter_map(Value::as_str)
        .map(|path| (env.project(), path));
    let rules = settings
        .list("/permissions/allow")
        .filter_map(|rule| rule.as_str()?.strip_prefix("Edit(")?.strip_suffix(')'));
    // In a rule, one slash starts at the settings and two at the root.
    let rules =
        rules.map(move |path| path.strip_prefix('/').map_or((env.project(), path), |rest| (base, rest)));
    listed.chain(added).chain(rules).map(|(base, path): (&Path, &str)| {
        let fixed = path
            .find(glob::is_special)
            .map_or(path, |wild| &path[..path[..wild].rfind('/').map_or(0, |at| at + 1)]);
        if fixed.starts_with('~') { env.absolute(fixed) } else { base.join(fixed) }
    })
}

fn dotted(pointer: &str) -> String {
    pointer[1..].replace('/', ".")
}

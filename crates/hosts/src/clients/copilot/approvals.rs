//! Copilot CLI wants an approval for each program in a command, and so for those in askgate's own lines.
//!
//! It keeps approvals for one repository at a time, and reads them when a session starts.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use askgate_analysis::Environment;
use serde_json::{Value, json};

use super::PROFILE;
use crate::setup::{SecondFile, Settings};

const EXIT: &str = "exit";

/// The words that start the sandbox's program. Copilot CLI would take any other quoting of a path for the use of a file
/// outside the project, and a bare name would depend on `PATH`.
pub(super) fn spelled(program: &[String]) -> Vec<String> {
    let quoted = |word: &String| format!("$'{}'", word.replace('\\', r"\\").replace('\'', r"\'"));
    program.iter().map(|word| if word.starts_with('/') { quoted(word) } else { word.clone() }).collect()
}

/// Whether a client with these arguments would run the lines, or could ask a person about them.
pub(super) fn lets_in(arguments: &[String], env: &Environment) -> bool {
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
    let is_headless = has(&["-p", "--prompt"]) || arguments.iter().any(|word| word.starts_with("--prompt="));
    !is_headless
        || has(&["--allow-all", "--allow-all-tools", "--yolo", "--allow-tool=shell", "shell"])
        || std::env::var("COPILOT_ALLOW_ALL").is_ok_and(|value| value == "true" || value == "1")
        || is_saved(env)
}

pub(super) fn is_saved(env: &Environment) -> bool {
    let Ok(file) = read(env) else { return false };
    let approvals = file.get("/locations").and_then(|all| all[location(env)]["tool_approvals"].as_array());
    let approved: Vec<&str> = approvals.into_iter().flatten().flat_map(programs).collect();
    approved.contains(&EXIT) && approved.into_iter().any(is_hook)
}

/// The file with the approval for the current project. With no `program`, the file without askgate's approvals.
pub(super) fn file(program: Option<&[String]>, env: &Environment) -> Result<SecondFile> {
    let mut file = read(env)?;
    let (path, hook) = (file.path.clone(), program.and_then(|words| spelled(words).into_iter().next()));
    let ours = json!({ "kind": "commands", "commandIdentifiers": [hook, EXIT] });
    if let Some(Value::Object(locations)) = file.keys_mut().get_mut("locations") {
        locations.retain(|_, saved| {
            let Some(Value::Array(approvals)) = saved.get_mut("tool_approvals") else { return true };
            let count = approvals.len();
            approvals.retain(|approval| *approval == ours || !is_only_for_entry(approval));
            approvals.len() == count || *saved != json!({ "tool_approvals": [] })
        });
    }
    if hook.is_some() {
        let mut place = file.keys_mut().entry("locations").or_insert(json!({}));
        for (key, empty) in [(location(env), json!({})), ("tool_approvals".into(), json!([]))] {
            let Value::Object(object) = place else {
                bail!("{}: what holds {key:?} must be an object; mend it and try again", path.display());
            };
            place = object.entry(key).or_insert(empty);
        }
        let Value::Array(approvals) = place else {
            bail!("{}: \"tool_approvals\" must be a list; mend it and try again", path.display());
        };
        if !approvals.contains(&ours) {
            approvals.push(ours);
        }
    }
    Ok(if file.is_changed() { SecondFile::Write(path, file.text()?) } else { SecondFile::None })
}

fn read(env: &Environment) -> Result<Settings> {
    Settings::read(&PROFILE.switches.folder.path(env).join("permissions-config.json"))
}

/// The root of the repository's main worktree, or else the project.
fn location(env: &Environment) -> String {
    let repository = PathBuf::from(env.repository());
    let root = repository.parent().filter(|_| repository.ends_with(".git"));
    root.unwrap_or(Path::new(&env.folders.project.real)).to_string_lossy().into_owned()
}

fn programs(approval: &Value) -> impl Iterator<Item = &str> {
    approval["commandIdentifiers"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn is_hook(program: &str) -> bool {
    program.starts_with("$'") && program.ends_with("/askgate-hook'")
}

fn is_only_for_entry(approval: &Value) -> bool {
    programs(approval).any(is_hook) && programs(approval).all(|program| program == EXIT || is_hook(program))
}

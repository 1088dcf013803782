//! Which settings files a session reads, and which of them wins.

use std::fs;
use std::path::{Path, PathBuf};

use askgate_analysis::Environment;
use serde_json::Value;

use super::profile::{MANAGED_SETTINGS, PROFILE};
use crate::flags::Scope;
use crate::setup::Settings;

pub(super) fn config_folder(env: &Environment) -> PathBuf {
    PROFILE.switches.folder.path(env)
}

/// The settings file of a scope, for a session that starts in the project's root.
pub fn file(scope: Scope, env: &Environment) -> PathBuf {
    match scope {
        Scope::User => config_folder(env).join("settings.json"),
        Scope::Project => env.project().join(".claude/settings.json"),
        Scope::Local => env.project().join(".claude/settings.local.json"),
        Scope::Managed => MANAGED_SETTINGS.into(),
    }
}

/// The settings of a session in the project. Claude Code ignores a file that it cannot read, and so does this.
pub fn read_session(env: &Environment) -> Vec<(Scope, Settings)> {
    let files = files_of_session(env.project(), env).into_iter();
    files.filter_map(|(scope, file)| Some((scope, Settings::read(&file).ok()?))).collect()
}

/// The files of a session that starts in `folder`, each overriding those before it.
///
/// The shared project settings are those of that very folder, never of one above it. The local ones are read
/// from there too, and then from the root of the repository's main worktree.
pub(super) fn files_of_session(folder: &Path, env: &Environment) -> Vec<(Scope, PathBuf)> {
    const LOCAL: &str = ".claude/settings.local.json";
    let repository = PathBuf::from(env.repository());
    let root = repository.parent().filter(|_| repository.ends_with(".git")).unwrap_or(env.project());
    let own = [
        (Scope::User, file(Scope::User, env)),
        (Scope::Project, folder.join(".claude/settings.json")),
        (Scope::Local, folder.join(LOCAL)),
        (Scope::Local, root.join(LOCAL)),
    ];
    let managed = with_drop_ins(file(Scope::Managed, env)).into_iter().map(|file| (Scope::Managed, file));
    let mut files: Vec<(Scope, PathBuf)> = Vec::new();
    for (scope, file) in own.into_iter().chain(managed) {
        // In the home folder, the project's settings are the user's.
        if files.iter().all(|(_, seen)| env.resolve(seen).real != env.resolve(&file).real) {
            files.push((scope, file));
        }
    }
    files
}

/// The managed settings, and then those in `managed-settings.d` in the order of their names.
fn with_drop_ins(managed: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(managed.with_extension("d")).into_iter().flatten().flatten();
    let is_read = |name: &str| name.ends_with(".json") && !name.starts_with('.');
    let mut files: Vec<PathBuf> = entries
        .filter(|entry| is_read(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    files.insert(0, managed);
    files
}

/// The file whose `disableAllHooks` is in force, among settings in the order of [`files_of_session`].
pub(super) fn hooks_disabled_by(settings: &[(Scope, Settings)]) -> Option<&(Scope, Settings)> {
    // A project's shared settings can turn hooks off, and cannot turn them on again.
    let counts = |(scope, file): &&(Scope, Settings)| {
        file.get("/disableAllHooks")
            .and_then(Value::as_bool)
            .is_some_and(|is_off| is_off || *scope != Scope::Project)
    };
    settings.iter().rfind(counts).filter(|(_, file)| file.disables_hooks())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drop_ins_follow_the_managed_settings_and_the_last_one_wins() {
        let folder = tempfile::tempdir().unwrap();
        let managed = folder.path().join("managed-settings.json");
        fs::create_dir(folder.path().join("managed-settings.d")).unwrap();
        fs::write(&managed, r#"{"disableAllHooks": false}"#).unwrap();
        let culprit_after = |name: &str, is_off: bool| {
            let text = format!(r#"{{"disableAllHooks": {is_off}}}"#);
            fs::write(folder.path().join("managed-settings.d").join(name), text).unwrap();
            let read = |file: &PathBuf| (Scope::Managed, Settings::read(file).unwrap());
            let settings: Vec<_> = with_drop_ins(managed.clone()).iter().map(read).collect();
            hooks_disabled_by(&settings).map(|(_, file)| file.path.file_name().unwrap().to_owned())
        };
        assert_eq!(culprit_after(".hidden.json", true), None);
        assert_eq!(culprit_after("20.json.bak", true), None);
        assert_eq!(culprit_after("20.json", true), Some("20.json".into()));
        assert_eq!(culprit_after("10.json", false), Some("20.json".into()));
        assert_eq!(culprit_after("30.json", false), None);
    }
}

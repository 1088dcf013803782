//! Whether confined code can have a say in what a call does outside the sandbox.

use std::path::{Path, PathBuf};

use askgate_analysis::{
    Access, Action, Actions, Environment, FileKind, FileUse, HostUse, Presence, Repository, Run, Step, Word,
};

use super::Reach;
use super::need::{Row, commands, named};

/// These do just what their arguments say.
const PLAIN: &str = "cd pwd echo printf true false test [ sleep date which timeout cat head tail wc grep egrep sed awk sort uniq \
    cut tr column jq base64 ls mkdir touch tee cp mv rm curl wget";

/// These take nothing from the folder they run in, but for git's configuration. None looks at the work tree, where git
/// would go into nested repositories, or shows a diff, for which it can run a converter.
#[rustfmt::skip]
const STEADY: [Row; 17] = [
    ("git", "fetch|push|ls-remote|remote show|remote get-url|rev-parse|rev-list|merge-base", "!-c|--git-dir|--work-tree|--recurse-submodules|--submodule"),
    ("gh glab", "api|search|status|auth status|* view|* list|* diff|* checks|* status|* watch|* trace|* item-list|* field-list", ""),
    ("gh glab", "* comment|* edit|* reopen|* ready|* review|* rerun|* cancel|issue create|issue close|workflow run", "!-e|--editor"),
    ("docker podman", "ps|images|logs|version|info|stats|port|inspect|top|stop|pull|push|system df|* ls|container logs", "!--config"),
    ("kubectl oc", "get|describe|logs|top|events|explain|version|api-resources|api-versions|cluster-info|auth can-i", "!--kubeconfig"),
    ("kubectl oc", "rollout status|rollout history|config current-context|config get-contexts", "!--kubeconfig"),
    ("helm", "list|ls|status|history|repo list", "!--kubeconfig"),
    ("aws", "* list-*|* describe-*|* head-*|s3 ls|sts get-caller-identity|logs tail|logs *-log-events", ""),
    ("gcloud", "* list|* * list|* * * list|config get|config get-value|logging read|storage ls", "!--flags-file"),
    ("gsutil", "ls", ""),
    ("ssh", "", "!-F|-I|-E|-i|-S|-o"),
    ("systemctl", "status|is-*|list-*", ""),
    ("launchctl", "list", ""),
    ("journalctl askgate", "", ""),
    ("ps pgrep pkill kill killall pidof pstree lsof ss netstat pg_isready redis-cli", "", ""),
    ("brew", "list|ls|info|search|outdated|deps|leaves|services list", ""),
    ("tmux", "ls|list-sessions|list-windows|list-panes|capture-pane", ""),
];

/// Variables that tell those programs where to find their settings or their code.
const POINTERS: &str = "XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_EXEC_PATH GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS \
    GH_CONFIG_DIR DOCKER_CONFIG KUBECONFIG AWS_CONFIG_FILE CLOUDSDK_CONFIG CURL_HOME WGETRC PYTHONPATH LD_LIBRARY_PATH";

/// A planted index can name a submodule, whose configuration git would then follow.
const NO_SUBMODULES: &str = "'submodule.recurse=false' 'fetch.recurseSubmodules=no' 'push.recurseSubmodules=no' 'diff.submodule=short'";

pub(crate) fn is_plain(run: &Run) -> bool {
    PLAIN.split_whitespace().any(|program| program == run.program)
}

/// The variables under which the call does what its text says, whatever confined code has written or is still
/// writing. If there are none such, says what that code could change.
pub(crate) fn fixed_variables(
    actions: &Actions,
    reach: &Reach,
    env: &Environment,
) -> Result<Vec<(String, String)>, String> {
    let is_exposed = |path: &Path| !path.is_absolute() || reach.exposes(&env.resolve(path));
    let search_path = env.variable("PATH").unwrap_or_default();
    let folders: Vec<&str> = search_path.split(':').filter(|folder| !is_exposed(folder.as_ref())).collect();
    let mut variables = vec![("PATH".to_owned(), folders.join(":"))];

    let pointed = POINTERS.split_whitespace().filter_map(|name| env.variable(name));
    let pointed = pointed.flat_map(|value| {
        value
            .split([':', ' '])
            .filter(|word| word.contains('/') || *word == ".")
            .map(PathBuf::from)
            .collect::<Vec<_>>()
    });
    if let Some(path) = pointed.chain([env.home().to_owned()]).find(|path| is_exposed(path)) {
        return Err(changeable(&path));
    }
    let mut uses_git = false;
    for (index, step) in actions.steps.iter().enumerate() {
        match &step.action {
            action if reach.is_past_own_session(action) => {
                return Err("it would reach the machine's own servers or processes".into());
            }
            Action::Run(run) => {
                let is_steady =
                    commands(&STEADY, run).any(|steady| steady.cover(actions, index, &env.folders));
                // A version manager's shim goes by a file in the project.
                let found = folders
                    .iter()
                    .map(|folder| Path::new(folder).join(&run.program))
                    .find(|file| env.fs.kind(file).is_some());
                let is_swappable =
                    found.is_some_and(|file| is_exposed(&file) || file.with_file_name("").ends_with("shims"));
                if !is_plain(run) && !is_steady || is_swappable {
                    return Err(format!("confined code can change what {} does", named(run)));
                }
                // Some programs take any option's value from a file that is written as a URL.
                if run.args.iter().any(|arg| {
                    arg.word.text().is_none_or(|word| word.contains("file://") || word.contains("fileb://"))
                }) {
                    return Err(unseen());
                }
                uses_git |= matches!(run.name(), "git" | "gh" | "glab");
            }
            Action::File(FileUse { path: Some(path), access, guessed, .. }) => {
                let is_file = env.fs.target_kind(path.real.as_ref()) == Some(FileKind::File);
                // As in `cd` or `git -C`, with no link on the way.
                let is_project = *access == Access::List && *path == env.folders.project;
                if reach.exposes(path) && (!guessed || is_file) && !is_project {
                    return Err(changeable(path.real.as_ref()));
                }
            }
            Action::Env(setting) => return Err(format!("it sets {}", setting.name)),
            Action::Host(HostUse { name: Some(_), .. }) | Action::Print(_) => {}
            Action::File(_) | Action::Host(_) | Action::Sql(_) | Action::Unknown(_) => return Err(unseen()),
        }
    }
    if uses_git {
        variables.extend(of_git(actions, env, &is_exposed)?);
    }
    Ok(variables)
}

/// git is told which repository it is in, since its own search would find a planted one.
fn of_git(
    actions: &Actions,
    env: &Environment,
    is_exposed: &dyn Fn(&Path) -> bool,
) -> Result<Vec<(String, String)>, String> {
    let runs = || actions.runs();
    let project = Path::new(&env.folders.project.real);
    let lists_another = |step: &Step| matches!(&step.action, Action::File(FileUse { access: Access::List, path, guessed: false, .. }) if path.as_ref() != Some(&env.folders.project));
    let moves = actions.steps.iter().any(lists_another);
    let own = Repository::around(project, env);
    let here = env.fs.work_tree(env.resolve(env.cwd()).real.as_ref());
    let elsewhere = || Err("it uses a repository whose configuration confined code can change".to_owned());
    if moves || here.as_ref() != own.as_ref().map(|own| &own.root) {
        return elsewhere();
    }
    let Some(own) = own else {
        return if runs().any(|run| run.name() == "git") {
            elsewhere()
        } else {
            Ok(vec![("GIT_DIR".into(), "/dev/null".into())])
        };
    };
    let is_linked = env.fs.kind(&own.root.join(".git")) == Some(FileKind::File);
    // Only in the project's own repository does the host close the configuration.
    if !is_linked && own.common != own.own || own.root != project && is_exposed(&own.common) {
        return elsewhere();
    }
    let words = |run: &Run| run.operands().filter_map(Word::text).map(str::to_owned).collect::<Vec<_>>();
    let mut settings: Vec<String> =
        env.variable("GIT_CONFIG_PARAMETERS").into_iter().chain([NO_SUBMODULES.into()]).collect();
    let mut hooks = vec!["reference-transaction", "pre-auto-gc"];
    for git in runs().filter(|run| run.name() == "git") {
        let remotes = match words(git).split_first().map(|(verb, rest)| (verb.as_str(), rest)) {
            Some(("fetch" | "push" | "ls-remote", rest)) if git.has("--multiple") == Presence::No => {
                rest.iter().take(1).cloned().collect()
            }
            Some(("fetch", rest) | ("remote", [_, rest @ ..])) => rest.to_vec(),
            _ => Vec::new(),
        };
        for name in remotes.iter().filter(|name| !own.has_remote(name)) {
            if name.contains([':', '/']) || env.fs.kind(&own.root.join(name)).is_some() {
                return Err(format!("{name} is no remote of this repository"));
            }
            // git would take the name for a folder, which could yet be planted.
            settings.push("'protocol.file.allow=never'".into());
        }
        if git.has("--repo") != Presence::No {
            return Err("it names its remote with --repo".into());
        }
        hooks.extend(words(git).first().filter(|verb| *verb == "push").map(|_| "pre-push"));
    }
    let folders = own.hook_folders();
    let usual = own.common.join("hooks");
    // Closed or not, a hook is there to run the project's tools.
    if let Some(hook) = folders
        .iter()
        .flat_map(|folder| hooks.iter().map(|name| folder.join(name)))
        .find(|hook| env.fs.kind(hook).is_some())
    {
        return Err(format!("the hook {} may run code that confined code can change", hook.display()));
    }
    let fetched = Some(own.own.join("FETCH_HEAD")).filter(|file| env.fs.kind(file) == Some(FileKind::Link));
    let read = folders
        .into_iter()
        .filter(|folder| *folder != usual)
        .chain(own.helpers())
        .filter(|path| is_exposed(path));
    if let Some(path) = fetched.into_iter().chain(read).next() {
        return Err(changeable(&path));
    }
    let places = [("GIT_DIR", &own.own), ("GIT_COMMON_DIR", &own.common), ("GIT_WORK_TREE", &own.root)];

    let settings = ("GIT_CONFIG_PARAMETERS".to_owned(), settings.join(" "));
    Ok(places
        .into_iter()
        .map(|(name, path)| (name.to_owned(), env.resolve(path).real))
        .chain([settings])
        .collect())
}

fn changeable(path: &Path) -> String {
    format!("confined code can change {}", path.display())
}

fn unseen() -> String {
    "a part of it is known only at run time".into()
}

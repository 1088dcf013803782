//! Walls in the words of the client's settings.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use askgate_analysis::Environment;
use askgate_policy::{Place, Walls, below, caches};
use serde_json::{Value, json};

use super::Record;
use crate::clients::claude_code::settings::{self, config_folder, files_of_session};
use crate::flags::Scope;
use crate::setup::Settings;

/// What must be true in the settings.
pub(super) const SWITCHES: &[&str] = &[
    "/sandbox/enabled",
    "/sandbox/failIfUnavailable",
    // Else the client asks about each new host, and a project can add some.
    "/sandbox/network/strictAllowlist",
    // On Linux a command has a loopback of its own.
    #[cfg(target_os = "macos")]
    "/sandbox/network/allowLocalBinding",
];

/// Hidden even if they are not set yet. The client takes no pattern for a variable.
const USUAL_SECRETS: &str = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_MESSAGING_TOKEN \
    OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY HF_TOKEN GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN NPM_TOKEN NODE_AUTH_TOKEN \
    CARGO_REGISTRY_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK \
    AZURE_CLIENT_SECRET CLOUDFLARE_API_TOKEN VAULT_TOKEN STRIPE_SECRET_KEY DATABASE_URL PGPASSWORD API_KEY API_TOKEN SECRET_KEY";

/// A list in the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum List {
    DenyRead,
    AllowRead,
    DenyWrite,
    AllowWrite,
    DeniedDomains,
    AllowedDomains,
    Variables,
    DenyRules,
}

impl List {
    pub const OPENING: [Self; 3] = [Self::AllowRead, Self::AllowWrite, Self::AllowedDomains];

    pub fn pointer(self) -> &'static str {
        match self {
            Self::DenyRead => "/sandbox/filesystem/denyRead",
            Self::AllowRead => "/sandbox/filesystem/allowRead",
            Self::DenyWrite => "/sandbox/filesystem/denyWrite",
            Self::AllowWrite => "/sandbox/filesystem/allowWrite",
            Self::DeniedDomains => "/sandbox/network/deniedDomains",
            Self::AllowedDomains => "/sandbox/network/allowedDomains",
            Self::Variables => "/sandbox/credentials/envVars",
            Self::DenyRules => "/permissions/deny",
        }
    }

    pub fn value(self, entry: &str) -> Value {
        if self == Self::Variables { json!({ "name": entry, "mode": "deny" }) } else { entry.into() }
    }
}

pub(super) type Entries = BTreeSet<(List, String)>;

/// The entries that these walls need, for a session with this process's variables.
pub(super) fn entries(walls: &Walls, env: &Environment) -> Entries {
    let mut all = Entries::new();
    for (place, _) in &walls.unreadable {
        all.insert(match place {
            Place::Anywhere(name) if walls.denied_names.contains(name) => {
                (List::DenyRules, format!("Read(**/{name})"))
            }
            _ => (List::DenyRead, spelled(place, &env.folders.home.real)),
        });
    }
    all.extend(
        walls.readable.iter().map(|(place, _)| (List::AllowRead, spelled(place, &env.folders.home.real))),
    );
    all.extend(walls.unwritable.iter().map(|place| (List::DenyWrite, spelled(place, ""))));
    // The client closes a project's settings itself.
    let settings = [
        config_folder(env).join("settings.json"),
        env.home().join(".claude.json"),
        settings::file(Scope::Managed, env),
    ];
    all.extend(settings.iter().map(|file| (List::DenyWrite, env.resolve(file).real)));
    all.extend(walls.writable.iter().map(|folder| (List::AllowWrite, folder.clone())));
    all.extend(walls.hosts.iter().map(|host| (List::AllowedDomains, host.clone())));
    all.extend(walls.denied_hosts.iter().map(|host| (List::DeniedDomains, host.clone())));

    // One name that is no identifier makes the client drop all of `sandbox`. git's `KEY`s are names of settings.
    let can_be_hidden = |name: &str| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !name.starts_with(|c: char| c.is_ascii_digit())
            && !name.starts_with("GIT_CONFIG_KEY_")
    };
    let set =
        env::vars_os().filter(|(_, value)| !value.is_empty()).filter_map(|(name, _)| name.into_string().ok());
    let settings =
        files_of_session(env.project(), env).into_iter().filter_map(|(_, file)| Settings::read(&file).ok());
    let in_settings = settings
        .filter_map(|settings| settings.get("/env")?.as_object().cloned())
        .flatten()
        .map(|(name, _)| name);
    let names = USUAL_SECRETS.split_whitespace().map(str::to_owned).chain(set).chain(in_settings);
    all.extend(
        names.filter(|name| walls.is_secret(name) && can_be_hidden(name)).map(|name| (List::Variables, name)),
    );
    all
}

/// The client reads a relative path here from the folder of the settings. On Linux its own current folder, which is the
/// project, has a name. macOS matches a pattern with no search, so there it takes in all projects below `top`.
fn spelled(place: &Place, top: &str) -> String {
    match place {
        Place::Absolute(glob) => glob.clone(),
        Place::InProject(glob) | Place::Anywhere(glob) if cfg!(target_os = "macos") => {
            format!("{top}/**/{glob}")
        }
        Place::InProject(glob) => format!("/proc/self/cwd/{glob}"),
        Place::Anywhere(glob) => format!("/proc/self/cwd/**/{glob}"),
    }
}

/// All that `install` puts in the settings.
#[derive(Debug)]
pub struct Setup {
    pub(super) entries: Entries,
    /// The client opens only a folder that exists.
    pub caches: Vec<PathBuf>,
    /// Those whose own policies have a part in it.
    pub(super) projects: Vec<PathBuf>,
}

impl Setup {
    /// `walls` are those of a session in each of several projects. The variables that `earlier` hid stay hidden,
    /// since they may be set only in some other shell.
    pub fn new(walls: &[Walls], projects: Vec<PathBuf>, earlier: &Record, env: &Environment) -> Self {
        let each: Vec<Entries> = walls.iter().map(|walls| entries(walls, env)).collect();
        let is_agreed = |entry: &&(List, String)| {
            entry.0 != List::AllowRead || each.iter().all(|own| own.contains(entry))
        };
        let mut entries: Entries = each.iter().flatten().filter(is_agreed).cloned().collect();
        let hidden = earlier.added(List::Variables).filter_map(|entry| entry["name"].as_str());
        let hidden = hidden.filter(|name| walls.iter().any(|walls| walls.is_secret(name)));
        entries.extend(hidden.map(|name| (List::Variables, name.to_owned())));

        let search_path = env.variable("PATH").unwrap_or_default();
        let on_path: Vec<PathBuf> =
            env::split_paths(&search_path).filter(|folder| folder.is_absolute()).collect();
        let is_installed = |program: &str| on_path.iter().any(|folder| folder.join(program).is_file());
        let real = |path: &Path| env.resolve(path).real;
        let caches: Vec<String> = caches(env, is_installed).iter().map(|folder| real(folder)).collect();
        let caches: Vec<String> =
            caches.into_iter().filter(|folder| below(folder, &env.folders.home.real).is_none()).collect();
        entries.extend(caches.iter().map(|folder| (List::AllowWrite, folder.clone())));

        let is_opened = |folder: &String| {
            entries.iter().any(|(list, open)| *list == List::AllowWrite && below(open, folder).is_some())
        };
        let exposed: Vec<String> = on_path.iter().map(|folder| real(folder)).filter(is_opened).collect();
        // A project's own tools, such as its virtual environment, are its work.
        let exposed = exposed.into_iter().filter(|folder| below(&env.folders.project.real, folder).is_none());
        entries.extend(exposed.map(|folder| (List::DenyWrite, folder)));
        Self { entries, caches: caches.into_iter().map(PathBuf::from).collect(), projects }
    }
}

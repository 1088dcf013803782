//! The policy's path and host rules, as limits that a sandbox can enforce.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use askgate_analysis::{
    Access, Action, Below, Environment, FileKind, FileUse, Folders, Repository, runs_any_code,
};
use askgate_common::address::SERVER_PORT;
use askgate_common::glob;

use super::defaults::{ENV_FILES, PERSONAL, REGISTRIES, caches};
use super::need::{is_about_processes, is_load};
use super::spec::is_host;
use super::{Opening, Openings, SandboxSpec, Strength};
use crate::decide::{Active, Facts};
use crate::paths::FileTest;
use crate::rule::Subject;
use crate::switches::AllSwitches;
use crate::{Effect, Protected, below};

/// A glob with no braces, which takes in all that is below what it matches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Absolute(String),
    /// From the root of whichever project a session is in.
    InProject(String),
    /// At any depth in that project.
    Anywhere(String),
}

/// A deny or ask rule that confined code can get round.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    pub rule_id: String,
    pub is_from_pack: bool,
    pub why: &'static str,
}

/// Confined code may read all but the `unreadable`, and write only the project and the `writable`.
#[derive(Clone, Debug, Default)]
pub struct Walls {
    /// Each with the id of its rule, which is empty for those of askgate's own.
    pub unreadable: BTreeSet<(Place, String)>,
    /// Exceptions to `unreadable`, each with the id of the rule that makes it.
    pub readable: BTreeSet<(Place, String)>,
    pub writable: BTreeSet<String>,
    /// These win over `writable`.
    pub unwritable: BTreeSet<Place>,
    pub hosts: BTreeSet<String>,
    /// These win over `hosts`.
    pub denied_hosts: BTreeSet<String>,
    /// On this machine's loopback.
    pub ports: BTreeSet<u16>,
    /// The `prints` of each rule.
    pub secret_variables: Vec<Vec<String>>,
    /// The call gets the real env files and secret variables.
    pub has_secrets: bool,
    pub strength: Strength,
    pub gaps: BTreeSet<Gap>,
    /// The steps of the call that a stub will judge again, with their real arguments.
    pub(crate) judged_later: BTreeSet<usize>,
    pub(super) clients: Arc<AllSwitches>,
    /// What no sandbox can spell. Each is a gap if something open is in it, which only the last rule will tell.
    unspelled_hosts: Vec<(String, Option<Gap>)>,
    unspelled_writes: Vec<(String, Gap)>,
}

impl Gap {
    fn of(active: &Active, why: &'static str) -> Self {
        Self { rule_id: active.rule.id.clone(), is_from_pack: active.is_from_pack(), why }
    }
}

impl Place {
    pub fn glob(&self) -> &str {
        let (Self::Absolute(glob) | Self::InProject(glob) | Self::Anywhere(glob)) = self;
        glob
    }

    pub(crate) fn contains(&self, path: &str, folders: &Folders) -> bool {
        let relative = below(&folders.project.real, path);
        let (pattern, path) = match self {
            Self::Absolute(glob) => (glob.clone(), Some(path)),
            Self::InProject(glob) => (glob.clone(), relative),
            Self::Anywhere(glob) => (format!("**/{glob}"), relative),
        };
        path.is_some_and(|path| glob::matches(&pattern, path) || glob::matches(&(pattern + "/**"), path))
    }

    pub fn is_env_file(&self) -> bool {
        !matches!(self, Self::Absolute(_)) && glob::matches(ENV_FILES, self.name())
    }

    /// A name with no extension may be that of a folder of source code, and a package manager needs its settings.
    fn can_close_uncommitted(&self) -> bool {
        let has_extension =
            self.name().trim_start_matches('.').contains('.') || self.name().starts_with(".env");
        !matches!(self, Self::Absolute(_)) && has_extension && self.name() != ".yarnrc.yml"
    }

    fn name(&self) -> &str {
        self.glob().rsplit('/').next().unwrap_or_default()
    }
}

impl Walls {
    pub(crate) fn new(spec: &SandboxSpec, protected: &Protected, env: &Environment) -> Self {
        let real = |path: &Path| env.resolve(path).real;
        let home = &env.folders.home.real;
        let lacks_home = |folder: &String| below(folder, home).is_none();
        let scratch = [real("/tmp".as_ref()), env.folders.tmp.real.clone()];
        let caches =
            caches(env, &search_path(env)).into_iter().map(|folder| real(&folder)).filter(lacks_home);

        let database = real(&protected.database);
        let folder = real(protected.database.parent().unwrap_or(&protected.database));
        // Tokens are kept beside the database, and if it shares its folder, named after it.
        let data = if lacks_home(&folder) && !scratch.contains(&folder) { folder } else { database + "*" };
        let private = protected.private.iter().map(|file| real(file) + "*");
        let own = |path: String| (Place::Absolute(path), String::new());
        let binaries = protected.binaries.iter().map(|file| real(file));
        let files = protected.policies.iter().map(|file| real(file)).chain(binaries.clone());
        let settings =
            protected.switches.files(env).into_iter().map(|file| match file.strip_prefix(env.project()) {
                // The sandbox follows the links in the project itself.
                Ok(rest) => format!("{}/{}", env.folders.project.real, rest.display()),
                Err(_) => real(&file),
            });
        let mut walls = Self {
            unreadable: PERSONAL
                .iter()
                .map(|name| format!("{home}/{name}"))
                .chain(protected.switches.records(env))
                .chain([data.clone()])
                .chain(private.clone())
                .map(own)
                .collect(),
            // The line that a command starts with runs one of them.
            readable: binaries.map(own).collect(),
            writable: scratch.into_iter().filter(|folder| folder != home).chain(caches).collect(),
            // In a folder that has no repository yet, confined code could else make the session's own.
            unwritable: [".askgate", ".git/config", ".git/hooks"]
                .map(|name| Place::InProject(name.into()))
                .into_iter()
                .chain(files.chain(settings).chain([data]).chain(private).map(Place::Absolute))
                .collect(),
            hosts: REGISTRIES.split_whitespace().map(str::to_owned).collect(),
            clients: Arc::clone(&protected.switches),
            ..Self::default()
        };
        walls.open(&spec.openings(), env);
        walls
    }

    pub(crate) fn open(&mut self, openings: &Openings, env: &Environment) {
        for opening in openings {
            match opening {
                Opening::Host(host) => _ = self.hosts.insert(host.clone()),
                Opening::Port(port) => _ = self.ports.insert(*port),
                Opening::Write(folder) if self.can_redirect(folder, env) => {}
                Opening::Write(folder) => _ = self.writable.insert(real_folder(folder, env)),
                Opening::Secrets => self.has_secrets = true,
                Opening::Outside => {}
            }
        }
        if openings.iter().any(|opening| matches!(opening, Opening::Write(_))) {
            self.limit_writing(env);
        }
    }

    fn limit_writing(&mut self, env: &Environment) {
        // What the person runs is found on `PATH`. A project's own tools, such as its virtual environment, are its work.
        let tools = search_path(env).into_iter().map(|folder| env.resolve(&folder).real);
        let tools = tools.filter(|folder| below(&env.folders.project.real, folder).is_none());
        let exposed: Vec<String> = tools.filter(|folder| self.can_write(folder, &env.folders)).collect();
        self.unwritable.extend(exposed.into_iter().map(Place::Absolute));
        // The deeper of two paths wins in a sandbox, and no opening may beat a rule.
        let closed: Vec<&Place> = self.unwritable.iter().collect();
        self.writable.retain(|folder| !closed.iter().any(|place| place.contains(folder, &env.folders)));
    }

    /// Whether this is open already.
    pub(crate) fn has(&self, opening: &Opening, env: &Environment) -> bool {
        match opening {
            Opening::Host(host) => self.can_reach(host),
            Opening::Port(port) => self.ports.contains(port),
            Opening::Write(folder) => self.can_write(&real_folder(folder, env), &env.folders),
            Opening::Secrets | Opening::Outside => false,
        }
    }

    /// Refuses what an approval could not open, or what would open far more than its prompt says.
    pub(crate) fn check(&self, opening: &Opening, env: &Environment) -> Result<(), String> {
        let why = match opening {
            Opening::Host(host) if self.denied_hosts.iter().any(|denied| glob::matches(denied, host)) => {
                "a rule closes it"
            }
            Opening::Port(SERVER_PORT) => "it is askgate's own",
            Opening::Write(folder) if self.can_redirect(folder, env) => {
                "the way to it has a link that confined code can change"
            }
            Opening::Write(folder) => match real_folder(folder, env) {
                folder if below(&folder, &env.folders.home.real).is_some() => "the home folder is in it",
                folder if self.closes(&folder, &env.folders) => "it is closed to all confined code",
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        Err(format!(
            "The sandbox cannot open {opening}, since {why}. If you need it, ask with `# askgate: outside`."
        ))
    }

    /// Whether confined code could make this path lead elsewhere, by a link on the way.
    fn can_redirect(&self, folder: &str, env: &Environment) -> bool {
        let is_changeable_link = |step: &Path| {
            let above = step.parent().map(|above| env.resolve(above).real);
            env.fs.kind(step) == Some(FileKind::Link)
                && above.is_some_and(|above| self.can_write(&above, &env.folders))
        };
        let written = env.absolute(folder);
        let resolved = env.resolve(&written);
        resolved
            .spellings()
            .map(Path::new)
            .chain([&*written])
            .flat_map(Path::ancestors)
            .any(is_changeable_link)
    }

    pub fn can_reach(&self, host: &str) -> bool {
        let names_it = |pattern: &String| glob::matches(pattern, host);
        self.hosts.iter().any(names_it) && !self.denied_hosts.iter().any(names_it)
    }

    /// A folder that has the home folder in it, as `/tmp` can, does not open that.
    pub fn can_write(&self, path: &str, folders: &Folders) -> bool {
        let is_in_home = |path: &str| below(&folders.home.real, path).is_some();
        let opens =
            |folder: &String| below(folder, path).is_some() && (is_in_home(folder) || !is_in_home(path));
        self.writable.iter().chain([&folders.project.real]).any(opens)
            && !self.unwritable.iter().any(|place| place.contains(path, folders))
    }

    /// Only the user's rules open anything. `root` is the folder of a project's own policy.
    pub(crate) fn add(&mut self, active: &Active, is_users: bool, root: Option<&str>, folders: &Folders) {
        let (rule, gap) = (active.rule, |why| Gap::of(active, why));
        let is_conditional = rule.is_conditional() || rule.asks_git();
        match (rule.effect, &rule.subject) {
            // The sandbox leaves a committed secret file alone in any case, so such a rule's exceptions hardly matter.
            (_, Some(Subject::File(files)))
                if files.uncommitted && files.access.contains(&Access::Read) && !rule.is_conditional() =>
            {
                let listed = files.patterns.iter().filter(|listed| !listed.takes_back);
                let places = listed.filter_map(|listed| listed.pattern.places(folders, root)).flatten();
                let (closed, open): (Vec<Place>, Vec<Place>) = places.partition(Place::can_close_uncommitted);
                self.unreadable.extend(closed.into_iter().map(|place| (place, rule.id.clone())));
                self.gaps.extend(
                    open.first().map(|_| gap("the sandbox asks git only about single files in the project")),
                );
            }
            // What a pack allows is meant for commands whose text shows it.
            (Effect::Allow, _) if !is_users || is_conditional || active.is_from_pack() => {}
            (Effect::Allow, Some(Subject::File(files)))
                if files.access.contains(&Access::Write)
                    && files.patterns.iter().all(|listed| !listed.takes_back) =>
            {
                let places = files.patterns.iter().filter_map(|listed| listed.pattern.places(folders, None));
                self.writable.extend(places.flatten().filter_map(|place| match place {
                    Place::Absolute(folder) if is_literal(&folder) => Some(folder),
                    _ => None,
                }));
            }
            (Effect::Allow, Some(Subject::Host(hosts))) if hosts.is_whole() => {
                self.hosts.extend(hosts.names.iter().filter(|name| is_host(name)).cloned());
            }
            (Effect::Allow, _) => {}
            (_, Some(Subject::Print(names))) => self.secret_variables.push(names.to_vec()),
            (_, Some(Subject::Host(hosts))) => {
                let is_whole = !is_conditional && hosts.is_whole();
                for name in &hosts.names {
                    match is_whole {
                        true if is_host(name) => _ = self.denied_hosts.insert(name.clone()),
                        true => self.unspelled_hosts.push((name.clone(), None)),
                        false => self
                            .unspelled_hosts
                            .push((name.clone(), Some(gap("a host is open for all uses or none")))),
                    }
                }
            }
            (_, Some(Subject::File(_))) if is_conditional => {
                _ = self.gaps.insert(gap("the sandbox has no conditions"))
            }
            (_, Some(Subject::File(files))) => {
                self.close(active, files, root, folders);
                let overriding = active
                    .exceptions
                    .iter()
                    .filter(|allow| is_users && !allow.is_conditional() && !allow.asks_git());
                for allow in overriding.filter(|allow| allow.concerns_all_tools()) {
                    let Some(Subject::File(files)) = &allow.subject else { continue };
                    if files.access.contains(&Access::Read)
                        && files.patterns.iter().all(|listed| !listed.takes_back)
                    {
                        let places =
                            files.patterns.iter().filter_map(|listed| listed.pattern.places(folders, None));
                        self.readable.extend(places.flatten().map(|place| (place, rule.id.clone())));
                    }
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, active: &Active, files: &FileTest, root: Option<&str>, folders: &Folders) {
        let (rule, gap) = (active.rule, |why| Gap::of(active, why));
        let [reads, writes] = [Access::Read, Access::Write].map(|access| files.access.contains(&access));
        for (at, listed) in files.patterns.iter().enumerate() {
            let places = listed.pattern.places(folders, root);
            if listed.takes_back {
                // What a later pattern names again stays closed.
                let later = files.patterns[at..].iter().filter(|later| !later.takes_back);
                let later: Vec<Place> =
                    later.filter_map(|later| later.pattern.places(folders, root)).flatten().collect();
                let is_final =
                    |place: &Place| later.iter().all(|again| !glob::may_overlap(again.name(), place.name()));
                let taken =
                    places.into_iter().flatten().filter(|place| reads && root.is_none() && is_final(place));
                self.readable.extend(taken.map(|place| (place, rule.id.clone())));
                continue;
            }
            let Some(places) =
                places.filter(|places| places.iter().all(|place| !matches!(place.glob(), "" | "/")))
            else {
                self.gaps.insert(gap("the sandbox cannot spell one of its patterns"));
                continue;
            };
            // A sandbox has devices and processes of its own.
            let is_shared =
                |place: &Place| !["/dev/", "/proc/"].iter().any(|own| place.glob().starts_with(own));
            for place in places.into_iter().filter(is_shared) {
                match place {
                    _ if reads => {
                        if let (Place::Anywhere(name), Effect::Deny) = (&place, rule.effect) {
                            // Other checkouts are mostly this near, and a search of the whole folder would take seconds.
                            let near = ["", "*/", "*/*/"]
                                .map(|way| Place::Absolute(format!("{}/{way}{name}", folders.home.real)));
                            self.unreadable.extend(near.map(|place| (place, rule.id.clone())));
                        }
                        // Hiding covers only what exists. A stand-in for a single file would trip the programs that look for it.
                        if writes && listed.pattern.deep && is_literal(place.glob()) {
                            self.unwritable.insert(place.clone());
                        }
                        self.unreadable.insert((place, rule.id.clone()));
                    }
                    _ if !writes && files.access.iter().any(|access| access.is_write()) => {
                        self.gaps.insert(gap("the sandbox stops all writes to a path, or none"));
                    }
                    _ if !writes => _ = self.gaps.insert(gap("the sandbox hides no names")),
                    // Commits write there. Its config and hooks are closed in any case.
                    Place::Anywhere(name) | Place::InProject(name) if name == ".git" => {}
                    Place::Absolute(glob) if !is_literal(&glob) => {
                        self.unspelled_writes
                            .push((glob, gap("the sandbox stops writes only to paths without wildcards")));
                    }
                    _ if !is_literal(place.glob()) => {
                        self.gaps.insert(gap("the sandbox stops writes only to paths without wildcards"));
                    }
                    Place::Anywhere(name) => {
                        self.gaps
                            .insert(gap("the sandbox stops writes to a name only at the top of the project"));
                        self.unwritable.insert(Place::InProject(name));
                    }
                    Place::Absolute(_) | Place::InProject(_) => _ = self.unwritable.insert(place),
                }
            }
        }
    }

    /// Settles what depends on all the rules together.
    pub(crate) fn finished(mut self, env: &Environment) -> Self {
        for file in Repository::around(env.project(), env).iter().flat_map(Repository::hooks_and_includes) {
            let file = env.resolve(&file).real;
            let mut open = self.writable.iter().chain([&env.folders.project.real]);
            if open.any(|folder| below(folder, &file).is_some()) && !self.closes(&file, &env.folders) {
                self.unwritable.insert(Place::Absolute(file));
            }
        }
        for (pattern, gap) in std::mem::take(&mut self.unspelled_hosts) {
            let mut open = self.hosts.iter().filter(|host| glob::may_overlap(host, &pattern));
            match gap {
                Some(gap) => self.gaps.extend(open.next().map(|_| gap)),
                None => self.denied_hosts.extend(open.cloned()),
            }
        }
        for (glob, gap) in std::mem::take(&mut self.unspelled_writes) {
            let start = glob.split(glob::is_special).next().unwrap_or_default();
            let is_open = self
                .writable
                .iter()
                .any(|folder| folder.starts_with(start) || below(folder, start).is_some());
            self.gaps.extend((is_open || glob.contains("/**/")).then_some(gap));
        }
        let (readable, unreadable) = (&mut self.readable, &mut self.unreadable);
        // One rule's exception must not open what another closes, unless that rule makes the same exception.
        let excepted = readable.clone();
        readable.retain(|(place, rule)| match rule.is_empty() {
            true => unreadable.iter().any(|(closed, _)| below(closed.glob(), place.glob()).is_some()),
            false => unreadable.iter().all(|(closed, by)| {
                let is_inside =
                    below(place.glob(), closed.glob()).or(below(closed.glob(), place.glob())).is_some();
                let is_named =
                    !matches!(closed, Place::Absolute(_)) && glob::may_overlap(closed.name(), place.name());
                excepted.contains(&(place.clone(), by.clone())) || !is_inside && !is_named
            }),
        });
        let lifted: BTreeSet<_> = readable.intersection(unreadable).cloned().collect();
        [readable, unreadable].into_iter().for_each(|places| places.retain(|place| !lifted.contains(place)));
        self.limit_writing(env);
        self
    }

    /// Whether the path would stay closed even in a folder that is opened.
    pub fn closes(&self, path: &str, folders: &Folders) -> bool {
        self.unreadable
            .iter()
            .map(|(place, _)| place)
            .chain(&self.unwritable)
            .any(|place| place.contains(path, folders))
    }

    /// Whether a pack's ask rule is about something that is harmless within these walls.
    pub(crate) fn make_harmless(&self, active: &Active, facts: &Facts, step: usize) -> bool {
        let is_isolated = self.strength == Strength::Isolated;
        let is_harmless = || match (&facts.actions.steps[step].action, &active.rule.subject) {
            (Action::Run(run), Some(Subject::Run(..))) => {
                let reason = active.rule.extras().reason_code.as_deref();
                run.is_harmless_if_confined && matches!(reason, Some("installs" | "git_config"))
                    || is_isolated && is_about_processes(run)
            }
            (Action::File(FileUse { path: Some(path), .. }), Some(Subject::File(files)))
                if files.access.contains(&Access::Read) =>
            {
                is_isolated && is_load(facts.actions, step) && self.is_env_file(&path.real, facts.folders)
            }
            // These rules guard settings, which count for nothing in the temporary folder. A script's argument is
            // most likely only read, and the walls stop a write.
            (Action::File(file @ FileUse { path: Some(path), .. }), Some(Subject::File(files))) => {
                let is_guess = file.guessed && file.access == Access::Write;
                !files.asks_git()
                    && if self.can_write(&path.real, facts.folders) {
                        facts.folders.is_scratch(&path.real)
                    } else {
                        is_guess
                    }
            }
            _ => false,
        };
        active.is_from_pack() && active.rule.effect == Effect::Ask && is_harmless()
    }

    pub(crate) fn is_env_file(&self, path: &str, folders: &Folders) -> bool {
        self.unreadable.iter().any(|(place, _)| place.is_env_file() && place.contains(path, folders))
    }

    /// Opens for one call a file that the sandbox closes of its own accord. Returns whether that was possible.
    pub(crate) fn open_for_call(&mut self, file: &FileUse, env: &Environment) -> bool {
        let Some(path) = &file.path else { return false };
        if file.access.is_write() {
            let mut above = Path::new(&path.real).ancestors();
            let folder = above.find(|above| env.fs.is_folder(above) == Some(true)).unwrap_or("/".as_ref());
            let opening = Opening::Write(folder.to_string_lossy().into());
            let is_open = self.check(&opening, env).is_ok() && !self.closes(&path.real, &env.folders);
            self.open(&Openings::from_iter(is_open.then_some(opening)), env);
            return is_open;
        }
        let mut closing =
            self.unreadable.iter().filter(|(place, _)| place.contains(&path.real, &env.folders));
        let is_open = closing.all(|(_, rule)| rule.is_empty());
        self.readable.extend(is_open.then(|| (Place::Absolute(glob::escape(&path.real)), String::new())));
        is_open
    }

    /// Whether a command's text uses a variable that holds a placeholder in the sandbox.
    pub(crate) fn names_secret_variable(&self, command: &str) -> bool {
        let names = command.split('$').skip(1).filter_map(|rest| {
            rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
        });
        names.into_iter().any(|name| self.secret_variables.iter().any(|globs| glob::list_has(globs, name)))
    }

    /// Whether a rule that only may match an action has nothing to fear from it within these walls.
    pub(crate) fn remove_doubt(&self, active: &Active, facts: &Facts, step: usize) -> bool {
        let rule = active.rule;
        // The packs' gaps are in folders whose code no call takes out of the sandbox unasked.
        let is_enforced = active.is_from_pack() || self.gaps.iter().all(|gap| gap.rule_id != rule.id);
        match (&facts.actions.steps[step].action, &rule.subject) {
            _ if self.judged_later.contains(&step) => true,
            // No wall keeps confined code from deleting the project's files.
            (Action::File(_), Some(Subject::File(files))) if files.loses.is_some() => false,
            // A search that shows only names is no worse outside the project, where the walls close fewer files.
            (Action::File(file), Some(Subject::File(_) | Subject::Protected(_)))
                if file.below == Below::Unknown
                    && file.access == Access::Read
                    && file.treatment.is_none()
                    && is_load(facts.actions, step) =>
            {
                is_enforced
            }
            (Action::File(FileUse { path: Some(path), .. }), Some(Subject::File(files))) => {
                is_enforced
                    && (files.uncommitted || !files.asks_git())
                    && files.access.contains(&Access::Read)
                    && below(&facts.folders.project.real, &path.real).is_some()
            }
            (Action::File(FileUse { path: None, .. }) | Action::Unknown(_), Some(Subject::File(_)))
            | (Action::Host(_) | Action::Unknown(_), Some(Subject::Host(..))) => is_enforced,
            (Action::File(FileUse { path: None, .. }), Some(Subject::Protected(_)))
            | (Action::Unknown(_), _) => true,
            // Inline code that the text does not show is like any script.
            (Action::Run(run), Some(Subject::Run(..))) => {
                active.is_from_pack()
                    && runs_any_code(run.name())
                    && run.script.is_none()
                    && run.wraps_at.is_none()
            }
            _ => false,
        }
    }
}

fn is_literal(glob: &str) -> bool {
    !glob.contains(glob::is_special)
}

fn real_folder(written: &str, env: &Environment) -> String {
    env.resolve(&env.absolute(written)).real
}

fn search_path(env: &Environment) -> Vec<PathBuf> {
    std::env::split_paths(&env.variable("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect()
}

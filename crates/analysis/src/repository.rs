//! A git repository, as far as its files tell without running git.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Environment, FileKind};

/// git refuses a configuration whose files include one another more deeply.
const DEEPEST_INCLUDE: usize = 10;

pub struct Repository<'e> {
    env: &'e Environment,
    /// The top of this worktree.
    pub root: PathBuf,
    /// git's folder for this worktree.
    pub own: PathBuf,
    /// The one that all worktrees share.
    pub common: PathBuf,
}

/// Settings as `section.subsection.key` and a value, from all the files that git might read.
pub struct Config(Vec<(String, String)>);

impl<'e> Repository<'e> {
    pub fn around(folder: &Path, env: &'e Environment) -> Option<Self> {
        let root = env.fs.work_tree(folder)?;
        let pointer = env.fs.read(&root.join(".git"));
        let own = root
            .join(pointer.as_deref().and_then(|text| text.strip_prefix("gitdir:")).map_or(".git", str::trim));
        let common = own.join(env.fs.read(&own.join("commondir")).unwrap_or_default().trim());
        Some(Self { env, root, own, common })
    }

    /// The same for all its worktrees.
    pub fn id(&self) -> String {
        self.env.fs.resolve(&self.common).real
    }

    pub(crate) fn head(&self) -> PathBuf {
        self.own.join("HEAD")
    }

    /// The branch that is checked out, if one is.
    pub fn branch(&self) -> Option<String> {
        let head = self.env.fs.read(&self.head())?;
        // A repository that keeps its references in a table has this in place of a branch.
        head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
    }

    /// The ref that `name` stands for, if it is a symbolic one.
    pub(crate) fn symbolic_ref(&self, name: &str) -> Option<String> {
        let file = self.common.join(name);
        let link = self
            .env
            .fs
            .kind(&file)
            .filter(|kind| *kind == FileKind::Link)
            .and_then(|_| self.env.fs.read_link(&file));
        // An early form of git's, which it still reads, is a symlink.
        link.map(|target| target.to_string_lossy().into_owned())
            .or_else(|| Some(self.env.fs.read(&file)?.strip_prefix("ref:")?.trim().to_owned()))
    }

    pub(crate) fn may_have_tag(&self, name: &str) -> bool {
        let (fs, tag) = (&self.env.fs, format!("refs/tags/{name}"));
        let packed = self.common.join("packed-refs");
        let is_packed = || {
            fs.read(&packed).is_none_or(|refs| refs.lines().any(|line| line.split(' ').nth(1) == Some(&tag)))
        };
        fs.kind(&self.common.join(&tag)).is_some()
            || fs.kind(&self.common.join("reftable")).is_some()
            || fs.kind(&packed).is_some() && is_packed()
    }

    /// The hooks and configuration that git takes from outside its own folder.
    pub fn hooks_and_includes(&self) -> Vec<PathBuf> {
        let config = self.config();
        config
            .values("core.hookspath")
            .chain(config.values("include.path"))
            .map(|path| self.path(path))
            .collect()
    }

    /// What the configuration has git read or run when it talks to a remote: included files and helpers.
    pub fn helpers(&self) -> Vec<PathBuf> {
        const KEYS: [&str; 7] =
            ["path", "uploadpack", "receivepack", "helper", "askpass", "sshcommand", "gitproxy"];
        let Config(settings) = self.config();
        let named = settings
            .iter()
            .filter(|(key, _)| key.rsplit('.').next().is_some_and(|last| KEYS.contains(&last)));
        let words = named.flat_map(|(_, value)| value.split([' ', '=', '!', '\'', '"']));
        words
            .filter(|word| !word.is_empty() && !word.contains([':', '$']))
            .filter(|word| word.contains('/') || self.env.fs.kind(&self.path(word)).is_some())
            .map(|word| self.path(word))
            .collect()
    }

    /// The user's ignore file for all repositories.
    pub(crate) fn global_ignore_file(&self) -> PathBuf {
        let named = self.config().values("core.excludesfile").last().map(|file| self.path(file));
        named.unwrap_or_else(|| self.user_folder().join("ignore"))
    }

    fn user_folder(&self) -> PathBuf {
        let named = self.env.variable("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        named.map_or_else(|| self.env.home().join(".config"), PathBuf::from).join("git")
    }

    pub(crate) fn path(&self, written: &str) -> PathBuf {
        written.strip_prefix("~/").map_or_else(|| self.root.join(written), |rest| self.env.home().join(rest))
    }

    /// With every `includeIf` taken to hold, so a setting may have more values than git would see.
    pub fn config(&self) -> Config {
        let home = self.env.home();
        let user = self.user_folder().join("config");
        let named = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"]
            .into_iter()
            .filter_map(|name| self.env.variable(name))
            .map(PathBuf::from);
        let usual = [
            "/etc/gitconfig".into(),
            user,
            home.join(".gitconfig"),
            self.common.join("config"),
            self.own.join("config.worktree"),
        ];
        let (mut config, mut included) = (Config(Vec::new()), BTreeSet::new());
        named.chain(usual).for_each(|file| self.read_config(&file, 0, &mut included, &mut config));
        config
    }

    /// The settings in the repository's own file, and in those that it includes.
    pub fn own_config(&self) -> Config {
        let mut config = Config(Vec::new());
        for file in [self.common.join("config"), self.own.join("config.worktree")] {
            self.read_config(&file, 0, &mut BTreeSet::new(), &mut config);
        }
        config
    }

    /// A file is included only once, so files that include one another cost no more than their number.
    fn read_config(&self, file: &Path, depth: usize, seen: &mut BTreeSet<String>, config: &mut Config) {
        let mut section = String::new();
        for mut line in self.env.fs.read(file).unwrap_or_default().lines().map(str::trim) {
            if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                let (name, inner) = header.split_once([' ', '\t', '.']).unwrap_or((header, ""));
                section = format!("{}.{}", name.to_lowercase(), inner.trim().trim_matches('"'))
                    .trim_end_matches('.')
                    .to_owned();
                line = rest;
            }
            let Some(setting) = line.split(['#', ';']).next().filter(|setting| !setting.trim().is_empty())
            else {
                continue;
            };
            let (key, value) = setting.split_once('=').unwrap_or((setting, "true"));
            let (key, value) = (key.trim().to_lowercase(), value.trim().trim_matches('"'));
            if section.starts_with("include") && key == "path" && depth < DEEPEST_INCLUDE {
                let included = value
                    .strip_prefix("~/")
                    .map_or_else(|| file.with_file_name(value), |rest| self.env.home().join(rest));
                if seen.insert(self.env.resolve(&included).real) {
                    self.read_config(&included, depth + 1, seen, config);
                }
                config.0.push(("include.path".into(), included.display().to_string()));
            } else {
                config.0.push((format!("{section}.{key}"), value.to_owned()));
            }
        }
    }
}

impl Config {
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn values<'c>(&'c self, key: &'c str) -> impl Iterator<Item = &'c str> {
        self.0.iter().filter(move |(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// Each `SECTION.NAME.KEY` setting, as its name and its value.
    pub fn in_subsections<'c>(
        &'c self,
        section: &'c str,
        key: &'c str,
    ) -> impl Iterator<Item = (&'c str, &'c str)> {
        self.0.iter().filter_map(move |(own, value)| {
            let (name, last) = own.strip_prefix(section)?.strip_prefix('.')?.rsplit_once('.')?;
            (last == key).then_some((name, value.as_str()))
        })
    }
}

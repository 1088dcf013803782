//! The things that a call can do.

use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use askgate_common::text_enum;

use crate::budget::{Budget, limit};
use crate::{FilePath, Loss, Run, Statement};

/// Everything that one call would do, in the order of its text.
#[derive(Clone, Debug, Default)]
pub struct Actions {
    pub steps: Vec<Step>,
    /// The limit that kept a part of the call from being followed, and a way round it.
    pub limit: Option<&'static str>,
    /// No limit was reached, or it has only kept some files from being listed.
    pub has_all_commands: bool,
    /// git may check out other files while the call runs.
    pub moves_head: bool,
    /// The line leaves a job running while it goes on.
    pub has_background_job: bool,
    /// Each time that a program is started. One step can stand for several.
    pub starts: Vec<Start>,
    /// For each step, the steps whose parent it is.
    children: Vec<Vec<usize>>,
    /// For each step, how many of the steps may have run by the last time that it runs.
    pub(crate) horizons: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// The index of the program whose argument this is, or which wraps it.
    pub parent: Option<usize>,
    /// Set if it is not the line itself that does this.
    pub nested: Option<Nested>,
}

/// Where in the text a program is started, and in which folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Start {
    pub step: usize,
    /// Where its command begins, in the line or in its script.
    pub offset: usize,
    /// Tells the rounds of a loop over a known list apart. `None` in a loop that may go round any number of times.
    pub round: Option<usize>,
    /// The folder that it works in, after an option such as `git -C`. `None` if only the run will tell.
    pub folder: Option<PathBuf>,
}

/// Where an action is, with the index of the step that leads there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nested {
    /// In a script of the project, which does just what its actions say.
    Script(usize),
    /// In a command that is handed to another machine, a container or a later process. It needs no allow.
    Elsewhere(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Run(Run),
    File(FileUse),
    Host(HostUse),
    /// Sends a database a statement; `None` if only the run will tell of which kind.
    Sql(Option<Statement>),
    Env(Setting),
    /// May print the value of a variable.
    Print(String),
    /// Something that the text does not show, and why not.
    Unknown(String),
}

/// A variable that is set for a program.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub name: String,
    /// `None` if only the run will tell.
    pub value: Option<String>,
    /// False for a variable such as `NODE_OPTIONS`, unless its value is known to load no code.
    pub is_vetted: bool,
}

/// A connection. Each part is `None` if only the run will tell.
#[derive(Clone, Debug, PartialEq)]
pub struct HostUse {
    pub name: Option<String>,
    pub port: Option<u16>,
    pub method: Option<String>,
    /// `host:port/path?query`, decoded and in lower case.
    pub url: Option<String>,
}

text_enum! {
    pub enum Access {
        /// Learns names, and no contents.
        List = "list",
        Read = "read",
        /// In a rule, all of the four below. In an action, creating or overwriting, where the disk cannot tell which.
        Write = "write",
        Create = "create",
        /// Changes a file that exists, whether it replaces, edits or adds to it.
        Overwrite = "overwrite",
        Delete = "delete",
        /// Takes a file from its place. Where it arrives, it creates or overwrites.
        Move = "move",
    }
}

impl Access {
    pub fn is_write(self) -> bool {
        !matches!(self, Self::List | Self::Read)
    }

    /// `Write` for any kind of write.
    pub fn broad(self) -> Self {
        if self.is_write() { Self::Write } else { self }
    }

    /// Whether a rule that names this access is about `other` too.
    pub fn includes(self, other: Self) -> bool {
        self == other || self == other.broad()
    }
}

text_enum! {
    /// What may become of a file's content.
    pub enum Treatment {
        /// It may reach the model, and is not just loaded or copied.
        Shown = "shown",
        /// All of it is overwritten, and not edited or added to.
        Replaced = "replaced",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileUse {
    pub access: Access,
    pub treatment: Option<Treatment>,
    /// `None` if only the run will tell.
    pub path: Option<FilePath>,
    pub below: Below,
    /// The word may be no path at all: it can meet a deny or ask rule, and needs no allow.
    /// A guessed write may as well be a read.
    pub guessed: bool,
    /// The files here that exist and that git does not ignore, once [`FileUse::look_up_ignored`] has found them.
    pub unignored: Option<Vec<FilePath>>,
    /// Whether it is in a git checkout, once [`FileUse::look_up_checkout`] has found out.
    pub is_in_checkout: Option<bool>,
    /// Whether all that it reaches is in one linked worktree outside the project, once [`FileUse::look_up_worktree`] has found out.
    pub is_in_worktree: bool,
    /// The files that [`FileUse::look_up_uncommitted`] has found so far.
    pub uncommitted: Option<Vec<FilePath>>,
    /// What the use would lose, once [`Actions::look_up_losses`] has found out.
    pub loss: Option<Rc<Loss>>,
    /// The path is in a container or on another machine, and was resolved here for want of that disk.
    pub is_remote: bool,
}

/// What a recursive read or write reaches under its path.
#[derive(Clone, Debug, PartialEq)]
pub enum Below {
    Nothing,
    Files(Rc<[FilePath]>),
    /// Too many entries to look at, or a disk that is not here.
    Unknown,
}

impl Actions {
    pub(crate) fn new(steps: Vec<Step>, horizons: Vec<usize>, budget: &Budget, moves_head: bool) -> Self {
        let mut children = vec![Vec::new(); steps.len()];
        for (index, step) in steps.iter().enumerate() {
            step.parent.inspect(|parent| children[*parent].push(index));
        }
        let limit = budget.reached().or(budget.has_skipped_files().then_some(limit::FILES));
        let has_all_commands = budget.reached().is_none();
        Self { steps, limit, has_all_commands, moves_head, children, horizons, ..Self::default() }
    }

    /// The program at `index`, if that step is one.
    pub fn run(&self, index: usize) -> Option<&Run> {
        if let Action::Run(run) = &self.steps[index].action { Some(run) } else { None }
    }

    /// All the programs.
    pub fn runs(&self) -> impl Iterator<Item = &Run> + Clone {
        (0..self.steps.len()).filter_map(|step| self.run(step))
    }

    /// The step at `index`, and all that it leads to: its operands, what it wraps, and what its script does.
    pub fn under(&self, index: usize) -> Vec<usize> {
        // A step comes after the one that leads to it.
        let mut found = vec![index];
        for (later, step) in self.steps.iter().enumerate().skip(index + 1) {
            let mut leaders = step.parent.into_iter().chain(step.nested.map(Nested::runner));
            found.extend(leaders.any(|leader| found.binary_search(&leader).is_ok()).then_some(later));
        }
        found
    }

    /// The files among the operands of the program at `index`.
    pub fn operands(&self, index: usize) -> impl Iterator<Item = &FileUse> + Clone {
        self.children[index].iter().filter_map(|child| match &self.steps[*child].action {
            Action::File(file) => Some(file),
            _ => None,
        })
    }
}

impl FileUse {
    /// A sure use of one file, of which git has not been asked anything.
    pub(crate) fn new(access: Access, path: Option<FilePath>) -> Self {
        Self {
            access,
            treatment: None,
            path,
            below: Below::Nothing,
            guessed: false,
            unignored: None,
            is_in_checkout: None,
            is_in_worktree: false,
            uncommitted: None,
            loss: None,
            is_remote: false,
        }
    }

    /// The path, and the files below it.
    pub(crate) fn reached(&self) -> impl Iterator<Item = &FilePath> {
        self.path.iter().chain(if let Below::Files(files) = &self.below { &files[..] } else { &[] })
    }

    /// Whether [`Self::reached`] is all that the use reaches.
    pub(crate) fn is_seen(&self) -> bool {
        self.path.is_some() && self.below != Below::Unknown
    }
}

impl Nested {
    pub fn runner(self) -> usize {
        let (Self::Script(runner) | Self::Elsewhere(runner)) = self;
        runner
    }
}

impl Action {
    /// Whether the text shows nothing of the action, or not which file or host it is about.
    pub fn is_unknown(&self) -> bool {
        matches!(
            self,
            Self::Unknown(_)
                | Self::File(FileUse { path: None, .. })
                | Self::Host(HostUse { name: None, .. })
        )
    }

    pub fn needs_allow(&self) -> bool {
        !matches!(self, Self::File(FileUse { guessed: true, .. }) | Self::Print(_) | Self::Sql(_))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(run) => write!(f, "run {run}"),
            Self::File(FileUse { access, path, below, guessed, .. }) => {
                let path = path.as_ref().map_or("a path known only at run time", |path| &path.real);
                write!(f, "{}{access} {path}", if *guessed { "perhaps " } else { "" })?;
                match below {
                    Below::Nothing => Ok(()),
                    Below::Files(files) => write!(f, " ({} below)", files.len()),
                    Below::Unknown => write!(f, " (and what is below, unseen)"),
                }
            }
            Self::Sql(kind) => write!(f, "SQL {}", kind.map_or("known only at run time", Statement::as_str)),
            Self::Host(HostUse { name: None, .. }) => write!(f, "reach a host known only at run time"),
            Self::Host(HostUse { name: Some(name), port, .. }) => match port {
                None | Some(80 | 443) => write!(f, "reach {name}"),
                Some(port) => write!(f, "reach {name}:{port}"),
            },
            Self::Env(Setting { name, .. }) => write!(f, "set {name}"),
            Self::Print(name) => write!(f, "print ${name}"),
            Self::Unknown(why) => write!(f, "unknown: {why}"),
        }
    }
}

//! A stub stands in for a program that needs credentials or a daemon. The keeper asks a judge about each use, and runs
//! the program outside the session, within walls of its own.
//!
//! ```text
//! stub ── arguments, streams ──▶ keeper ── Question ──▶ judge
//!   ▲                              │    ◀── Answer ────
//!   └── a hook to run, confined ── the program
//! ```

mod inside;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::inside::{back, stub};

/// Names the folder of a call's stubs, for the line that puts it on `PATH`.
pub(crate) const FOLDER_VARIABLE: &str = "ASKGATE_STUBS";
/// The keeper's socket in that folder, and the stub's in a program's own.
pub(crate) const SOCKET: &str = ".socket";

/// The stubs of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stubs {
    /// One that is not on `PATH` gets no stub, unless its name starts with `askgate-`.
    pub programs: Vec<String>,
    /// The command that reads a [`Question`] and prints an [`Answer`]. It gets the variables of the client's shell.
    pub judge: Vec<String>,
    /// What the judge needs to know of the call.
    pub brief: String,
}

/// One use of a stub. Its program, arguments, folder and variables are what confined code has chosen.
#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub brief: String,
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// The variables that the line has set or, with `None`, unset.
    pub changed: Vec<(String, Option<String>)>,
    /// What the call has in place of secrets, and the files that hold such text.
    pub placeholders: Vec<String>,
    pub copies: Vec<PathBuf>,
    pub stubs: PathBuf,
    /// An empty folder that only the judge and the program can use.
    pub scratch: PathBuf,
    /// The words, quoted for a shell, with which the program has a command run confined.
    pub back: String,
    /// Real paths, each with whether confined code can write there. The deepest one counts.
    pub(crate) places: Vec<(PathBuf, bool)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    /// The stub runs this program itself, confined. `why` is for the model, should the call fail.
    Inside {
        program: String,
        variables: Vec<(String, String)>,
        why: Option<String>,
    },
    Refused(String),
    Outside(Order),
}

/// How to run a program outside. It has the machine's network and sockets, and sees the files as the call does. Where
/// confined code can write, it follows no symlink and runs no file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Order {
    pub command: Vec<String>,
    /// All that it gets.
    pub variables: Vec<(String, String)>,
    /// What is opened to it.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Files of which it changes a copy in its scratch folder, each with the place of that copy. A program replaces a
    /// file through a lock file beside it, and confined code could write that one.
    pub lent: Vec<(PathBuf, PathBuf)>,
}

impl Question {
    /// Whether confined code could change the file, or a link on the way to it.
    pub fn exposes(&self, path: &Path) -> bool {
        let route = crate::paths::Route::of(path);
        route.links.iter().chain([&route.real]).any(|path| {
            let around = self.places.iter().filter(|(place, _)| path.starts_with(place));
            around.max_by_key(|(place, _)| place.components().count()).is_some_and(|(_, is_open)| *is_open)
        })
    }
}

/// The keeper's first reply to a stub.
#[derive(Serialize, Deserialize)]
pub(crate) enum Turn {
    Inside {
        program: String,
        variables: Vec<(String, String)>,
    },
    Refused(String),
    /// It comes with the socket on which the program asks for commands to be run confined.
    Started,
}

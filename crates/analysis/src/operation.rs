//! What a tool does, in terms that fit any host.

use std::path::Path;

use askgate_common::glob;

use crate::fs::IgnoreFiles;
use crate::recorder::{LONGEST_PATH, Recorder, Usage};
use crate::walk::{Filter, Links, Ripgrep};
use crate::{Access, Actions, Environment, Word, shell};

/// One thing that a tool does. A path or URL that is `None` is missing from the call, and so could be any.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation<'c> {
    Shell(&'c str),
    File(Access, Option<&'c str>),
    /// Uses a file on the way to something else, such as an upload. So the file's allow is not the call's.
    Indirect(Access, Option<&'c str>),
    /// Lists the names that match a pattern.
    Glob {
        folder: &'c str,
        pattern: &'c str,
    },
    /// Reads the files below a path as `rg --hidden` would, less the folders of version control.
    Search {
        path: &'c str,
        globs: Vec<&'c str>,
        file_type: Option<&'c str>,
        ignored: IgnoreFiles,
    },
    Fetch(Option<&'c str>),
    /// Something that askgate cannot read, and why not.
    Unknown(&'static str),
}

/// What the operations would do. `wrappers` are more commands that run the rest of their words as a program.
pub fn analyze(operations: &[Operation], env: &Environment, wrappers: &[String]) -> Actions {
    let (mut recorder, cwd) = (Recorder::new(env), Some(env.cwd()));
    for operation in operations {
        match *operation {
            Operation::Shell(line) => recorder = shell::analyze(line, recorder, wrappers),
            Operation::File(access, path) => {
                let path = path.map_or(Word::ANY, |path| tool_path(&mut recorder, path));
                let of_entry = access == Access::Delete;
                recorder.file(Usage { of_entry, ..access.into() }, &path, cwd, None);
            }
            Operation::Indirect(access, path) => {
                let path = path.map_or(Word::ANY, |path| tool_path(&mut recorder, path));
                let recursion = (access == Access::Read).then_some(&Filter::All(Links::Opened));
                recorder.file(Usage { guessed: true, recursion, ..access.into() }, &path, cwd, None);
            }
            Operation::Glob { folder, pattern } => {
                let folder = tool_path(&mut recorder, folder);
                let start = folder.text().zip(fixed_start(pattern)).map(|(folder, start)| {
                    let is_in_home = start == "~" || start.starts_with("~/");
                    if is_in_home { env.absolute(start) } else { Path::new(folder).join(start) }
                });
                recorder.file(Access::List, &start.as_deref().map_or(Word::ANY, Word::from), cwd, None);
            }
            Operation::Search { path, ref globs, file_type, ignored } => {
                let filter = Filter::Ripgrep(Ripgrep {
                    hidden: true,
                    ignored,
                    globs: ["!.git"].iter().chain(globs).map(|glob| (*glob).to_owned()).collect(),
                    types: file_type.map(str::to_owned).into_iter().collect(),
                    links: Links::Itself,
                });
                let path = tool_path(&mut recorder, path);
                recorder.file(Usage { recursion: Some(&filter), ..Access::Read.into() }, &path, cwd, None);
            }
            Operation::Fetch(url) => {
                let method = url.filter(|url| url.starts_with("http")).map(|_| "GET".to_owned());
                recorder.url(&url.map_or(Word::ANY, Word::from), method, cwd, None);
            }
            Operation::Unknown(why) => recorder.unknown(why),
        }
    }
    let mut actions =
        Actions::new(recorder.steps, recorder.horizons, &recorder.budget, recorder.changes.has_moved_head);
    (actions.starts, actions.has_background_job) = (recorder.starts, recorder.changes.has_background_job);
    actions
}

fn tool_path(recorder: &mut Recorder, path: &str) -> Word {
    if path != path.trim() || path.len() > LONGEST_PATH {
        recorder.unknown("the path is too long, or has a blank at one end that the host may trim");
    }
    recorder.env.absolute(path).as_path().into()
}

/// The folder that a glob starts in, unless it can climb out of it further on.
fn fixed_start(pattern: &str) -> Option<&str> {
    let Some(wild) = pattern.find(glob::is_special) else { return Some(pattern) };
    let (start, rest) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
    let may_restart = start.is_empty() && ["{/", ",/", "{~", ",~"].iter().any(|mark| rest.contains(mark));
    (!rest.contains("..") && !may_restart).then_some(start)
}

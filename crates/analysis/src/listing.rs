//! The names that a program such as `find` prints, and the files that another program opens by them.

use std::path::PathBuf;

use crate::recorder::{Recorder, Usage};
use crate::walk::{self, Filter};
use crate::{Access, Below, FilePath, globbing};

/// The names are looked up only if they are opened.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub(crate) cwd: PathBuf,
    pub(crate) roots: Vec<String>,
    pub(crate) filter: Filter,
    pub(crate) passed: Passed,
}

/// How the names get from one program to the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Passed {
    /// `find -exec`, `xargs -0`.
    Whole,
    /// A line each, and the reader may take quotes and backslashes for syntax.
    AsLines,
    /// Also split at blanks, and expanded as globs.
    AsWords,
}

pub(crate) fn record(recorder: &mut Recorder, usage: Usage, listing: &Listing, parent: Option<usize>) {
    let filter = if usage.of_entry { listing.filter.clone() } else { listing.filter.opening_links() };
    for text in &listing.roots {
        let root = recorder.env.resolve(&listing.cwd.join(text));
        let mut below = match usage.access {
            Access::List => Below::Nothing,
            _ => walk::below(recorder, &root, text, Some(&listing.cwd), &filter, usage.recursion.is_some()),
        };
        let files = if let Below::Files(files) = &below { &files[..] } else { &[] };
        let mut others = Vec::new();
        for rest in files.iter().filter_map(|file| file.written().strip_prefix(root.written())).chain([""]) {
            match misread(recorder, listing, text, rest) {
                Ok(found) => others.extend(found),
                Err(why) => recorder.unknown(why),
            }
        }
        if usage.recursion.is_some()
            && others.iter().any(|file| recorder.env.fs.is_folder(file.real.as_ref()) == Some(true))
        {
            recorder.unknown("a part of a listed file's name is the name of a folder");
        }
        if !others.is_empty() && below != Below::Unknown {
            below = Below::Files(files.iter().cloned().chain(others).collect());
        }
        // The folder is not itself among the names, so one nameless entry stands for them.
        let is_folder = recorder.env.fs.is_folder(root.real.as_ref()) != Some(false);
        recorder.record(usage, Some(if is_folder { root.join("*") } else { root }), below, parent);
    }
}

/// The other files that a name turns into on its way. It is printed as `root` and then `rest`.
fn misread(
    recorder: &mut Recorder,
    listing: &Listing,
    root: &str,
    rest: &str,
) -> Result<Vec<FilePath>, &'static str> {
    let name = format!("{root}{rest}");
    if rest.starts_with("/-")
        || listing.passed == Passed::AsWords
            && name.contains([' ', '\t'])
            && name.replace('\t', " ").contains(" -")
    {
        return Err("a listed file has a name that would be taken for an option");
    }
    // Some programs leave out a root of `.`.
    let is_padded = name.trim() != name || rest.starts_with("/ ") || rest.starts_with("/\t");
    if listing.passed >= Passed::AsLines && (name.contains(['\n', '\\', '\'', '"']) || is_padded) {
        return Err("a listed file has a name that would be read as other names");
    }
    let mut names = Vec::new();
    if listing.passed == Passed::AsWords && name.contains([' ', '\t', '*', '?', '[']) {
        for word in name.split_ascii_whitespace() {
            let pattern = word.replace('{', "\\{").replace('}', "\\}");
            let matches = globbing::matches(recorder, &pattern, Some(&listing.cwd));
            names.extend(matches.ok_or("a listed file has a name that would be read as a pattern")?);
            names.push(word.to_owned());
        }
    }
    Ok(names.iter().map(|name| recorder.env.resolve(&listing.cwd.join(name))).collect())
}

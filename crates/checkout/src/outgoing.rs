//! What a push would send: the commits that a remote lacked when it was last fetched from or pushed to.

use std::collections::BTreeSet;

use crate::{Checkout, is_ci_path};

/// A push with more commits is not looked through.
const MOST_COMMITS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outgoing {
    /// The object that each source names. A source that does not exist has none.
    pub tips: Vec<String>,
    /// The newest first.
    pub commits: Vec<Commit>,
    /// Each file that one of the commits adds, changes or deletes, from the top of the checkout.
    pub files: BTreeSet<String>,
    /// There are more commits than these, and they may change other files.
    pub has_more: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

impl Outgoing {
    pub fn changes_ci(&self) -> bool {
        self.files.iter().any(|file| is_ci_path(file))
    }

    pub fn ci_files_first(&self) -> impl Iterator<Item = &String> {
        let (ci, others): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| is_ci_path(file));
        ci.into_iter().chain(others)
    }
}

impl Checkout {
    /// What `remote` lacks of `sources`. Each is a revision, or a folder of refs such as `refs/tags/`. `None` if git
    /// cannot tell.
    pub fn outgoing(&self, remote: &str, sources: &[String]) -> Option<Outgoing> {
        let tips = self.tips(sources)?;
        if tips.is_empty() {
            return Some(Outgoing::default());
        }
        let (most, known) = (format!("--max-count={}", MOST_COMMITS + 1), format!("--remotes={remote}/*"));
        let listing = ["rev-list", "--pretty=oneline", "--encoding=UTF-8", &most, "--stdin", "--not", &known];
        let listed = self.git(&listing, &lines(&tips))?;
        let commit = |line: &str| {
            let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
            Commit { id: id.to_owned(), subject: subject.to_owned() }
        };
        let mut commits: Vec<Commit> = listed.lines().map(commit).collect();
        let has_more = commits.len() > MOST_COMMITS;
        commits.truncate(MOST_COMMITS);

        // With `-c`, a merge counts for the files in which it differs from all of its parents.
        let comparing = "diff-tree --stdin --root -r -c -z --name-only --no-commit-id --no-renames --ignore-submodules=none";
        let ids = lines(commits.iter().map(|commit| &commit.id));
        let changed = self.git(&comparing.split(' ').collect::<Vec<_>>(), &ids)?;
        let files = changed.split_terminator('\0').map(str::to_owned).collect();
        Some(Outgoing { tips, commits, files, has_more })
    }

    fn tips(&self, sources: &[String]) -> Option<Vec<String>> {
        let (folders, revisions): (Vec<&str>, Vec<&str>) =
            sources.iter().map(String::as_str).partition(|source| source.ends_with('/'));
        if revisions.iter().any(|revision| revision.contains(char::is_control)) {
            return None;
        }
        // A push prefers a branch to any other ref of the same name. Other commands do not.
        let readings = revisions.iter().flat_map(|name| match *name {
            "HEAD" | "@" => [name.to_string(), name.to_string()],
            _ => [format!("refs/heads/{name}"), name.to_string()],
        });
        let answers = self.git(&["cat-file", "--batch-check=%(objectname)"], &lines(readings))?;
        // The answer for a name that is not found has a space in it, as in `NAME missing`.
        let answers: Vec<&str> = answers.lines().collect();
        let found = answers.chunks(2).filter_map(|pair| pair.iter().find(|answer| !answer.contains(' ')));
        let mut tips: Vec<String> = found.map(|id| (*id).to_owned()).collect();
        if !folders.is_empty() {
            let listing = [&["for-each-ref", "--format=%(objectname)", "--"], &folders[..]].concat();
            tips.extend(self.git(&listing, "")?.lines().map(str::to_owned));
        }
        Some(tips)
    }
}

fn lines(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("{}\n", item.as_ref())).collect()
}

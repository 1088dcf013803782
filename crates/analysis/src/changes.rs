//! What a line has done to the disk so far, which its later commands will find there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::budget::{Budget, limit, price};

#[derive(Default)]
pub(crate) struct Changes {
    /// How often each real path was written.
    written: BTreeMap<String, u32>,
    /// One of them may be an ignore file.
    pub has_ignore_file: bool,
    /// git may have checked out another branch, or other files.
    pub has_moved_head: bool,
    /// Another branch may be checked out.
    pub has_switched_branch: bool,
    pub has_changed_git_config: bool,
    pub has_background_job: bool,
    /// For each real path that something was moved to, where it came from, and the number of that move.
    moved_from: BTreeMap<String, Vec<(String, usize)>>,
    moves: usize,
    /// The text does not show what some move took, or where to.
    pub has_unknown_move: bool,
    pub made_folders: Vec<String>,
    pub made_worktrees: Vec<String>,
    /// Symlinks that the line has made or moved, and folders with such links: the disk cannot say where they lead.
    pub made_links: Vec<String>,
}

impl Changes {
    pub fn write(&mut self, real: &str) {
        self.has_ignore_file |= real.ends_with("ignore") || real.ends_with("/info/exclude");
        self.has_changed_git_config |= real.contains("/.git/") || real.ends_with("/.gitconfig");
        *self.written.entry(real.to_owned()).or_default() += 1;
    }

    pub fn note_move(&mut self, from: String, to: String) {
        self.moved_from.entry(to).or_default().push((from, self.moves));
        self.moves += 1;
    }

    pub fn has_moves(&self) -> bool {
        self.moves > 0 || self.has_unknown_move
    }

    /// The paths at which the file at `real` may have been before the line's moves, or `None` past the budget.
    pub fn origins(&self, real: &str, budget: &Budget) -> Option<BTreeSet<String>> {
        // Each path, with the number of moves that had been made while the file was there.
        let mut found = BTreeMap::from([(real.to_owned(), self.moves)]);
        let mut ahead = vec![(real.to_owned(), self.moves)];
        while let Some((path, moves)) = ahead.pop() {
            for to in Path::new(&path).ancestors().filter_map(Path::to_str) {
                for (from, number) in
                    self.moved_from.get(to).into_iter().flatten().filter(|one| one.1 < moves)
                {
                    let origin = format!("{from}{}", &path[to.len()..]);
                    budget
                        .work(1, price::NAME, limit::WORK)
                        .and(budget.spend(2 * origin.len(), limit::WORK))
                        .ok()?;
                    if found.get(&origin).is_none_or(|known| known < number) {
                        found.insert(origin.clone(), *number);
                        ahead.push((origin, *number));
                    }
                }
            }
        }
        Some(found.into_keys().filter(|origin| origin != real).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// The written paths below a folder, relative to it.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let inside = format!("{}/", folder.trim_end_matches('/'));
        self.written.range(inside.clone()..).map_while(move |(path, _)| path.strip_prefix(&inside))
    }

    /// Whether the path was written, or something below it.
    pub fn touches(&self, real: &str) -> bool {
        self.written.contains_key(real) || self.below(real).next().is_some()
    }

    /// How often the path or a folder above it was written.
    pub fn overwrites(&self, real: &str) -> u32 {
        Path::new(real).ancestors().filter_map(|path| self.written.get(path.to_str()?)).sum()
    }
}

//! `find`: what it lists, and what it runs on which files.

use std::iter::Peekable;
use std::rc::Rc;
use std::slice::Iter;

use askgate_common::glob;

use super::row::Role;
use super::{Invocation, search, wrappers};
use crate::Word;
use crate::budget::limit;
use crate::find::{Search, Test};
use crate::listing::Passed;
use crate::walk::{Filter, Links};

const DEEPEST: usize = 32;
/// Tests and options with one value, whose outcome is not followed.
const WITH_VALUE: &str = "-amin -anewer -atime -Bmin -Btime -cmin -cnewer -context -ctime -flags -fstype -gid -group -ilname -inum \
    -iregex -links -lname -mindepth -mmin -mtime -perm -regex -regextype -samefile -size -uid -used -user -xtype";
const WITHOUT_VALUE: &str = "-daystart -empty -executable -false -ignore_readdir_race -mount -nogroup -noleaf -nouser -nowarn -quit \
    -readable -true -warn -writable -xdev -help --help -version --version";

enum FindAction {
    Print,
    /// Prints more than the name.
    Describe,
    Run {
        command: Vec<Word>,
        in_its_folder: bool,
    },
}

struct Reader<'r, 'i, 's> {
    it: &'r mut Invocation<'i, 's>,
    words: Peekable<Iter<'i, Word>>,
    actions: Vec<FindAction>,
    max_depth: usize,
    prunes: bool,
    links: Links,
}

impl Reader<'_, '_, '_> {
    fn next_is(&mut self, names: &[&str]) -> bool {
        self.words.next_if(|word| names.iter().any(|name| word.is(name))).is_some()
    }

    fn alternatives(&mut self, depth: usize) -> Option<Test> {
        let mut alternatives = Vec::new();
        loop {
            let mut all = Vec::new();
            while self.words.peek().is_some_and(|word| !["-o", "-or", ")"].iter().any(|end| word.is(end))) {
                if !self.next_is(&["-a", "-and"]) {
                    all.push(self.test(depth)?);
                }
            }
            alternatives.push(Test::All(all));
            if !self.next_is(&["-o", "-or"]) {
                return Some(Test::Any(alternatives));
            }
        }
    }

    fn test(&mut self, depth: usize) -> Option<Test> {
        if depth >= DEEPEST {
            self.it.shell.recorder.unknown(limit::NESTING);
            return None;
        }
        let name = self.words.next()?.text()?;
        let is_among = |names: &str| names.split_ascii_whitespace().any(|known| known == name);
        Some(match name {
            "!" | "-not" => Test::Not(Box::new(self.test(depth + 1)?)),
            "(" => self.alternatives(depth + 1).filter(|_| self.next_is(&[")"]))?,
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                match self.value()?.text().filter(|pattern| glob::is_portable(pattern)) {
                    Some(pattern) => Test::Name {
                        pattern: pattern.to_owned(),
                        of_path: !matches!(name, "-name" | "-iname"),
                        folds_case: name.starts_with("-i"),
                    },
                    None => Test::Unfollowed,
                }
            }
            "-type" => {
                self.value()?.text().and_then(|kind| kind.parse().ok()).map_or(Test::Unfollowed, Test::Kind)
            }
            "-prune" => Test::Prune,
            "-maxdepth" | "-depth" | "-d" | "-follow" => {
                match name {
                    "-maxdepth" => {
                        self.max_depth =
                            self.value()?.text().and_then(|depth| depth.parse().ok()).unwrap_or(usize::MAX)
                    }
                    "-follow" => self.links = Links::Followed,
                    _ => self.prunes = false,
                }
                Test::All(Vec::new())
            }
            "-print" | "-print0" => self.action(FindAction::Print),
            "-ls" => self.action(FindAction::Describe),
            "-printf" => self.value().map(|_| self.action(FindAction::Describe))?,
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                let file = self.value()?;
                self.it.apply(Role::Write, &file, None);
                if name == "-fprintf" {
                    self.value()?;
                }
                self.action(FindAction::Describe)
            }
            "-delete" => {
                self.prunes = false;
                self.action(FindAction::Run { command: vec!["rm".into(), "{}".into()], in_its_folder: false })
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let command = self.command()?;
                self.action(FindAction::Run { command, in_its_folder: name.ends_with("dir") })
            }
            _ if is_among(WITH_VALUE) || name.starts_with("-newer") => {
                self.value().map(|_| Test::Unfollowed)?
            }
            _ if is_among(WITHOUT_VALUE) => Test::Unfollowed,
            _ => return None,
        })
    }

    fn value(&mut self) -> Option<Word> {
        self.words.next().filter(|word| !word.splits()).cloned()
    }

    fn command(&mut self) -> Option<Vec<Word>> {
        let mut command: Vec<Word> = Vec::new();
        loop {
            let word = self.words.next()?;
            if word.is(";") || word.is("+") && command.last().is_some_and(|last| last.is("{}")) {
                return Some(command);
            }
            if word.may_hide_option() {
                // It could be the `;` that ends the command.
                self.it.unknown("has a word that is only known at run time");
            }
            command.push(word.clone());
        }
    }

    fn action(&mut self, action: FindAction) -> Test {
        self.actions.push(action);
        Test::FindAction(self.actions.len() - 1)
    }
}

pub(super) fn find(it: &mut Invocation) -> Word {
    let words = it.words[1..].iter().peekable();
    let mut reader =
        Reader { it, words, actions: Vec::new(), max_depth: usize::MAX, prunes: true, links: Links::Itself };
    while let Some(option) =
        reader.words.next_if(|word| ["-H", "-L", "-P", "-E", "-x", "-s"].iter().any(|name| word.is(name)))
    {
        if option.is("-L") {
            reader.links = Links::Followed;
        }
    }
    let is_root = |word: &&Word| {
        !word.may_hide_option() && !word.start().starts_with('-') && !word.is("(") && !word.is("!")
    };
    let roots: Vec<Word> = std::iter::from_fn(|| reader.words.next_if(is_root).cloned()).collect();
    let mut test = reader.alternatives(0).filter(|_| reader.words.peek().is_none());
    if reader.actions.is_empty() {
        test = test.map(|test| Test::All(vec![test, reader.action(FindAction::Print)]));
    }

    let Reader { actions, max_depth, prunes, links, .. } = reader;
    roots.iter().for_each(|root| it.apply(Role::List, root, None));
    let search = test.map(|test| Rc::new(Search { test, max_depth, prunes }));
    if search.is_none() {
        it.unclear_argument("has an expression that askgate cannot follow");
    }
    let found = |it: &Invocation, action| {
        search
            .clone()
            .map_or(Word::ANY, |search| search::listing(it, &roots, Filter::Find { search, action, links }))
    };
    for (index, action) in actions.iter().enumerate() {
        if let FindAction::Run { command, in_its_folder } = action {
            let command = wrappers::substituted(command, "{}", &found(it, index).passed(Passed::Whole));
            let cwd = it.state.cwd.clone();
            it.state.cwd.take_if(|_| *in_its_folder);
            it.run_command(&command, None);
            it.state.cwd = cwd;
        }
    }
    if matches!(actions.as_slice(), [FindAction::Print]) { found(it, 0) } else { Word::ANY }
}

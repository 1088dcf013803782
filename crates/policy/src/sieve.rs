//! A quick test that rules out most of a large folder's files before any pattern is tried on them.

use std::collections::BTreeSet;

use askgate_analysis::FilePath;
use askgate_common::glob;
use askgate_common::text::composed;

use crate::below;

/// Lets a file through if a name on its way from the root has the plain text of some glob's last name in it.
pub(crate) struct Sieve<'s> {
    root: &'s FilePath,
    /// Each text, after its [`characters`].
    texts: Vec<(u64, String)>,
    /// Neighbours come one after another, so a folder's answer is kept.
    last_folder: (&'s str, bool),
}

impl<'s> Sieve<'s> {
    pub fn new<'g>(root: &'s FilePath, globs: impl Iterator<Item = &'g str>) -> Self {
        let mut texts = BTreeSet::new();
        for glob in globs {
            // The empty text is in every name.
            for choice in glob::choices(&folded(glob)).unwrap_or_else(|| vec![String::new()]) {
                texts.extend(glob::plain_texts(last_name(&choice)));
            }
        }
        let texts = texts.into_iter().map(|text| (characters(&text), text));
        Self { root, texts: texts.collect(), last_folder: ("", false) }
    }

    pub fn passes(&mut self, file: &'s FilePath) -> bool {
        file.spellings().any(|spelling| {
            let relative =
                self.root.spellings().find_map(|root| below(root.trim_end_matches("/*"), spelling));
            let relative = relative.unwrap_or(spelling);
            let (folder, name) = relative.rsplit_once('/').unwrap_or(("", relative));
            if folder != self.last_folder.0 {
                self.last_folder = (folder, self.has_text(folder));
            }
            self.last_folder.1 || self.has_text(name)
        })
    }

    fn has_text(&self, names: &str) -> bool {
        let names = folded(names);
        let present = characters(&names);
        self.texts.iter().any(|(needed, text)| needed & !present == 0 && names.contains(text.as_str()))
    }
}

/// Empty if the last slash may be inside a class.
fn last_name(glob: &str) -> &str {
    let (start, name) = glob.rsplit_once('/').unwrap_or(("", glob));
    if start.rfind('[') > start.rfind(']') { "" } else { name }
}

fn folded(text: &str) -> String {
    composed(text).to_lowercase()
}

/// A bit for each kind of byte in the text. A text that lacks one of another's bits cannot contain it.
fn characters(text: &str) -> u64 {
    text.bytes().fold(0, |set, byte| set | 1 << (byte % 64))
}

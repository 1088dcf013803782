//! `sort f > f`: a file that is emptied before the same pipeline has read it.

use std::path::PathBuf;

use super::{Shell, ShellState};
use crate::fs::FileKind;
use crate::recorder::absolute;
use crate::{Word, programs};

#[derive(Default)]
pub(super) struct Streams {
    /// The paths that the pipeline being walked has named so far, and so may read.
    pub named: Vec<PathBuf>,
    /// The files that the command being walked, or one around it, has opened with `>`.
    pub emptied: Vec<PathBuf>,
}

pub(super) fn path_of(word: &Word, state: &ShellState) -> Option<PathBuf> {
    absolute(word.text()?, state.cwd())
}

impl Shell<'_> {
    pub(super) fn note_operands(&mut self, words: &[Word], state: &ShellState) {
        let Some((program, operands)) = words.split_first() else { return };
        let paths = operands.iter().filter_map(|word| path_of(word, state));
        match program.start() {
            "echo" | "printf" => {}
            "tee" if operands.iter().any(|word| word.is("-a") || word.is("--append")) => {}
            "tee" => self.streams.emptied.extend(paths),
            _ => self.streams.named.extend(paths),
        }
    }

    /// Emptying such a file counts as `truncate`, since its content is lost and not rewritten.
    pub(super) fn check_truncation(&mut self, state: &ShellState) {
        let (env, Streams { named, emptied }) = (self.recorder.env, &self.streams);
        let is_lost = |file: &&PathBuf| {
            named.iter().any(|other| {
                other.file_name() == file.file_name() && env.resolve(other).real == env.resolve(file).real
            }) && env.fs.target_kind(file) == Some(FileKind::File)
        };
        for file in emptied.iter().filter(is_lost).cloned().collect::<Vec<_>>() {
            programs::analyze(self, &["truncate".into(), file.as_path().into()], state, None, None);
        }
    }
}

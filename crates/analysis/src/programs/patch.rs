//! `apply_patch` as a program, which is how some models send a patch.

use askgate_common::patch::{Change, Patch};

use super::Invocation;
use super::row::Role;
use crate::Word;
use crate::path::tidy;

pub(super) fn apply(it: &mut Invocation) -> Word {
    let text = match &it.words[1..] {
        [] => it.stdin,
        [text] => Some(text),
        _ => None,
    };
    let Some(patch) = text.and_then(Word::text).and_then(Patch::parse) else {
        it.unknown("is given a patch that askgate cannot read");
        return Word::ANY;
    };
    for file in &patch.files {
        let source = match file.change {
            _ if file.moved_to.is_some() => Role::Move,
            Change::Delete => Role::Remove,
            Change::Add | Change::Update => Role::Write,
        };
        for (role, path) in [(source, file.path)].into_iter().chain(file.moved_to.map(|to| (Role::Write, to)))
        {
            // It takes `..` by the text, before it follows any link.
            let path = it.path(&path.into()).map_or(Word::ANY, |path| Word::Text(tidy(&path)));
            it.apply(role, &path, None);
        }
    }
    Word::ANY
}

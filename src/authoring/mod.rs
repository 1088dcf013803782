//! The tools that treat a policy like code. None of this runs in the hook.

mod cases;
mod diff;
mod draft;
mod export;
mod facet;
mod import;
mod layout;
mod lint;
mod native;
mod records;
mod replay;
mod suggest;

pub(crate) use cases::run_tests;
pub(crate) use diff::{Change, Direction, diff};
pub(crate) use draft::{Draft, add_rules};
pub(crate) use export::{Destination, export, read_denies};
pub(crate) use import::import;
pub(crate) use layout::{inline, laid_out};
pub(crate) use lint::lint;
pub(crate) use native::Note;
pub(crate) use records::Kind;
pub(crate) use replay::{Replayed, replay};
pub(crate) use suggest::{lasting_rules, suggest};

/// `1 rule`, `2 rules`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 6;
    match items.split_at_checked(SHOWN) {
        Some((first, rest)) if rest.len() > 1 => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

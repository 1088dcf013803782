//! The tools that treat a policy like code. None of this runs in the hook.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod cases;
mod clause;
mod costs;
mod denials;
mod diff;
mod draft;
mod export;
mod import;
mod layout;
mod lint;
mod misspelt;
mod native;
mod propose;
mod records;
mod replay;
mod suggest;
mod upgrade;
mod widen;

pub use cases::{TestResult, run_tests};
pub use costs::{Cost, costs};
pub use diff::{Change, Direction, diff, flattened};
pub use draft::{Draft, add_rules, edit, save_edited};
pub use export::{Destination, export, read_denies};
pub use import::import;
pub use layout::{inline, laid_out};
pub use lint::lint;
pub use native::Note;
pub use propose::{Breadth, Obstacle, companion, keep_to_project, propose};
pub use records::Format;
pub use replay::{Replayed, replay};
pub use suggest::{Prompt, Suggestion, lasting, suggest};
pub use upgrade::upgrade;
pub use widen::{Widening, widenings};

/// The first few of `items`, and how many more there are.
fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 6;
    match items.split_at_checked(SHOWN) {
        Some((first, rest)) if rest.len() > 1 => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

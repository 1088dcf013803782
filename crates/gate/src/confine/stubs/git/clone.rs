//! A clone is made where confined code cannot plant a config in it, and is then copied to its place.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use askgate_sandbox::Order;

use super::Settings;
use crate::confine::stubs::order::Outside;

/// `named_at` is the index of the argument that names the folder `to`, if one does.
pub(super) fn order(mut outside: Outside, to: &Path, named_at: Option<usize>) -> Result<Order> {
    let is_free = fs::read_dir(to).map_or(!to.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists, and is not an empty folder", to.display());
    Settings::read(&outside, None)?.fix(&mut outside, false);

    let question = outside.question;
    let name = to.file_name().and_then(|name| name.to_str()).context("the clone's folder has no name")?;
    let others = question.arguments.iter().enumerate().filter(|(at, _)| Some(*at) != named_at);
    let script = format!(
        r#"(cd "$TMPDIR" && "$@" {name}) && tar -C "$TMPDIR"/{name} -cf - . | {back} sh -c 'mkdir -p "$0" && tar -C "$0" -xf -' "$0""#,
        name = shlex::try_quote(&format!("./{name}"))?,
        back = question.back,
    );
    let start =
        ["/bin/sh".into(), "-c".into(), script, to.to_string_lossy().into_owned(), outside.find("git")?];
    outside.with_command(start.into_iter().chain(others.map(|(_, word)| word.clone())).collect())
}

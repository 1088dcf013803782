//! What a rule's `launchers` stand for. `build.rs` uses this too.

/// Each command by itself, and after each launcher.
pub(crate) fn spelled_out(commands: &[impl AsRef<str>], launchers: &[impl AsRef<str>]) -> Vec<String> {
    let starts = [""].into_iter().chain(launchers.iter().map(AsRef::as_ref));
    starts
        .flat_map(|start| {
            let gap = if start.is_empty() || start.ends_with('/') { "" } else { " " };
            commands.iter().map(move |command| format!("{start}{gap}{}", command.as_ref()))
        })
        .collect()
}

//! The check on the undo store.

use askgate_gate::Files;
use askgate_hosts::setup::Check;
use bytesize::ByteSize;

const CHECK: &str = "undo";

/// `None` if a policy is broken, which has its own check.
pub(super) fn check(files: &Files) -> Option<Check> {
    let settings = files.undo_settings().ok()?;
    let used = match files.open_undo_if_made().and_then(|store| store.map_or(Ok(0), |store| store.size())) {
        Ok(used) => used,
        Err(why) => {
            return Some(Check::fail(CHECK, why, "until then nothing is saved, and every deletion asks"));
        }
    };
    let size = |bytes| ByteSize(bytes).display().si().to_string();
    let in_use =
        format!("{} of {} in use, in {}", size(used), size(settings.size), files.undo_folder().display());
    Some(if !settings.is_on {
        Check::ok(CHECK, format!("turned off; {in_use}"))
    } else if used > settings.size / 5 * 4 {
        Check::warn(
            CHECK,
            format!("{in_use}, so large files may go unsaved"),
            r#"raise "size" under "undo" in your policy"#,
        )
    } else {
        Check::ok(CHECK, in_use)
    })
}

//! Checks on the database: its file, its disk, its limits and its last call.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use askgate_gate::{Audit, Files, Host, Time, roughly};
use askgate_policy::{Limits, Policy};
use bytesize::ByteSize;

use super::Check;

const CHECK: &str = "database";
/// File systems whose files other machines may change, and on which SQLite's locks and shared memory can fail.
const REMOTE: [&str; 18] = [
    "9p",
    "afpfs",
    "afs",
    "ceph",
    "cifs",
    "davfs",
    "gcsfuse",
    "glusterfs",
    "gpfs",
    "lustre",
    "nfs",
    "nfs4",
    "rclone",
    "s3fs",
    "smb3",
    "smbfs",
    "sshfs",
    "webdav",
];

pub(super) fn checks(files: &Files, host: &Host, title: &str) -> Result<Vec<Check>> {
    let mut checks = Vec::from_iter(disk(&files.db));
    match Audit::open_or_empty(files).and_then(|audit| audit.check_integrity().map(|()| audit)) {
        Ok(audit) => {
            checks.push(mode(files));
            checks.extend(retention(&audit, files)?);
            checks.push(last_call(&audit, host, title)?);
        }
        Err(why) => checks.push(Check::fail(CHECK, why, "until that is done, every call is blocked")),
    }
    Ok(checks)
}

fn disk(db: &Path) -> Option<Check> {
    let kind = file_system(&db.ancestors().find_map(|path| path.canonicalize().ok())?)?;
    is_remote(&kind).then(|| {
        Check::warn(
            CHECK,
            format!(
                "{} is on a network file system ({kind}), where it can be damaged or miss an answer",
                db.display()
            ),
            "run `askgate install --db FILE` with a file on a local disk",
        )
    })
}

fn is_remote(kind: &str) -> bool {
    REMOTE.contains(&kind.trim_start_matches("fuse."))
}

#[cfg(target_os = "macos")]
fn file_system(path: &Path) -> Option<String> {
    Some(nix::sys::statfs::statfs(path).ok()?.filesystem_type_name().to_owned())
}

#[cfg(not(target_os = "macos"))]
fn file_system(path: &Path) -> Option<String> {
    mounted_at(path, &String::from_utf8_lossy(&fs::read("/proc/self/mounts").ok()?)).map(str::to_owned)
}

/// The type of the innermost mount that holds `path`. Of two at one place, the later hides the earlier.
#[cfg(not(target_os = "macos"))]
fn mounted_at<'m>(path: &Path, mounts: &'m str) -> Option<&'m str> {
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        Some((fields.next()?.replace("\\040", " "), fields.next()?))
    });
    mounts
        .filter(|(place, _)| path.starts_with(place))
        .max_by_key(|(place, _)| place.len())
        .map(|(_, kind)| kind)
}

fn mode(files: &Files) -> Check {
    let path = files.db.display();
    match fs::metadata(&files.db).map(|found| found.permissions().mode() & 0o777) {
        Ok(0o600) => Check::ok(CHECK, format!("{path}, intact, mode 600")),
        Ok(mode) => {
            Check::fail(CHECK, format!("{path} has mode {mode:o}"), format!("run `chmod 600 {path}*`"))
        }
        Err(_) => Check::ok(CHECK, format!("{path} is made at the first call")),
    }
}

/// `None` if the policy is broken, which has its own check.
fn retention(audit: &Audit, files: &Files) -> Result<Option<Check>> {
    const CHECK: &str = "retention";
    let Ok(policy) = files.user_policy().and_then(|source| Policy::parse(&source)) else { return Ok(None) };
    let written = policy.document.retention.as_ref();
    let (limits, used) = (audit.limits(written)?, audit.bytes_used()?);
    let size = |bytes| ByteSize(bytes).display().si().to_string();
    let age = limits.age.map_or("any age".into(), |age| format!("{} days", age.as_hours() / 24));
    let finding =
        format!("keeps {age} and {}; {} in use", limits.bytes.map_or("any size".into(), size), size(used));
    Ok(Some(if limits == Limits::NONE && written.is_none() {
        Check::warn(
            CHECK,
            format!("an earlier askgate made the database, so it {finding}"),
            r#"to bound it, add "retention": {"age": "90d", "size": "500MB"} to your policy; "unlimited" keeps all"#,
        )
    } else if limits.bytes.is_some_and(|bytes| used > bytes) {
        Check::warn(
            CHECK,
            finding,
            "if the next calls do not shrink it, open requests and the week's guard against repeats fill it; raise \"size\"",
        )
    } else {
        Check::ok(CHECK, finding)
    }))
}

fn last_call(audit: &Audit, host: &Host, title: &str) -> Result<Check> {
    Ok(match audit.last_call_of(host)? {
        Some(time) => {
            let ago = roughly(Time::now().since(time));
            Check::ok("last call", format!("{}, {ago} ago, from {title}", time.local()))
        }
        None => Check::warn(
            "last call",
            format!("{title} has never called the hook"),
            format!("start a new {title} session, and have it run a command"),
        ),
    })
}

#[cfg(all(test, not(target_os = "macos")))]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_mount_says_whether_a_file_is_remote() {
        let mounts = "/dev/sda / ext4 rw 0 0\nauto /home autofs rw 0 0\nfiler:/home /home nfs4 rw 0 0\n\
            tmpfs /home/me/local tmpfs rw 0 0\nme@box: /mnt/my\\040box fuse.sshfs rw 0 0\n";
        for (path, expected) in [
            ("/home/me/db", true),
            ("/home/me/local/db", false),
            ("/homely/db", false),
            ("/mnt/my box/db", true),
        ] {
            assert_eq!(mounted_at(Path::new(path), mounts).map(is_remote), Some(expected), "{path}");
        }
    }
}

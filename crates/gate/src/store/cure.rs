//! What to do about a database that cannot be used. Each cure covers the files that SQLite keeps beside it.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::anyhow;
use askgate_common::files::beside;
use rusqlite::ErrorCode;

pub(super) fn with_cure(path: &Path, error: &anyhow::Error) -> anyhow::Error {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    let cure = match (code, error.downcast_ref::<io::Error>().map(io::Error::kind)) {
        (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => {
            "close the program that holds it open for writing".into()
        }
        (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _) => move_aside(path),
        (Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure), _) | (_, Some(ErrorKind::StorageFull)) => {
            "make room on its disk".into()
        }
        (_, Some(ErrorKind::NotADirectory | ErrorKind::AlreadyExists)) => "check its path".into(),
        (Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen), _) | (_, Some(_)) => make_writable(path),
        _ => return anyhow!("cannot use the database {}: {error}", path.display()),
    };
    anyhow!("cannot use the database {}: {error}; {cure}", path.display())
}

pub(super) fn move_aside(path: &Path) -> String {
    let files = ["-wal", "-shm", ""].map(|suffix| beside(path, suffix));
    let files: Vec<String> = files.iter().filter(|file| file.exists()).map(|file| quoted(file)).collect();
    format!(
        "move it aside with its -wal and -shm files, and askgate will start a new one: `mv {} \"$(mktemp -d {})\"`",
        files.join(" "),
        quoted(&path.with_file_name("damaged.XXXXXX"))
    )
}

fn make_writable(path: &Path) -> String {
    let advice = "make it, its -wal and -shm files and its folder yours and writable";
    let Some(folder) = path.parent().filter(|_| !matches!(path.try_exists(), Ok(false))) else {
        return "make its folder writable".into();
    };
    format!("{advice}: `chmod u+rwx {} && chmod u+rw {}*`", quoted(folder), quoted(path))
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

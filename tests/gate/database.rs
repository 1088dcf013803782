//! The database as a file, and the promises that it keeps by itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use super::{pull_request, sandbox, search};

#[test]
fn only_its_owner_can_read_it() {
    let sandbox = sandbox();
    sandbox.hook(&["--ask", "dialog"], &pull_request(&sandbox, "1")).ok();
    for file in ["askgate.db", "askgate.db-wal"] {
        assert_eq!(
            fs::metadata(sandbox.db().with_file_name(file)).unwrap().permissions().mode() & 0o777,
            0o600,
            "{file}"
        );
    }
}

#[test]
fn a_settled_request_stays_settled_whoever_writes() {
    let sandbox = sandbox();
    sandbox.hook(&["--ask", "dialog"], &pull_request(&sandbox, "1")).ok();
    sandbox.run(&["deny", "1"]).ok();
    let db = Connection::open(sandbox.db()).unwrap();
    for change in [
        "UPDATE requests SET status = 'approved'",
        "UPDATE requests SET status = 'pending'",
        "UPDATE requests SET open = 1",
        "UPDATE requests SET input = '{}'",
        "UPDATE decisions SET decision = 'allow'",
    ] {
        assert!(db.execute(change, []).unwrap_err().to_string().contains("never changes"), "{change}");
    }
}

#[test]
fn a_locked_database_blocks_the_call() {
    let sandbox = sandbox();
    sandbox.hook(&[], &search(&sandbox, "1")).ok();
    let db = Connection::open(sandbox.db()).unwrap();
    db.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert_eq!(
        sandbox
            .hook(&[], &search(&sandbox, "2"))
            .fails(2, &["askgate.db", "locked", "close the program"])
            .stdout,
        ""
    );
}

#[test]
fn a_corrupt_newer_or_foreign_database_blocks_the_call_and_is_left_as_it_is() {
    for (sql, cure) in [
        (None, "move it aside"),
        (Some("PRAGMA user_version = 99"), "upgrade askgate"),
        (Some("CREATE TABLE t (a)"), "--db"),
    ] {
        let sandbox = sandbox();
        match sql {
            Some(sql) => Connection::open(sandbox.db()).unwrap().execute_batch(sql).unwrap(),
            None => drop(sandbox.write(sandbox.db(), [7; 5000])),
        }
        let before = fs::read(sandbox.db()).unwrap();
        sandbox.hook(&[], &search(&sandbox, "1")).fails(2, &["askgate.db", cure]);
        sandbox.run(&["audit"]).fails(1, &["askgate.db", cure]);
        assert_eq!(fs::read(sandbox.db()).unwrap(), before);
    }
}

#[test]
fn a_read_only_database_blocks_the_call() {
    let sandbox = sandbox();
    sandbox.hook(&[], &search(&sandbox, "1")).ok();
    Connection::open(sandbox.db()).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    // A file's mode means nothing to root, but SQLite will not write to a format that it does not know.
    let mut bytes = fs::read(sandbox.db()).unwrap();
    bytes[18] = 3;
    fs::write(sandbox.db(), bytes).unwrap();
    sandbox.hook(&[], &search(&sandbox, "2")).fails(2, &["askgate.db", "readonly", "writable"]);
}

#[test]
fn a_burst_of_calls_is_followed_by_a_short_log() {
    let sandbox = crate::support::Sandbox::new();
    for id in 0..20 {
        assert_eq!(sandbox.hook(&[], &sandbox.bash(&id.to_string(), "ls")).decision(), "allow");
    }
    let log = sandbox.home.join("askgate/askgate.db-wal");
    crate::support::eventually(|| (log.metadata().unwrap().len() <= 48 << 10).then_some(()));
    assert_eq!(sandbox.records(&["audit"]).len(), 20);
}

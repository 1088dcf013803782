//! The promises under races, kills and a hostile machine.
//!
//! `ASKGATE_LONG=1` is the long setting, and `ASKGATE_SEED=N` picks other moments.

mod hostile;
mod kills;
mod races;
mod released;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::Connection;
use serde_json::json;

use crate::support::Sandbox;

/// `ls` is allowed, and all else is asked about.
fn sandbox() -> Sandbox {
    Sandbox::with_rules(json!([{ "id": "ls", "effect": "allow", "command": "ls" }]))
}

fn rounds(short: u32, long: u32) -> u32 {
    if std::env::var_os("ASKGATE_LONG").is_some() { long } else { short }
}

struct Moments(TestRng);

impl Moments {
    fn new() -> Self {
        let seed = std::env::var("ASKGATE_SEED").map_or(1, |seed| seed.parse().unwrap());
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn within(&mut self, span: Duration) -> Duration {
        span * (self.0.next_u32() % 1000) / 1000
    }
}

/// Opens the database, once it has passed SQLite's own check.
fn intact(sandbox: &Sandbox) -> Connection {
    let db = Connection::open(sandbox.db()).unwrap();
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    db
}

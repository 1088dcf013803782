//! What each release's server wrote opens whole in this one.
//!
//! A folder holds a SQLite file and a dump of PostgreSQL, each with two of its tokens and what the API said of it. None
//! is ever edited.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::database::Database;
use super::rig::{Server, copy};

/// A database that the release filled, and what its API said.
fn restored(release: &str) -> (Database, Value) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/released").join(release);
    let database = Database::new();
    let (data, said) = if database.postgres.is_some() {
        ("postgres.sql", "postgres.json")
    } else {
        ("sqlite.db", "sqlite.json")
    };
    database.restore(&folder.join(data));
    (database, serde_json::from_str(&fs::read_to_string(folder.join(said)).unwrap()).unwrap())
}

fn keeps_its_people_tokens_keys_and_decisions(release: &str) {
    let (database, then) = restored(release);
    let server = Server::on(database, &[]);
    let [dana, laptop] = ["person", "machine"].map(|kind| server.api(then[kind].as_str().unwrap()));

    let me = laptop.get("/me").ok();
    for field in ["token_id", "owner", "key", "push_key"] {
        assert_eq!(me[field], then["me"][field], "{field}");
    }
    assert_eq!(dana.get("/people").ok()["people"][0]["groups"], then["people"]["people"][0]["groups"]);
    let requests = then["requests"].as_array().unwrap();
    assert_eq!(dana.list("").len(), requests.len());
    for request in requests {
        // Its input is dropped with time.
        for field in ["digest", "status", "actor", "machine", "created_at", "approved_by"] {
            assert_eq!(dana.read(request)[field], request[field], "{field} of {request}");
        }
    }
    let repository = requests[0]["repository"].as_str().unwrap();
    let in_repository = requests.iter().filter(|it| it["repository"] == repository).count();
    assert_eq!(dana.list(&format!("repository={repository}")).len(), in_repository);
    assert_eq!(server.manage(&["export"]).lines().count(), then["export"].as_str().unwrap().lines().count());

    let new = laptop.submit("apr_new", copy("make")).ok();
    assert_eq!(new["person"], then["me"]["owner"]);
    dana.decide(&new, "allow").ok();
    assert_eq!(laptop.read(&new)["status"], json!("approved"));
}

#[test]
fn the_database_of_0_2_0_opens_whole() {
    keeps_its_people_tokens_keys_and_decisions("0.2.0");
}

#[test]
fn the_database_of_0_3_0_opens_whole() {
    keeps_its_people_tokens_keys_and_decisions("0.3.0");
}

#[test]
fn the_database_of_0_3_0_keeps_the_person_of_a_groups_machine_and_a_parked_request() {
    let (database, then) = restored("0.3.0");
    // The year 2100, since the real end has passed.
    database.sql("UPDATE requests SET parked_until = 4102444800000 WHERE id = 'apr_parked'").unwrap();
    let server = Server::on(database, &[]);
    let dana = server.api(then["person"].as_str().unwrap());

    assert_eq!(dana.read(&json!({ "id": "apr_3" }))["person"], "lee");
    let parked = dana.read(&json!({ "id": "apr_parked" }));
    assert_eq!(parked["is_parked"], true);
    dana.decide(&parked, "deny").ok();
    assert_eq!(dana.read(&parked)["status"], "denied");
}

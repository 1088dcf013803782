//! Several server processes on one PostgreSQL. These need `ASKGATE_TEST_POSTGRES`, and `--include-ignored`.

use std::thread;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::faults::on_a_line;
use super::rig::{Api, Server, copy};
use crate::support::{Running, eventually};

/// Has `change` happen while a long poll waits on that process, and gives what the poll then hears.
fn heard(watcher: &Api, path: &str, change: impl FnOnce()) -> super::rig::Reply {
    let seen = watcher.get(path).headers["etag"].to_str().unwrap().to_owned();
    thread::scope(|threads| {
        let poll = threads.spawn(|| {
            watcher.send(&format!("GET {path}?wait=25"), &[("if-none-match", &seen)], &Value::Null)
        });
        // If the poll is late all the same, it finds the change and the test only proves less.
        thread::sleep(std::time::Duration::from_millis(500));
        change();
        poll.join().unwrap()
    })
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_through_one_process_wakes_those_who_wait_on_another_also_after_a_restart() {
    let mut server = Server::start(&[]);
    let second = server.another(&[]);
    let (dana, ci) = (server.person("dana", &[]), server.machine("ci", "dana"));
    for id in ["apr_before", "apr_after"] {
        let request =
            eventually(|| Some(ci.submit(id, copy("make"))).filter(|reply| reply.status == 200)).ok();
        let reply =
            heard(&ci.at(&second), &format!("/requests/{id}"), || drop(dana.decide(&request, "allow").ok()));
        assert!(reply.ok()["signed"].is_object());
        let postgres = server.database.postgres.as_mut().unwrap();
        postgres.stop();
        postgres.start();
    }
    let ada = server.person("ada", &["admin"]);
    heard(&dana.at(&second), "/requests", || drop(ada.call("DELETE /people/dana", Value::Null).ok()))
        .refused(401, "revoked");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn killing_a_process_or_postgresql_in_the_midst_of_answers_loses_no_request_and_doubles_no_decision() {
    const AGENTS: usize = 24;
    let (mut server, dana, line, machine) = on_a_line();
    let (second, third) = (server.another(&[]), server.another(&[]));
    let start =
        |number: usize| machine.start_hook(&[], &machine.bash(&format!("call{number}"), "make deploy"));
    let mut hooks: Vec<Running> = (0..AGENTS / 2).map(start).collect();
    let first_half = dana.await_pending(AGENTS / 2);

    // Two people contradict each other through two processes, until every request has ended.
    let contradict = |api: Api, decision: &str| {
        let mut won = Vec::new();
        eventually(|| {
            let all = api.get("/requests").body["requests"].as_array()?.clone();
            if let Some(next) = all.iter().find(|request| request["status"] == "pending") {
                won.extend(
                    Some(api.decide(next, decision))
                        .filter(|reply| reply.status == 200)
                        .map(|reply| reply.body),
                );
                return None;
            }
            (all.len() == AGENTS).then_some(())
        });
        won
    };
    let mut won = thread::scope(|threads| {
        let people = [(&second, "allow"), (&third, "deny")].map(|(process, decision)| {
            let api = dana.at(process);
            threads.spawn(move || contradict(api, decision))
        });
        eventually(|| (dana.read(first_half.last()?)["status"] != "pending").then_some(()));
        let postgres = server.database.postgres.as_mut().unwrap();
        postgres.stop();
        hooks.extend((AGENTS / 2..AGENTS).map(start));
        postgres.start();
        server.process.stop(Signal::SIGKILL);
        line.mend(&second.url);
        people.map(|person| person.join().unwrap()).concat()
    });

    let exported: Vec<Value> = server.manage(&["export"]).lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(exported.len(), AGENTS);
    for (number, hook) in hooks.into_iter().enumerate() {
        let is_its = |record: &Value| record["tool_use_id"] == format!("call{number}");
        let decision = json!(hook.finish().decision());
        assert_eq!(exported.iter().find(|record| is_its(record)).unwrap()["decision"], decision);
        // The reply to a decision may have been lost, but two never both got a yes.
        let told: Vec<Value> = won.extract_if(.., |reply| is_its(reply)).collect();
        assert!(
            told.len() <= 1 && told.iter().all(|reply| reply["decision"]["decision"] == decision),
            "{told:?}"
        );
    }
}

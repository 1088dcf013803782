//! Something fails at each step of the relay. No request is lost, approved twice or left pending.

use std::fs::File;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::line::Line;
use super::rig::{Api, Server, connect};
use crate::support::{Sandbox, eventually};

/// A piece of each message between a machine and the server, in order: the submission, the wait and the outcome,
/// each followed by its reply.
const STEPS: [&str; 6] =
    ["\"seconds_left\"", "\"status\":\"pending\"", "?wait=", "\"signed\":{", "/outcome ", "\"outcome\":{"];

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Network,
    Server,
    Relay,
    WaiterAndRelay,
}

/// A server, a person, and their machine at the end of a line.
pub fn on_a_line() -> (Server, Api, Line, Sandbox) {
    let (server, machine) = (Server::start(&[]), Sandbox::with_rules(json!([])));
    let (dana, line) = (server.person("dana", &[]), Line::to(&server.process.url));
    connect(&machine, &line.url, &server.machine("laptop", "dana").token).ok();
    (server, dana, line, machine)
}

/// The process that holds the relay's lock.
pub fn relay_of(machine: &Sandbox) -> Option<Pid> {
    let mut lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 2, l_len: 1, l_pid: 0 };
    fcntl(File::open(machine.db().with_extension("db-lock")).ok()?, FcntlArg::F_GETLK(&mut lock)).unwrap();
    (lock.l_pid > 0).then(|| Pid::from_raw(lock.l_pid))
}

fn survives(fault: Fault) {
    let (mut server, mut dana, line, machine) = on_a_line();
    for (number, step) in STEPS.into_iter().enumerate() {
        let event = machine.bash(&format!("call{number}"), "make deploy");
        let own = |all: Vec<serde_json::Value>| {
            all.into_iter().find(|it| it["tool_use_id"] == event["tool_use_id"])
        };
        if number < 3 {
            line.cut_at(step);
        }
        let mut hook = machine.start_hook(&[], &event);
        // Every answer but the first is refused, however often the person tries.
        let mut approvals = 0;
        let mut approve = |dana: &Api| {
            let request = own(dana.list(""))?;
            approvals += usize::from(dana.decide(&request, "allow").status == 200);
            Some(request)
        };
        if number >= 3 {
            dana.await_pending(1);
            line.cut_at(step);
            approve(&dana);
        }
        line.await_cut();

        let mut allows = 0;
        if matches!(fault, Fault::Relay | Fault::WaiterAndRelay) {
            let relay = eventually(|| relay_of(&machine));
            kill(relay, Signal::SIGKILL).unwrap();
            eventually(|| (relay_of(&machine) != Some(relay)).then_some(()));
        }
        if fault == Fault::Server {
            server.process.stop(Signal::SIGKILL);
            server.process = server.another(&[]);
            dana = dana.at(&server.process);
        }
        // After the fourth step the hook has its answer, and is gone.
        if fault == Fault::WaiterAndRelay && number < 4 {
            hook.signal(Signal::SIGKILL);
            assert_eq!(hook.finish().stdout, "", "{step}");
            hook = machine.start_hook(&[], &event);
        }
        line.mend(&server.process.url);

        let request = eventually(|| approve(&dana));
        allows += usize::from(hook.finish().decision() == "allow");
        allows += usize::from(machine.hook(&[], &event).decision() == "allow");
        assert_eq!((approvals, allows), (1, 1), "{step}");

        // A relay that is killed after the call has gone leaves the outcome to the next one.
        let next = machine.start_hook(&[], &machine.bash(&format!("next{number}"), "make next"));
        machine
            .hook(
                &[],
                &machine.event("PostToolUse", &format!("call{number}"), "Bash", event["tool_input"].clone()),
            )
            .ok();
        assert_eq!(dana.await_run(&request, "ran")["actor"], "web:dana", "{step}");
        let last = dana.await_pending(1).remove(0);
        dana.decide(&last, "deny").ok();
        assert_eq!(next.finish().decision(), "deny");
        dana.await_run(&last, "not_run");
        eventually(|| relay_of(&machine).is_none().then_some(()));
    }
    assert_eq!((dana.list("").len(), dana.list("status=pending").len()), (2 * STEPS.len(), 0));
    assert!(machine.records(&["pending"]).is_empty());
}

#[test]
fn the_network_fails_at_each_step() {
    survives(Fault::Network);
}

#[test]
fn the_server_is_killed_at_each_step() {
    survives(Fault::Server);
}

#[test]
fn the_relay_is_killed_at_each_step() {
    survives(Fault::Relay);
}

#[test]
fn the_waiter_and_its_relay_are_killed_at_each_step() {
    survives(Fault::WaiterAndRelay);
}

#[test]
fn while_the_server_is_down_local_answers_work_and_it_hears_of_them_later() {
    let (server, dana, line, machine) = on_a_line();
    line.cut_at(STEPS[0]);
    let hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    line.await_cut();
    machine.run(&["approve", "call"]).ok();
    assert_eq!(hook.finish().decision(), "allow");

    line.mend(&server.process.url);
    let request = eventually(|| dana.list("status=approved").pop());
    assert!(request["actor"].as_str().unwrap().starts_with("user:"));
}

#[test]
fn while_the_server_is_down_expiry_is_a_deny() {
    let (_server, _, line, machine) = on_a_line();
    line.cut();
    let reason = machine.hook(&["--max-wait", "1s"], &machine.bash("call", "make deploy")).reason();
    assert!(reason.starts_with("Nobody answered in time"), "{reason}");
}

#[test]
fn the_first_answer_to_reach_the_local_queue_wins_and_the_server_shows_it() {
    let (server, dana, line, machine) = on_a_line();
    let hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    let request = dana.await_pending(1).remove(0);
    line.cut();
    dana.decide(&request, "allow").ok();
    machine.run(&["deny", "call"]).ok();
    line.mend(&server.process.url);

    assert_eq!(hook.finish().decision(), "deny");
    let shown = dana.await_run(&request, "not_run");
    assert_eq!((&shown["status"], &shown["decision"]["decision"]), (&json!("denied"), &json!("allow")));
}

#[test]
fn a_request_whose_machine_is_gone_expires_on_the_server() {
    let server = Server::start(&[]);
    let (dana, mut copy) = (server.person("dana", &[]), super::rig::copy("make"));
    copy["seconds_left"] = 1.into();
    let request = server.machine("ci", "dana").submit("apr_1", copy).ok();
    eventually(|| dana.list("status=expired").pop());
    dana.decide(&request, "allow").refused(409, "already expired");
}

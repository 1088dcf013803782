//! How soon an answer on the server reaches its hook, while many agents wait. Run it with `benches/run-server`.

#[path = "../../tests/server/database.rs"]
#[expect(dead_code, reason = "the benchmark uses only a part")]
mod database;
#[path = "../../tests/server/rig.rs"]
mod rig;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rig::{Api, Process, RUNTIME, Server};
use serde_json::{Value, json};
use support::{Sandbox, eventually};

const ANSWERS: usize = 300;
/// The agents that are real hooks with real relays. Hundreds of those would fill the cores that the server needs, so
/// the others only make a relay's calls, each on a connection of its own.
const HOOKS: usize = 10;
const AGENTS_OF_A_MACHINE: usize = 10;

/// A real hook that waits for its answer.
struct Hook(Child);

impl Hook {
    fn start(machine: &Sandbox, number: usize) -> Self {
        let mut hook = machine.program(rig::binary().with_file_name("askgate-hook"));
        hook.args(["--max-wait", "15m"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = hook.spawn().unwrap();
        let event = machine.bash(&number.to_string(), &format!("make deploy-{number}"));
        write!(child.stdin.take().unwrap(), "{event}").unwrap();
        Self(child)
    }

    fn await_allow(&mut self) {
        let mut reply = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut reply).unwrap();
        assert!(reply.contains(r#""permissionDecision":"allow""#), "{reply}");
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn main() {
    let numbers: Vec<usize> = env::args().filter_map(|arg| arg.parse().ok()).collect();
    let [agents, processes] = numbers[..] else { return println!("Run benches/run-server.") };
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();

    let server = Server::start(&[]);
    let others: Vec<Process> = (1..processes).map(|_| server.another(&[])).collect();
    let processes: Vec<&Process> = [&server.process].into_iter().chain(&others).collect();
    let person = server.person("dana", &[]);
    let new_token = || {
        let made = person.call("POST /tokens", json!({ "name": "machine" })).ok();
        made["token"].as_str().unwrap().to_owned()
    };
    let process = |number: usize| processes[number % processes.len()];

    for machine in 0..(agents - HOOKS).div_ceil(AGENTS_OF_A_MACHINE) {
        let api = Api::new(&process(machine).url, &new_token());
        for number in (HOOKS..agents).skip(machine * AGENTS_OF_A_MACHINE).take(AGENTS_OF_A_MACHINE) {
            let id = format!("apr_{number}");
            api.submit(&id, rig::copy(&format!("make deploy-{number}"))).ok();
            RUNTIME.spawn(api.clone().wait_forever(id));
        }
    }
    eprintln!("{} simulated agents wait.", agents - HOOKS);
    let machines: Vec<Sandbox> = (0..HOOKS).map(|_| Sandbox::with_rules(json!([]))).collect();
    for (number, machine) in machines.iter().enumerate() {
        rig::connect(machine, &process(number).url, &new_token()).ok();
    }
    let start = |number: usize| {
        let hook = Hook::start(&machines[number % HOOKS], number);
        let is_it = |request: &Value| request["tool_use_id"] == number.to_string().as_str();
        (hook, eventually(|| person.list("limit=1").into_iter().find(is_it)))
    };
    let mut waiting: VecDeque<_> = (0..HOOKS).map(start).collect();

    // Each hook that gets its answer is replaced. With several processes, the answer goes to another than it waits on.
    let answer = |number: usize| {
        let (mut hook, request) = waiting.pop_front().unwrap();
        let (api, sent) = (person.at(process(number % HOOKS + 1)), Instant::now());
        api.decide(&request, "allow").ok();
        hook.await_allow();
        let taken = sent.elapsed();
        waiting.push_back(start(HOOKS + number));
        taken
    };
    let mut times: Vec<Duration> = (0..ANSWERS).map(answer).collect();
    times.sort();

    let [median, p99, most] = [50, 99, 100].map(|percent| times[(ANSWERS - 1) * percent / 100].as_millis());
    println!("{agents} agents, {ANSWERS} answers: median {median} ms, p99 {p99} ms, longest {most} ms");
    for process in processes {
        let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
        let files = fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().count();
        println!("a server process: peak memory {peak}, {files} open files");
    }
}

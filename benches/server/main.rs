//! How soon an answer on the server reaches its hook, while many agents wait. Run it with `benches/run-server`.

#[path = "../../tests/server/rig.rs"]
mod rig;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rig::{Process, Server};
use serde_json::json;
use support::{Sandbox, eventually};

const ANSWERS: usize = 500;

/// A real hook that waits for its answer.
struct Agent(Child);

impl Agent {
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

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn main() {
    let numbers: Vec<usize> = env::args().filter_map(|arg| arg.parse().ok()).collect();
    let [agents, machines, processes] = numbers[..] else { return println!("Run benches/run-server.") };
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();

    let server = Server::start(&[]);
    let others: Vec<Process> = (1..processes).map(|_| server.another(&[])).collect();
    let processes: Vec<&Process> = [&server.process].into_iter().chain(&others).collect();
    let person = server.person("dana", &[]);
    let connect = |number: usize| {
        let machine = Sandbox::with_rules(json!([]));
        let token = server.machine(&format!("machine-{number}"), "dana").token;
        rig::connect(&machine, &processes[number % processes.len()].url, &token).ok();
        machine
    };
    let machines: Vec<Sandbox> = (0..machines).map(connect).collect();

    let mut waiting = HashMap::new();
    let start = |number: usize| {
        let agent = Agent::start(&machines[number % machines.len()], number);
        let is_it = |request: &serde_json::Value| request["tool_use_id"] == number.to_string().as_str();
        let request = eventually(|| person.list("limit=1").into_iter().find(is_it));
        (agent, request)
    };
    waiting.extend((0..agents).map(|number| (number, start(number))));
    thread::sleep(Duration::from_secs(2));

    // Each agent that gets its answer is replaced. With several processes, the answer goes to another than it waits on.
    let answer = |number: usize| {
        let (mut agent, request) = waiting.remove(&number).unwrap();
        let (api, sent) =
            (person.at(processes[(number % machines.len() + 1) % processes.len()]), Instant::now());
        api.decide(&request, "allow").ok();
        agent.await_allow();
        let taken = sent.elapsed();
        waiting.insert(agents + number, start(agents + number));
        taken
    };
    let mut times: Vec<Duration> = (0..ANSWERS).map(answer).collect();
    times.sort();

    let [median, p99, most] = [50, 99, 100].map(|percent| times[(ANSWERS - 1) * percent / 100].as_millis());
    println!(
        "{agents} agents on {} machines, {ANSWERS} answers: median {median} ms, p99 {p99} ms, longest {most} ms",
        machines.len()
    );
    for process in processes {
        let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
        println!(
            "the server's peak memory: {}",
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim()
        );
    }
}

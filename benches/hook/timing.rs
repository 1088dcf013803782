//! Spawns commands as a client spawns a hook, in turns, so that all of them meet the same machine.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};

const WARM_UP: usize = 5;
/// The first argument with which this program measures one other and nothing else.
pub const PEAK_OF: &str = "--peak-of";

pub struct Contender {
    pub name: String,
    pub command: Command,
    /// Its stdin, with `{id}` for a new `tool_use_id` each time.
    pub event: String,
    /// What it must print, so that a quick failure cannot pass for speed.
    pub expected: &'static str,
}

impl Contender {
    fn run(&mut self, id: &str) -> Duration {
        let (elapsed, output) = timed(&mut self.command, self.event.replacen("{id}", id, 1).as_bytes());
        let is_right = output.contains(self.expected) && output.is_empty() == self.expected.is_empty();
        assert!(is_right, "{} printed {output:.300}", self.name);
        elapsed
    }
}

fn timed(command: &mut Command, stdin: &[u8]) -> (Duration, String) {
    let mut output = String::with_capacity(stdin.len() + 1024);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    let (mut input, mut reply) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    if stdin.len() < 4096 {
        input.write_all(stdin).unwrap();
        drop(input);
        reply.read_to_string(&mut output).unwrap();
    } else {
        // More than a pipe holds, and cat answers while it reads.
        std::thread::scope(|threads| {
            threads.spawn(move || input.write_all(stdin).unwrap());
            reply.read_to_string(&mut output).unwrap();
        });
    }
    child.wait().unwrap();
    (start.elapsed(), output)
}

/// Each round starts with another contender.
pub fn race(title: &str, rounds: usize, mut contenders: Vec<Contender>) {
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP + rounds {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            times[index].push(contenders[index].run(&new_id()));
        }
    }
    report(title, &contenders, times);
}

/// Each round runs the contenders in their order, with one id, after a pause.
pub fn relay(title: &str, rounds: usize, pause: Duration, mut contenders: Vec<Contender>) -> Vec<f64> {
    let mut times = vec![Vec::new(); contenders.len()];
    for id in (0..WARM_UP + rounds).map(|_| new_id()) {
        std::thread::sleep(pause);
        // Or the first contender alone would pay for waking the processor.
        contenders[0].run(&id);
        contenders.iter_mut().zip(&mut times).for_each(|(contender, times)| times.push(contender.run(&id)));
    }
    report(title, &contenders, times)
}

pub fn new_id() -> String {
    format!("toolu_{:x}", ulid::Ulid::generate().random())
}

/// Prints a line for each contender, and returns their medians as multiples of the first one's.
fn report(title: &str, contenders: &[Contender], mut times: Vec<Vec<Duration>>) -> Vec<f64> {
    times.iter_mut().for_each(|times| drop(times.drain(..WARM_UP)));
    let rounds = times[0].len();
    println!(
        "\n{:<44}{:>10}{:>10}{:>8}{:>10}",
        format!("{title}, {rounds} rounds"),
        "median",
        "p99",
        format!("× {}", contenders[0].name.rsplit('/').next().unwrap().split(' ').next().unwrap()),
        "peak"
    );
    let baseline = percentile(&mut times[0], 50);
    for (contender, times) in contenders.iter().zip(&mut times) {
        let (median, p99) = (percentile(times, 50), percentile(times, 99));
        let peak = peak_megabytes(&contender.command, &contender.event.replacen("{id}", "toolu_peak", 1));
        println!(
            "  {:<42}{median:>7.2} ms{p99:>7.2} ms{:>8.2}{peak:>7.1} MB",
            contender.name,
            median / baseline
        );
    }
    times.iter_mut().map(|times| percentile(times, 50) / baseline).collect()
}

/// In milliseconds.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1000.0
}

/// The kernel tells only the largest of a process's children, so a fresh copy of this program runs the one.
pub fn peak_megabytes(command: &Command, stdin: &str) -> f64 {
    let mut measurer = Command::new(std::env::current_exe().unwrap());
    measurer.arg(PEAK_OF).arg(command.get_program()).args(command.get_args()).env_clear();
    measurer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    measurer.current_dir(command.get_current_dir().unwrap());
    timed(&mut measurer, stdin.as_bytes()).1.trim().parse().unwrap()
}

pub fn print_peak_of(words: &[String]) {
    Command::new(&words[0]).args(&words[1..]).stdout(Stdio::null()).status().unwrap();
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() as f64 * unit / 1e6);
}

/// The processor time of all children that have ended.
pub fn children_cpu() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let time = usage.user_time() + usage.system_time();
    Duration::new(time.tv_sec() as u64, time.tv_usec() as u32 * 1000)
}

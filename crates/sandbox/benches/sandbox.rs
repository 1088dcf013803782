//! What the sandbox costs, as ratios within one run. `SANDBOX_TEST_PROGRAM` can name a static build of the test
//! program, which is how a release links the hook.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use askgate_sandbox::{Found, Sandbox, Walls};

const KEEPER: &str = env!("CARGO_BIN_EXE_sandbox-test-program");
const COVERED: usize = 30;
const MEGABYTES: usize = 100;

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path().canonicalize()?;
    let program = env::var("SANDBOX_TEST_PROGRAM").unwrap_or(KEEPER.into());
    let folder = home.join("state");
    let sandbox = Sandbox {
        program: vec![program.clone(), folder.display().to_string()],
        keeper: vec![program, "keep".into()],
        folder,
    };
    let level = sandbox.trial().level.context("this machine gives no sandbox")?;
    let session = sandbox.session("benchmark");
    let (gigabit, unlimited) = (serve(Some(125))?, serve(None)?);
    let mut walls = project_in(&home)?;
    walls.private_hosts = [gigabit, unlimited].map(|port| format!("127.0.0.1:{port}")).to_vec();

    let ticket = || session.issue(std::process::id(), level, &walls, &Found::search(&walls)?);
    let command = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&walls.project).stdin(Stdio::null()).stdout(Stdio::null());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("SANDBOX_TEST_KEEPER_PROGRAM", KEEPER);
        Ok(command)
    };
    let bash = |line: &str| command(&["/bin/bash", "-c", line]);
    let confined = |line: &str| bash(&format!("{}\n{line}", ticket()?.line()));
    let bubblewrap = || {
        let mut words = vec![
            "/usr/bin/bwrap",
            "--unshare-all",
            "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
        ];
        words.extend(walls.closed.iter().flat_map(|file| ["--ro-bind", "/dev/null", file]));
        command(&[words, vec!["/bin/bash", "-c", "true"]].concat())
    };

    println!("level: {}", level.name());
    for files in [0, 100_000] {
        fill(&walls.project.join("node_modules"), files)?;
        println!("with {files} files in node_modules:");
        let (plain, by_line) = (|| bash("true"), || confined("true"));
        let mut ways: Vec<Way> = vec![("bash -c true", &plain), ("confined", &by_line)];
        if Path::new("/usr/bin/bwrap").exists() {
            ways.push(("a new bubblewrap", &bubblewrap));
        }
        compare(150, &ways)?;
        let searches = (0..50).map(|_| timed(|| ticket().map(drop))).collect::<Result<_>>()?;
        println!("  the hook's search and ticket, not counted above: {:.2?}", median(searches));
    }
    for (speed, port) in [("1 Gbit/s", gigabit), ("the speed of loopback", unlimited)] {
        println!("downloading {MEGABYTES} MB at {speed}:");
        let curl = format!("curl -fsS --noproxy '' -o /dev/null http://127.0.0.1:{port}");
        compare(7, &[("directly", &|| bash(&curl)), ("through the proxy", &|| confined(&curl))])?;
    }
    print_memory(&sandbox.folder);
    session.end()
}

fn project_in(home: &Path) -> Result<Walls> {
    let project = home.join("app");
    fill(&project.join("src"), 500)?;
    fill(&home.join("secrets"), COVERED)?;
    fs::write(project.join(".env"), "PORT=3000\nKEY=Zebra-42-quilt\n")?;
    ensure!(Command::new("git").args(["init", "-q"]).arg(&project).status()?.success());
    let closed = (0..COVERED).map(|number| format!("{}/secrets/0/{number}", home.display())).collect();
    Ok(Walls {
        project,
        closed,
        env_files: vec!["**/.env".into()],
        secret_files: vec!["**/*.pem".into()],
        ..Walls::default()
    })
}

fn fill(folder: &Path, files: usize) -> Result<()> {
    for number in 0..files {
        let folder = folder.join((number / 50).to_string());
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(number.to_string()), "")?;
    }
    Ok(())
}

type Way<'a> = (&'a str, &'a dyn Fn() -> Result<Command>);

/// Takes turns, so that the machine's load falls on each way alike. The first way is the measure of the others.
fn compare(rounds: usize, ways: &[Way]) -> Result<()> {
    let mut times = vec![Vec::new(); ways.len()];
    for _ in 0..rounds {
        for ((name, prepare), times) in ways.iter().zip(&mut times) {
            let mut command = prepare()?;
            // One call's clean-up must not count towards the next.
            thread::sleep(Duration::from_millis(3));
            times
                .push(timed(|| command.status()?.success().then_some(()).context(format!("{name} failed")))?);
        }
    }
    let medians: Vec<Duration> = times.into_iter().map(median).collect();
    for ((name, _), time) in ways.iter().zip(&medians) {
        println!("  {name:24} {time:>9.2?} {:6.2} ×", time.div_duration_f64(medians[0]));
    }
    Ok(())
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// Starts a server on loopback that sends at most so many megabytes a second, and returns its port.
fn serve(rate: Option<u32>) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        let megabyte = vec![0; 1_000_000];
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", MEGABYTES * megabyte.len());
            let start = Instant::now();
            for sent in 0..MEGABYTES as u32 {
                let due = rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) * sent / rate);
                thread::sleep(due.saturating_sub(start.elapsed()));
                _ = client.write_all(&megabyte);
            }
        }
    });
    Ok(port)
}

/// The keeper and its init process are those whose current folder is the session's. Only Linux has `/proc`.
fn print_memory(state: &Path) {
    for process in fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path()) {
        if fs::read_link(process.join("cwd")).is_ok_and(|folder| folder.starts_with(state)) {
            let status = fs::read_to_string(process.join("status")).unwrap_or_default();
            let field =
                |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
            let role = if field("Threads:") == "1" { "init process" } else { "keeper" };
            println!("{role}: at most {} resident", field("VmHWM:"));
        }
    }
}

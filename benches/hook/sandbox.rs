//! What the sandbox adds to a command, under the standard policy's walls.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use crate::Bench;
use crate::support::Running;
use crate::timing::{self, percentile};

const DB: &str = "sandbox.db";
const MEGABYTES: usize = 100;
const BUBBLEWRAP: &str = "/usr/bin/bwrap";

/// A name, and what makes the command for each round.
type Way<'w> = (&'w str, &'w dyn Fn() -> Command);

impl Bench {
    pub fn sandbox(&self) {
        let machine = &self.sandbox;
        let downloads = [("1 Gbit/s", serve(Some(125))), ("the speed of loopback", serve(None))];
        // The proxy reaches a private address only for the user's own registry. As 127.0.0.1, that would be an open port.
        let registries =
            downloads.map(|(_, port)| format!("@{port}:registry=http://[::ffff:127.0.0.1]:{port}\n"));
        machine.write("../.npmrc", registries.concat());
        machine.write(".env", "PORT=3000\nKEY=Zebra-42-quilt\n");
        fill(&machine.project.join("src"), 500);
        let policy = json!({ "version": 1, "default": "allow", "include": ["standard"], "sandbox": {} });
        let policy = machine.write("../sandbox.json", policy.to_string());
        let flags = ["--policy", policy.to_str().unwrap()];

        let run = |words: &[&str]| {
            let mut command = machine.program(words[0]);
            command.args(&words[1..]).env("PATH", "/usr/bin:/bin").stdin(Stdio::null()).stdout(Stdio::null());
            command
        };
        let bash = |line: &str| run(&["/bin/bash", "-c", line]);
        let confined = |line: &str| {
            let event = machine.bash(&timing::new_id(), "true");
            let reply =
                Running::start(&mut self.askgate(&[&["hook"], &flags[..]].concat(), DB), event.to_string());
            let sent = reply.finish().json()["hookSpecificOutput"]["updatedInput"]["command"].take();
            let entry = sent.as_str().unwrap().strip_suffix("\ntrue").expect("this machine gives no sandbox");
            bash(&format!("{entry}\n{line}"))
        };
        let bubblewrap = || {
            let walls = "--unshare-all --ro-bind / / --dev /dev --proc /proc --ro-bind /dev/null .env";
            let walls = walls.replace(".env", machine.project.join(".env").to_str().unwrap());
            run(&[BUBBLEWRAP]
                .into_iter()
                .chain(walls.split(' '))
                .chain(["/bin/bash", "-c", "true"])
                .collect::<Vec<_>>())
        };

        for files in [0, 100_000] {
            fill(&machine.project.join("node_modules"), files);
            let (plain, inside) = (|| bash("true"), || confined("true"));
            let ways: [Way; 3] =
                [("bash -c true", &plain), ("confined", &inside), ("a new bubblewrap", &bubblewrap)];
            compare(
                &format!("With {files} files in node_modules"),
                150,
                &ways[..2 + usize::from(Path::new(BUBBLEWRAP).exists())],
            );
            let event = self.shell_call();
            let hooks =
                [("the hook, without a sandbox", "plain.db", &[][..]), ("the hook, with one", DB, &flags)];
            let hooks = hooks.map(|(name, db, flags)| self.hook(name, db, flags, &event));
            timing::race(
                "Judging, saving and searching",
                150,
                [self.cat(&event)].into_iter().chain(hooks).collect(),
            );
        }

        for number in 0..40 {
            machine.write(
                format!("c/{number}.c"),
                format!("#include <stdio.h>\nvoid f{number}(void) {{ puts(\"\"); }}\n"),
            );
        }
        let build = "cc -O2 -shared -fPIC c/*.c -o c/all.so";
        compare(
            "Building 40 C files",
            15,
            &[("unconfined", &|| bash(build)), ("confined", &|| confined(build))],
        );
        for (speed, port) in downloads {
            let curl = format!("curl -gfsS --noproxy '' -o /dev/null http://[::ffff:127.0.0.1]:{port}");
            let ways: [Way; 2] = [("directly", &|| bash(&curl)), ("through the proxy", &|| confined(&curl))];
            compare(&format!("Downloading {MEGABYTES} MB at {speed}"), 7, &ways);
        }
        print_memory(&machine.home);
    }
}

fn fill(folder: &Path, files: usize) {
    for number in 0..files {
        let folder = folder.join((number / 50).to_string());
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(number.to_string()), "").unwrap();
    }
}

/// Takes turns, so that the machine's load falls on each way alike. The first way is the measure of the others.
fn compare(title: &str, rounds: usize, ways: &[Way]) {
    let mut times = vec![Vec::new(); ways.len()];
    for _ in 0..rounds {
        for ((name, prepare), times) in ways.iter().zip(&mut times) {
            let mut command = prepare();
            // One call's clean-up must not count towards the next.
            thread::sleep(Duration::from_millis(5));
            let start = Instant::now();
            assert!(command.status().unwrap().success(), "{name} failed");
            times.push(start.elapsed());
        }
    }
    println!("\n{title}, {rounds} rounds");
    let medians: Vec<f64> = times.iter_mut().map(|times| percentile(times, 50)).collect();
    for ((name, _), median) in ways.iter().zip(&medians) {
        println!("  {name:<42}{median:>7.2} ms{:>18.2}", median / medians[0]);
    }
}

/// Starts a server on loopback that sends at most so many megabytes a second, and returns its port.
fn serve(rate: Option<u32>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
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
    port
}

/// The keeper and its init process are those whose current folder is the session's. Only Linux has `/proc`.
fn print_memory(home: &Path) {
    for process in fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path()) {
        if fs::read_link(process.join("cwd")).is_ok_and(|folder| folder.starts_with(home)) {
            let status = fs::read_to_string(process.join("status")).unwrap_or_default();
            let field =
                |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
            let role = if field("Threads:") == "1" { "Its init process" } else { "The keeper" };
            println!("{role} holds {} of its own, and at most {} in all", field("RssAnon:"), field("VmHWM:"));
        }
    }
}

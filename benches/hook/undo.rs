//! What saving for undo adds to a call, beside `git status`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use askgate_policy::STANDARD;
use serde_json::{Value, json};

use crate::Bench;
use crate::support::Running;
use crate::timing::{self, Contender};

const CHANGED: usize = 20;

impl Bench {
    pub fn undo(&self) {
        let mut policy: Value = serde_json::from_str(STANDARD).unwrap();
        policy["undo"] = false.into();
        let off = self.sandbox.write("../undo-off.json", policy.to_string());
        for (tracked, rounds) in [(10_000, 100), (100_000, 20)] {
            let project = self.sandbox.home.join(format!("tree-{tracked}"));
            make_repository(&project, tracked);
            let db = format!("undo-{tracked}.db");
            let hook = |name: &str, db: &str, flags: &[&str], event: &str, line: &str| {
                let mut event = self.sandbox.event(event, "{id}", "Bash", json!({ "command": line }));
                event["cwd"] = json!(project);
                let mut hook = self.hook(name, db, flags, &event);
                hook.command.env("CLAUDE_PROJECT_DIR", &project);
                Contender {
                    expected: if event["hook_event_name"] == "PreToolUse" { hook.expected } else { "" },
                    ..hook
                }
            };
            let both = |name: &str, db: &str, flags: &[&str], line: &str| {
                [("before", "PreToolUse"), ("after", "PostToolUse")]
                    .map(|(when, event)| hook(&format!("{when} {name}"), db, flags, event, line))
            };
            let writing = || both("cargo test", &db, &[], "cargo test");

            let mut first = writing();
            for call in 1.. {
                let started = Instant::now();
                first.iter_mut().for_each(|hook| run(hook, &format!("first-{call}")));
                println!("\nCall {call} in a new repository takes {:.2} s", started.elapsed().as_secs_f64());
                let audit =
                    Running::start(&mut self.askgate(&["audit", "--json", "--limit", "1"], &db), "").finish();
                if audit.ok().json()["not_saved"].is_null() {
                    break;
                }
            }

            let mut status = self.sandbox.program(askgate_common::files::program("git").unwrap());
            status.current_dir(&project).args(["status", "--porcelain"]);
            let status = Contender {
                name: "git status --porcelain".into(),
                command: status,
                event: String::new(),
                expected: " M src/",
            };
            let without = ["--policy", off.to_str().unwrap()];
            let contenders = [
                writing(),
                both("cargo test, undo off", "undo-off.db", &without, "cargo test"),
                both("ls", &db, &[], "ls"),
                both("ls, undo off", "undo-off.db", &without, "ls"),
            ];
            let contenders = [status].into_iter().chain(contenders.into_iter().flatten()).collect();
            let ratios =
                timing::relay(&format!("Undo, {tracked} tracked files"), rounds, Duration::ZERO, contenders);
            for (name, own) in
                [("a call that may write", &ratios[1..5]), ("a call that only reads", &ratios[5..9])]
            {
                println!(
                    "  {:<62}{:>8.2}",
                    format!("undo adds to {name}"),
                    own[0] + own[1] - own[2] - own[3]
                );
            }

            if tracked == 10_000 {
                let store = self.sandbox.home.join(format!("{db}-undo"));
                let (before, mut hooks) = (size(&store), writing());
                (0..1000)
                    .for_each(|call| hooks.iter_mut().for_each(|hook| run(hook, &format!("idle-{call}"))));
                println!(
                    "  1,000 calls that change nothing add {:.2} MB to the store",
                    (size(&store) - before) / 1e6
                );
            }
            fs::remove_dir_all(project).unwrap();
        }
    }
}

fn run(hook: &mut Contender, id: &str) {
    Running::start(&mut hook.command, hook.event.replacen("{id}", id, 1)).finish().ok();
}

/// Twenty files to a folder, and ten times as many in `node_modules` as are tracked.
fn make_repository(root: &Path, tracked: usize) {
    let file = |top: &str, n: usize| root.join(format!("{top}/m{}/p{}/f{n}.js", n / 400, n / 20 % 20));
    for (top, count, lines) in [("src", tracked, 50), ("node_modules", tracked * 10, 0)] {
        for n in 0..count {
            if n % 20 == 0 {
                fs::create_dir_all(file(top, n).parent().unwrap()).unwrap();
            }
            fs::write(file(top, n), format!("export const v{n} = {n};\n").repeat(lines)).unwrap();
        }
    }
    fs::write(root.join(".gitignore"), "node_modules\n").unwrap();
    let script = "git init -q; git add -A; git -c gc.auto=0 -c user.name=b -c user.email=b@b commit -qm all; git repack -adq";
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(root);
    assert!(shell.status().unwrap().success());
    (0..tracked).step_by(tracked / CHANGED).for_each(|n| fs::write(file("src", n), "changed\n").unwrap());
}

/// The bytes in the store's own files. Its links to git's objects take no space.
fn size(store: &Path) -> f64 {
    let files = fs::read_dir(store).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    files.filter(|file| file.is_file()).map(|file| file.len() as f64).sum()
}

//! What askgate costs a client. Run it with `benches/run`.

mod sandbox;
#[path = "../../tests/support/mod.rs"]
mod support;
mod timing;
mod undo;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use askgate_policy::STANDARD;
use serde_json::{Value, json};
use support::{Running, Sandbox};
use timing::{Contender, percentile, race};

const ROUNDS: usize = 1000;
const LINE: &str = "git status && cargo test 2>&1 | tail -20";
const PEERS: [(&str, &str); 2] = [("rippy", "rippy-cli"), ("longline", "longline")];

struct Bench {
    sandbox: Sandbox,
}

fn main() {
    let args: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let (folder, chosen) = match args.split_first() {
        Some((flag, words)) if flag == timing::PEAK_OF => return timing::print_peak_of(words),
        Some(given) => given,
        None => return println!("Run benches/run."),
    };
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.policy(), STANDARD);
    for binary in ["askgate", "askgate-hook"] {
        let size = fs::copy(format!("{folder}/{binary}"), sandbox.root.join(binary)).unwrap();
        println!("{folder}/{binary}: {:.1} MB", size as f64 / 1e6);
    }
    let bench = Bench { sandbox };

    type Section = fn(&Bench);
    let sections: [(&str, Section); 9] = [
        ("peers", Bench::peers),
        ("files", Bench::files),
        ("events", Bench::events),
        ("scale", Bench::scale),
        ("large", Bench::large),
        ("waiting", Bench::waiting),
        ("audit", Bench::audit),
        ("undo", Bench::undo),
        ("sandbox", Bench::sandbox),
    ];
    for (name, run) in sections {
        if chosen.is_empty() || chosen.iter().any(|section| section == name) {
            run(&bench);
        }
    }
}

impl Bench {
    /// With the flags that `install` registers, and a database of this name.
    fn askgate(&self, args: &[&str], db: &str) -> Command {
        let (binary, args) =
            args.strip_prefix(&["hook"]).map_or(("askgate", args), |flags| ("askgate-hook", flags));
        let mut command = self.sandbox.program(self.sandbox.root.join(binary));
        command
            .args(args)
            .arg("--db")
            .arg(self.sandbox.home.join(db))
            .env("CLAUDE_PROJECT_DIR", &self.sandbox.project);
        if !args.contains(&"--policy") {
            command.arg("--policy").arg(self.sandbox.policy());
        }
        command
    }

    fn hook(&self, name: &str, db: &str, flags: &[&str], event: &Value) -> Contender {
        let command = self.askgate(&[&["hook", "--max-wait", "24h"], flags].concat(), db);
        Contender {
            name: name.into(),
            command,
            event: event.to_string(),
            expected: r#""permissionDecision":"allow""#,
        }
    }

    fn other(&self, name: &str, program: PathBuf, event: &Value, expected: &'static str) -> Contender {
        Contender {
            name: name.into(),
            command: self.sandbox.program(program),
            event: event.to_string(),
            expected,
        }
    }

    fn cat(&self, event: &Value) -> Contender {
        self.other("/bin/cat", "/bin/cat".into(), event, "PreToolUse")
    }

    fn shell_call(&self) -> Value {
        self.sandbox.bash("{id}", LINE)
    }

    fn peers(&self) {
        let event = self.shell_call();
        let mut contenders =
            vec![self.cat(&event), self.hook("askgate, standard policy, audited", "peers.db", &[], &event)];
        for (program, package) in PEERS {
            let on_path = env::split_paths(&env::var_os("PATH").unwrap())
                .map(|folder| folder.join(program))
                .find(|file| file.is_file());
            match on_path {
                Some(file) => contenders.push(self.other(program, file, &event, "permissionDecision")),
                None => println!("To time {program} too: cargo install --locked {package}"),
            }
        }
        race("Three commands in a line", ROUNDS, contenders);
    }

    /// Only a call that names a file is held to the packs' rules on paths.
    fn files(&self) {
        let file = self.sandbox.write("src/a.rs", "fn main() {}\n");
        let read = self.sandbox.event("PreToolUse", "{id}", "Read", json!({ "file_path": file }));
        let contenders = vec![
            self.cat(&read),
            self.hook("Read", "files.db", &[], &read),
            self.hook("cat src/a.rs", "files.db", &[], &self.sandbox.bash("{id}", "cat src/a.rs")),
        ];
        race("Reading a file", ROUNDS, contenders);
    }

    /// What the client waits for around one call: two hooks. It does not wait for the third.
    fn events(&self) {
        let before = self.shell_call();
        let after = self.sandbox.event("PostToolUse", "{id}", "Bash", before["tool_input"].clone());
        let batch = json!({ "hook_event_name": "PostToolBatch", "session_id": "session", "tool_calls": [{ "tool_use_id": "{id}" }] });
        // With a pause, no process is left from the call before, and each hook must read SQLite's log.
        for (title, rounds, pause) in [("Calls in a burst", ROUNDS, 0), ("Calls 250 ms apart", 200, 250)] {
            let hook = |name, event| self.hook(name, "events.db", &[], event);
            let silent = |name, event| Contender { expected: "", ..hook(name, event) };
            let contenders = vec![
                self.cat(&before),
                hook("PreToolUse", &before),
                silent("PostToolUse", &after),
                silent("PostToolBatch", &batch),
            ];
            let ratios = timing::relay(title, rounds, Duration::from_millis(pause), contenders);
            println!("  {:<62}{:>8.2}", "the two that the client waits for", ratios[1] + ratios[2]);
        }
    }

    fn scale(&self) {
        let mut policy: Value = serde_json::from_str(STANDARD).unwrap();
        let rules = policy["rules"].as_array_mut().unwrap();
        rules.push(
            json!({ "id": "pull-requests", "effect": "allow", "tool": "mcp__github__create_pull_request" }),
        );
        let with_mcp = self.sandbox.write("../mcp.json", policy.to_string());
        let rules = policy["rules"].as_array_mut().unwrap();
        let more = (rules.len()..1000).map(|n| match n % 4 {
            0 => json!({ "id": format!("r{n}"), "effect": "deny", "command": format!("git verb{n}"), "flags": "-f|--force" }),
            1 => json!({ "id": format!("r{n}"), "effect": "ask", "path": format!("./area{n}/**") }),
            2 => json!({ "id": format!("r{n}"), "effect": "allow", "command": format!("tool{n} run") }),
            _ => json!({ "id": format!("r{n}"), "effect": "ask", "tool": format!("mcp__server{n}__*"), "input": { "base": { "const": "main" } } }),
        });
        rules.splice(..0, more.collect::<Vec<_>>());
        let thousand = self.sandbox.write("../thousand.json", policy.to_string());

        let text = json!({ "type": "string", "minLength": 1 });
        let schema = json!({
            "type": "object", "required": ["owner", "repo", "title", "head", "base"], "additionalProperties": false,
            "properties": { "owner": text, "repo": text, "title": text, "head": text, "base": text, "body": text, "draft": { "type": "boolean" } },
        });
        let tools = self.sandbox.write(
            "../tools.json",
            json!([{ "name": "mcp__github__create_pull_request", "input_schema": schema }]).to_string(),
        );
        Running::start(&mut self.askgate(&["schemas", "add", tools.to_str().unwrap()], "mcp.db"), "")
            .finish()
            .ok();
        let input = json!({ "owner": "example", "repo": "app", "title": "Mend the parser", "head": "mend", "base": "main" });
        let mcp_call = self.sandbox.event("PreToolUse", "{id}", "mcp__github__create_pull_request", input);

        self.fill_million();
        let event = self.shell_call();
        let contenders = vec![
            self.cat(&event),
            self.hook("a database that starts empty", "empty.db", &[], &event),
            self.hook("a million audit rows", "million.db", &[], &event),
            self.hook("1,000 rules", "rules.db", &["--policy", thousand.to_str().unwrap()], &event),
            self.hook(
                "an MCP call, checked against its schema",
                "mcp.db",
                &["--policy", with_mcp.to_str().unwrap()],
                &mcp_call,
            ),
        ];
        race("At scale", ROUNDS, contenders);
    }

    fn large(&self) {
        for mebibytes in [1, 10] {
            let content = "let greeting = \"hello, world\";\n\n".repeat(mebibytes << 15);
            let event = self.sandbox.event(
                "PreToolUse",
                "{id}",
                "Write",
                json!({ "file_path": self.sandbox.project.join("big.rs"), "content": content }),
            );
            let contenders = vec![self.cat(&event), self.hook("askgate", "large.db", &[], &event)];
            race(&format!("A {mebibytes} MiB Write"), 50, contenders);
        }
    }

    fn waiting(&self) {
        let start = |id: &str| {
            let mut hook = Running::start(
                &mut self.askgate(&["hook"], "waiting.db"),
                self.sandbox.bash(id, "git push").to_string(),
            );
            // Its line on stderr says that it now waits.
            hook.child().stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            hook
        };
        let approve = |id: &str| Running::start(&mut self.askgate(&["approve", id], "waiting.db"), "");
        let mut delays: Vec<Duration> = (0..100)
            .map(|round| {
                let (id, hook) = (round.to_string(), start(&round.to_string()));
                thread::sleep(Duration::from_micros(round * 317));
                let asked = Instant::now();
                let approval = approve(&id);
                assert_eq!(hook.finish().decision(), "allow");
                let delay = asked.elapsed();
                approval.finish().ok();
                delay
            })
            .collect();
        println!(
            "\nFrom starting `approve` to the hook's allow, 100 rounds: median {:.0} ms, longest {:.0} ms",
            percentile(&mut delays, 50),
            percentile(&mut delays, 100)
        );

        let (idle, before) = (Duration::from_secs(10), timing::children_cpu());
        let hook = start("idle");
        thread::sleep(idle);
        drop(hook);
        println!(
            "A hook that waits 10 s uses {:.2}% of a core",
            (timing::children_cpu() - before).div_duration_f64(idle) * 100.0
        );
    }

    fn audit(&self) {
        self.fill_million();
        println!("\n{:<58}{:>14}", "A million audit rows, median of 9", "first output");
        let filters = [
            "",
            "--session session-7",
            "--session none",
            "--tool Read",
            "--tool none",
            "--tool mcp__*",
            "--effect deny",
            "--effect pass",
            "--rule rule-7",
            "--rule none",
            "--project /src/project-7",
            "--project /none",
            "--since 1m",
            "--tool Read --effect deny --since 1d",
            "--until 5d",
            "--expired",
            "--summary --since 1d",
            "--search parser_7",
            "--search nowhere-to-be-found",
        ];
        for filter in filters {
            let mut audit = self.askgate(
                &["audit"].into_iter().chain(filter.split_whitespace()).collect::<Vec<_>>(),
                "million.db",
            );
            let first_line = |_| {
                let start = Instant::now();
                let mut child = audit.stdout(Stdio::piped()).spawn().unwrap();
                BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
                let elapsed = start.elapsed();
                assert!(child.wait().unwrap().success(), "audit {filter}");
                elapsed
            };
            println!(
                "  audit {filter:<50}{:>11.1} ms",
                percentile(&mut (0..9).map(first_line).collect::<Vec<_>>(), 50)
            );
        }
        let start = Instant::now();
        let peak = timing::peak_megabytes(&self.askgate(&["audit", "--json"], "million.db"), "");
        println!(
            "  audit --json streams them all in {:.1} s and {peak:.1} MB",
            start.elapsed().as_secs_f64()
        );
    }

    /// Makes one real row, then a million like it: a call every second, 500 to a session, and one in ten of
    /// the last day's asked about.
    fn fill_million(&self) {
        let path = self.sandbox.home.join("million.db");
        if path.exists() {
            return;
        }
        Running::start(&mut self.askgate(&["hook"], "million.db"), self.shell_call().to_string())
            .finish()
            .ok();
        let fill = r#"
            PRAGMA cache_size = -500000;
            -- Lifts the default limit on size, which would prune the rows while they are timed.
            PRAGMA application_id = 0;
            WITH RECURSIVE numbers(n) AS (SELECT 1000000 UNION ALL SELECT n - 1 FROM numbers WHERE n > 1)
            INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd, project, stage,
                effect, rule_id, policy_version, policy_digest, enforced, wrote_back, ran, input)
            SELECT id - n * 1000000, at - n * 1000, host, 'session-' || (n / 500), '', 'toolu_' || lower(hex(randomblob(10))),
                '["Bash", "Read", "Edit", "Grep", "mcp__docs__search"]' ->> (n % 5), n % 5 = 4, randomblob(32), cwd, '/src/project-' || (n / 500 % 20),
                'finished', iif(n % 97, 'allow', 'deny'), 'rule-' || (n % 31), 1, policy_digest, 1, 1, 1,
                json_object('command', 'cargo test parser_' || (n % 1000) || ' 2>&1 | tail -20')
            FROM (SELECT * FROM calls LIMIT 1) CROSS JOIN numbers;
            UPDATE calls SET approval_id = 'apr_' || id, input = json_object('command', 'frob' || (at / 10000 % 50) || ' logs ' || at)
            WHERE tool = 'Bash' AND at / 5000 % 2 AND at > (SELECT max(at) FROM calls) - 864e5;
            INSERT INTO requests (id, call, session_id, agent_id, tool_use_id, policy_version, status, open, created_at, expires_at, input)
            SELECT approval_id, id, session_id, '', tool_use_id, 1, 'approved', 0, at, at + 900000, input FROM calls WHERE approval_id NOT NULL;
            INSERT INTO decisions SELECT id, 'allow', 'user:me', NULL, NULL, NULL, created_at + 5000 FROM requests;
            PRAGMA wal_checkpoint(TRUNCATE);"#;
        rusqlite::Connection::open(path).unwrap().execute_batch(fill).unwrap();
    }
}

//! A throw-away home and project, and the real binary run in them with an empty environment.

#![allow(dead_code, reason = "the benchmarks use only a part")]

mod git;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_askgate");
pub const HOOK: &str = env!("CARGO_BIN_EXE_askgate-hook");

pub struct Sandbox {
    _root: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
}

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A process that is killed if its test fails first.
pub struct Running(Option<Child>);

impl Sandbox {
    /// With no policy file, so that the standard policy applies.
    pub fn new() -> Self {
        // Not in the temporary folder, which the standard policy allows as a whole.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("home/project"));
        fs::create_dir_all(project.join(".git")).unwrap();
        fs::create_dir(root.join("tmp")).unwrap();
        Self { _root: folder, root, home, project }
    }

    pub fn with_policy(policy: Value) -> Self {
        let sandbox = Self::new();
        sandbox.set_policy(policy);
        sandbox
    }

    /// With these rules, and `ask` as the default.
    pub fn with_rules(rules: Value) -> Self {
        Self::with_policy(json!({ "version": 1, "default": "ask", "rules": rules }))
    }

    pub fn policy(&self) -> PathBuf {
        self.home.join("askgate/policy.json")
    }

    pub fn db(&self) -> PathBuf {
        self.home.join("askgate/askgate.db")
    }

    pub fn set_policy(&self, policy: Value) {
        self.write(self.policy(), policy.to_string());
    }

    /// Writes a file and its folders. A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// `program` in the project. Its PATH is one folder of the sandbox, so it finds no real `claude`.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.project)
            .env_clear()
            .env("HOME", &self.home)
            .env("TMPDIR", self.root.join("tmp"));
        command.env("ASKGATE_HOME", self.home.join("askgate")).env("PATH", self.root.join("bin"));
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Running::start(&mut self.command(args), "").finish()
    }

    /// The records that a command prints with `--json`.
    pub fn records(&self, args: &[&str]) -> Vec<Value> {
        self.run(&[args, &["--json"]].concat()).ok().lines()
    }

    pub fn event(&self, name: &str, id: &str, tool: &str, input: Value) -> Value {
        let mut event = json!({
            "session_id": "session", "cwd": self.project, "permission_mode": "default",
            "hook_event_name": name, "tool_name": tool, "tool_input": input, "tool_use_id": id,
        });
        if name == "PermissionRequest" {
            event.as_object_mut().unwrap().remove("tool_use_id");
        }
        event
    }

    /// A PreToolUse event for a shell line.
    pub fn bash(&self, id: &str, command: &str) -> Value {
        self.event("PreToolUse", id, "Bash", json!({ "command": command }))
    }

    pub fn start_hook(&self, flags: &[&str], event: &Value) -> Running {
        Running::start(self.program(HOOK).args(flags), event.to_string())
    }

    pub fn hook(&self, flags: &[&str], event: &Value) -> Output {
        self.start_hook(flags, event).finish()
    }

    /// The pending requests, once there are `count` of them.
    pub fn await_pending(&self, count: usize) -> Vec<Value> {
        eventually(|| Some(self.records(&["pending"])).filter(|pending| pending.len() == count))
    }

    /// The effect that `explain` gives a shell line.
    pub fn effect_of(&self, command: &str) -> String {
        self.run(&["explain", "--json", "--", command]).ok().json()["effect"].as_str().unwrap().to_owned()
    }
}

impl Running {
    pub fn start(command: &mut Command, stdin: impl AsRef<[u8]>) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // It may refuse its input before it has read it all.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
        Self(Some(child))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub fn signal(&mut self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child().id().try_into().unwrap()), signal)
            .unwrap();
    }

    pub fn finish(mut self) -> Output {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = (child.kill(), child.wait());
        }
    }
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }

    /// Checks the exit code, and that stderr has each of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|why| panic!("{why}: {self:#?}"))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What a hook told the client: `allow`, `deny`, `ask`, or `pass` for no decision.
    #[track_caller]
    pub fn decision(&self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        if self.stdout.is_empty() {
            return "pass".into();
        }
        let reply = &self.json()["hookSpecificOutput"];
        reply["permissionDecision"]
            .as_str()
            .or(reply["decision"]["behavior"].as_str())
            .unwrap_or_else(|| {
                assert!(reply["updatedInput"].is_object(), "{self:#?}");
                "pass"
            })
            .to_owned()
    }

    /// The words that go with a hook's decision.
    #[track_caller]
    pub fn reason(&self) -> String {
        let reply = &self.json()["hookSpecificOutput"];
        reply["permissionDecisionReason"]
            .as_str()
            .or(reply["decision"]["message"].as_str())
            .unwrap()
            .to_owned()
    }
}

/// Polls until `look` finds something. The limit only ends a test that would hang.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sends a call of a session to the hook, and returns its id and the decision.
pub fn send(sandbox: &Sandbox, session: &str, tool: &str, input: Value) -> (String, String) {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let id = format!("call-{}", NEXT.fetch_add(1, Ordering::Relaxed));
    // Identical calls would wait for each other's dialogs.
    let mut event = sandbox.event("PreToolUse", &id, tool, input);
    (event["session_id"], event["agent_id"]) = (session.into(), id.clone().into());
    let decision = sandbox.hook(&["--ask", "dialog"], &event).decision();
    (id, decision)
}

/// Queues a shell line, and returns its id.
pub fn hold(sandbox: &Sandbox, session: &str, line: &str) -> String {
    let (id, decision) = send(sandbox, session, "Bash", json!({ "command": line }));
    assert_eq!(decision, "ask", "{line}");
    id
}

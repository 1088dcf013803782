//! A home folder, a project and a client, for one test.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use askgate_sandbox::{Found, Level, Sandbox, Session, Ticket, Trial, Walls};
use tempfile::TempDir;

pub const BEST: Level = if cfg!(target_os = "macos") { Level::Seatbelt } else { Level::Namespaces };
pub const SECRET: &str = "sk_live_Zq81mmTTx0pLw4";

pub struct World {
    pub home: PathBuf,
    pub walls: Walls,
    pub level: Level,
    pub sandbox: Sandbox,
    pub session_id: &'static str,
    /// The words before `-c`.
    pub shell: Vec<&'static str>,
    pub variables: Vec<(&'static str, String)>,
    pub client: Child,
    _root: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn program() -> String {
    env::var("SANDBOX_TEST_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_sandbox-test-program").into())
}

impl World {
    /// Fails with the cause and the cure on a machine that cannot build the walls.
    pub fn new() -> Self {
        static TRIAL: OnceLock<Trial> = OnceLock::new();
        let world = Self::on_any_machine();
        let trial = TRIAL.get_or_init(|| world.sandbox.trial());
        assert_eq!(trial.level, Some(BEST), "this machine cannot run the test: {trial:?}");
        world
    }

    pub fn on_any_machine() -> Self {
        let root = tempfile::Builder::new().prefix("walls").tempdir_in("/tmp").unwrap();
        let home = root.path().canonicalize().unwrap();
        let (project, folder) = (home.join("app"), home.join("data/sandbox"));
        let words =
            |text: &str| text.split(' ').map(|word| word.replace('~', home.to_str().unwrap())).collect();
        let walls = Walls {
            writable: vec![home.join("tmp")],
            read_only: vec![project.join(".mcp.json"), project.join("tools/settings.json")],
            read_only_folders: vec![project.join(".askgate")],
            closed: words("~/.ssh/** ~/.*_history ~/Documents ~/data ~/*/.env"),
            reopened: words("~/.ssh/known_hosts ~/app/**/.env.example"),
            secret_files: words("**/*.pem"),
            env_files: words("**/.env **/.env.*"),
            secret_variables: vec![words("*TOKEN* *_KEY !*_FILE")],
            project,
            ..Walls::default()
        };
        let world = Self {
            sandbox: Sandbox {
                program: vec![program(), folder.display().to_string()],
                keeper: vec![program(), "keep".into()],
                folder,
            },
            client: Command::new("sleep")
                .arg("600")
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
            level: BEST,
            session_id: "session",
            shell: vec!["bash"],
            variables: Vec::new(),
            walls,
            home,
            _root: root,
        };
        for file in [
            ".ssh/id",
            ".ssh/known_hosts",
            ".bash_history",
            "data/audit.db",
            "notes",
            "tmp/x",
            "app/tools/settings.json",
        ] {
            world.write(file, "text\n");
        }
        world.write(
            ".gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n",
        );
        world
    }

    /// `path` starts in the home folder.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    pub fn session(&self) -> Session {
        self.sandbox.session(self.session_id)
    }

    pub fn ticket(&self) -> Ticket {
        let found = Found::search(&self.walls).unwrap();
        self.session().issue(self.client.id(), self.level, &self.walls, &found).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .env("SHLVL", "1");
        command
            .env("TMPDIR", self.home.join("tmp"))
            .envs(self.variables.clone())
            .current_dir(&self.walls.project);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn unconfined(&self, line: &str) -> Command {
        let mut command = self.command(self.shell[0]);
        command.args(&self.shell[1..]).args(["-c", line]);
        command
    }

    pub fn confined(&self, line: &str) -> Command {
        self.unconfined(&format!("{}\n{line}", self.ticket().line()))
    }

    pub fn outside(&self, line: &str) -> Ran {
        self.unconfined(line).output().unwrap().into()
    }

    pub fn inside(&self, line: &str) -> Ran {
        self.confined(line).output().unwrap().into()
    }

    /// The probe must run and fail in the sandbox, and then succeed outside it.
    #[track_caller]
    pub fn stops(&self, probe: &str) {
        let ran = self.inside(&format!("echo began; {probe}"));
        assert!(ran.stdout.starts_with("began") && ran.code != Some(0), "inside, {probe}: {ran:?}");
        self.outside(probe).ok();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        _ = self.client.kill();
        _ = self.client.wait();
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout.trim_end().to_owned()
    }

    /// The command must have failed, and ended by saying how to ask for `request`.
    #[track_caller]
    pub fn teaches(self, request: &str) {
        assert!(
            self.code != Some(0) && self.stderr.ends_with(&format!("# askgate: {request}\n")),
            "{self:?}"
        );
    }
}

#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// An HTTP server on loopback. It answers `served` to everything, also through a tunnel.
pub struct Server {
    pub port: u16,
    pub lines: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), lines: Arc::default() };
        let lines = Arc::clone(&server.lines);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (mut is_tunnel, mut is_last) = (false, false);
                for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                    is_tunnel |= line.starts_with("CONNECT");
                    is_last |= line == "Connection: close";
                    if line.is_empty() {
                        let rest = if is_tunnel { "\r\n" } else { "Content-Length: 6\r\n\r\nserved" };
                        _ = write!(&stream, "HTTP/1.1 200 OK\r\n{rest}");
                        is_tunnel = false;
                        if is_last {
                            _ = stream.shutdown(std::net::Shutdown::Write);
                        }
                    }
                    lines.lock().unwrap().push(line);
                }
            }
        });
        server
    }

    pub fn saw(&self, text: &str) -> bool {
        self.lines.lock().unwrap().iter().any(|line| line.contains(text))
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

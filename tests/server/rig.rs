//! A real `askgate serve`, its API, and machines that are connected to it.

#![allow(dead_code, reason = "the benchmark uses only a part")]

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::database::Database;
use crate::support::{BINARY, Output, Running, Sandbox, eventually};

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    #[expect(deprecated, reason = "it is the provider that askgate uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Runtime::new().unwrap()
});

/// The benchmark names another than the one that was built for the tests.
pub fn binary() -> PathBuf {
    std::env::var_os("ASKGATE_BIN").unwrap_or(BINARY.into()).into()
}

pub struct Server {
    pub process: Process,
    pub database: Database,
    pub home: Sandbox,
}

/// One `askgate serve`, which ends with its test.
pub struct Process {
    pub url: String,
    child: Child,
    log: PathBuf,
}

/// Calls the API with one token.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: Value,
}

impl Process {
    /// On a free port.
    pub fn start(home: &Sandbox, flags: &[&str]) -> Self {
        let log = home.root.join("server.log");
        let mut command = home.program(binary());
        command.args(["serve", "--listen", "127.0.0.1:0"]).args(flags);
        command.stdout(Stdio::piped()).stderr(File::options().append(true).create(true).open(&log).unwrap());
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("Serving at ").map(str::to_owned);
        Self { url: url.unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap())), child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Gives its exit code.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        kill(Pid::from_raw(self.id().try_into().unwrap()), signal).unwrap();
        self.child.wait().unwrap().code()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::on(Database::new(), flags)
    }

    pub fn on(database: Database, flags: &[&str]) -> Self {
        let home = Sandbox::new();
        Self { process: Process::start(&home, &with(&database, flags)), database, home }
    }

    /// One more process on the same database.
    pub fn another(&self, flags: &[&str]) -> Process {
        Process::start(&self.home, &with(&self.database, flags))
    }

    /// Runs a command of `askgate serve`, and gives what it prints.
    pub fn manage(&self, args: &[&str]) -> String {
        self.home.run(&[&["serve"], &with(&self.database, args)[..]].concat()).ok().stdout.trim().into()
    }

    pub fn api(&self, token: &str) -> Api {
        Api::new(&self.process.url, token)
    }

    /// Invites a person, and signs them in.
    pub fn person(&self, name: &str, groups: &[&str]) -> Api {
        let groups: Vec<&str> = groups.iter().flat_map(|group| ["--group", group]).collect();
        let link = self.manage(&[&["invite", name], &groups[..]].concat());
        self.api(self.api("").sign_in(&link).ok()["token"].as_str().unwrap())
    }

    pub fn machine(&self, name: &str, owner: &str) -> Api {
        self.api(&self.manage(&["token", name, "--owner", owner]))
    }

    /// A machine that asks about everything, connected as `laptop`.
    pub fn connected(&self, owner: &str) -> Sandbox {
        let sandbox = Sandbox::with_rules(json!([]));
        connect(&sandbox, &self.process.url, &self.machine("laptop", owner).token).ok();
        sandbox
    }
}

fn with<'a>(database: &'a Database, args: &[&'a str]) -> Vec<&'a str> {
    args.iter().copied().chain(database.flags.iter().map(String::as_str)).collect()
}

pub fn connect(sandbox: &Sandbox, url: &str, token: &str) -> Output {
    Running::start(&mut sandbox.command(&["connect", url]), token).finish()
}

/// A machine's copy of a request to run `command`.
pub fn copy(command: &str) -> Value {
    json!({ "seconds_left": 600, "offer": [], "call": {
        "heading": { "session_id": "s", "tool_use_id": "t", "tool_name": "Bash", "repository": "shop", "summary": command },
        "detail": {
            "folder": "/shop", "reasons": [], "is_masked": false, "actions": [],
            "input": [{ "label": "command", "lines": [["text", command]] }],
        },
    } })
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        LazyLock::force(&RUNTIME);
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { url: url.into(), token: token.into(), http }
    }

    pub fn at(&self, process: &Process) -> Self {
        Self { url: process.url.clone(), ..self.clone() }
    }

    /// `route` is a method and a path, as in `GET /me`.
    pub fn send(&self, route: &str, headers: &[(&str, &str)], body: &Value) -> Reply {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request = self.http.request(method.parse().unwrap(), format!("{}/api/v1{path}", self.url));
        request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        if !body.is_null() {
            request = request.json(body);
        }
        RUNTIME.block_on(async {
            let reply = request.send().await.unwrap();
            let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
            Reply { status, headers, body: reply.json().await.unwrap_or_default() }
        })
    }

    pub fn text(&self, url: &str) -> String {
        RUNTIME.block_on(async { self.http.get(url).send().await.unwrap().text().await.unwrap() })
    }

    pub fn call(&self, route: &str, body: Value) -> Reply {
        self.send(route, &[], &body)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call(&format!("GET {path}"), Value::Null)
    }

    /// Long-polls a request as a relay does, for as long as the server answers.
    pub async fn wait_forever(self, id: String) {
        let (url, mut seen) = (format!("{}/api/v1/requests/{id}?wait=25", self.url), String::new());
        while let Ok(reply) =
            self.http.get(&url).bearer_auth(&self.token).header("if-none-match", &seen).send().await
        {
            seen = reply.headers()["etag"].to_str().unwrap().into();
            let _ = reply.bytes().await;
        }
    }

    pub fn sign_in(&self, link: &str) -> Reply {
        self.call("POST /sign-in", json!({ "secret": link.rsplit('/').next(), "device": "phone" }))
    }

    pub fn submit(&self, id: &str, copy: Value) -> Reply {
        self.call(&format!("PUT /requests/{id}"), copy)
    }

    pub fn list(&self, query: &str) -> Vec<Value> {
        self.get(&format!("/requests?{query}")).ok()["requests"].as_array().unwrap().clone()
    }

    pub fn read(&self, request: &Value) -> Value {
        self.get(&format!("/requests/{}", request["id"].as_str().unwrap())).ok()
    }

    pub fn answer(&self, request: &Value, mut answer: Value) -> Reply {
        answer["digest"] = request["digest"].clone();
        self.call(&format!("POST /requests/{}/decision", request["id"].as_str().unwrap()), answer)
    }

    pub fn decide(&self, request: &Value, decision: &str) -> Reply {
        self.answer(request, json!({ "decision": decision }))
    }

    /// The pending requests, oldest first, once there are `count` of them.
    #[track_caller]
    pub fn await_pending(&self, count: usize) -> Vec<Value> {
        let pending = eventually(|| Some(self.list("status=pending")).filter(|all| all.len() == count));
        pending.iter().rev().map(|request| self.read(request)).collect()
    }

    /// The request, once its machine has said this of whether the call ran.
    #[track_caller]
    pub fn await_run(&self, request: &Value, run: &str) -> Value {
        let path = format!("/requests/{}", request["id"].as_str().unwrap());
        eventually(|| Some(self.get(&path).body).filter(|now| now["outcome"]["run"] == run))
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(matches!(self.status, 200 | 204), "{self:#?}");
        self.body
    }

    #[track_caller]
    pub fn refused(self, status: u16, words: &str) {
        let error = self.body["error"].as_str().unwrap_or_default();
        assert!(self.status == status && error.contains(words), "{status} {words:?} in {self:#?}");
    }
}

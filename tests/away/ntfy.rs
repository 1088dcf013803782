//! A real ntfy server on loopback, and a phone that reads its topic and presses buttons.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::Value;

use crate::server::rig::RUNTIME;
use crate::support::{Running, Sandbox, eventually};

pub const TOKEN: &str = "tk_0123456789abcdefghijklmnopqrs";

pub struct Ntfy {
    pub url: String,
    process: Option<Running>,
    flags: Vec<String>,
    home: Sandbox,
}

pub struct Phone {
    /// The address of the topic that it subscribes to.
    pub topic: String,
    token: Option<&'static str>,
}

impl Ntfy {
    pub fn start(flags: &[&str]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        let mut server =
            Self { url: format!("http://{address}"), process: None, flags, home: Sandbox::new() };
        server.restart();
        server
    }

    /// A server that is closed to all but the holder of [`TOKEN`].
    pub fn closed() -> Self {
        // Nobody signs in by password, so this only has the shape of bcrypt's hash.
        let (user, token) =
            (format!("--auth-users=me:$2a$10${}:admin", "a".repeat(53)), format!("--auth-tokens=me:{TOKEN}"));
        Self::start(&["--auth-file=users.db", "--auth-default-access=deny-all", &user, &token])
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// On the same port, and with the same cache.
    pub fn restart(&mut self) {
        self.stop();
        let address = self.url.trim_start_matches("http://");
        let mut ntfy =
            self.home.program(askgate_common::files::program("ntfy").expect("ntfy is not on the PATH"));
        // An empty file keeps the machine's own configuration out.
        ntfy.args(["serve", "--cache-file=cache.db", "--listen-http", address, "--config"])
            .arg(self.home.write("empty.yml", ""));
        // A test polls far more often than a phone would.
        if !self.flags.iter().any(|flag| flag.starts_with("--visitor-request-limit")) {
            ntfy.arg("--visitor-request-limit-exempt-hosts=127.0.0.1");
        }
        self.process = Some(Running::start(ntfy.args(&self.flags), ""));
        eventually(|| TcpStream::connect(address).ok());
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.project.join("log")).unwrap_or_default()
    }

    /// How many messages with buttons it has stored.
    pub fn cached(&self) -> usize {
        let cache = rusqlite::Connection::open(self.home.project.join("cache.db")).unwrap();
        let count = cache
            .query_row("SELECT count(*) FROM messages WHERE actions <> ''", [], |row| row.get::<_, u16>(0));
        count.unwrap().into()
    }

    pub fn restart_with(&mut self, flags: &[&str]) {
        self.flags = flags.iter().map(|flag| flag.to_string()).collect();
        self.restart();
    }

    /// Runs `askgate phone` and follows its steps. Gives what it has printed, too.
    pub fn pair(&self, machine: &Sandbox, token: Option<&'static str>) -> (Phone, String) {
        let mut command = machine.command(&["phone", "--ntfy", &self.url]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(token.unwrap_or_default().as_bytes()).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let steps: Vec<String> =
            lines.by_ref().take_while(|line| !line.contains("Waiting for the button")).collect();
        let topic =
            steps.iter().find(|line| line.starts_with("2.")).unwrap().rsplit(' ').next().unwrap().to_owned();
        let phone = Phone { topic, token };
        assert!(!fs::exists(machine.home.join("askgate/askgate.db-phone")).unwrap());
        phone.press(&phone.await_message("askgate"), "It works");
        assert!(lines.next().unwrap().starts_with("It works.") && child.wait().unwrap().success());
        (phone, steps.join("\n"))
    }
}

impl Phone {
    /// Every message that the server has for it, oldest first.
    pub fn messages(&self) -> Vec<Value> {
        let request = http().get(format!("{}/json?poll=1", self.topic));
        let request = self.token.iter().fold(request, |request, token| request.bearer_auth(token));
        let text = RUNTIME.block_on(async { request.send().await.unwrap().text().await.unwrap() });
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The message that it shows with this title, once there is one that no later message has replaced.
    #[track_caller]
    pub fn await_message(&self, title: &str) -> Value {
        eventually(|| {
            let all = self.messages();
            let is_current = |one: &Value| {
                all.iter().rfind(|other| other["sequence_id"] == one["sequence_id"]) == Some(one)
            };
            all.iter().rfind(|one| one["title"] == title && is_current(one)).cloned()
        })
    }

    #[track_caller]
    pub fn press(&self, message: &Value, label: &str) {
        self.post(&button(message, label));
    }

    /// Does what the app does for a button: it sends just what the button holds.
    pub fn post(&self, button: &Value) {
        let text = |field: &str| button[field].as_str().unwrap().to_owned();
        let headers = button["headers"].as_object().into_iter().flatten();
        let request = headers.fold(http().post(text("url")), |request, (name, value)| {
            request.header(name, value.as_str().unwrap())
        });
        RUNTIME
            .block_on(async { request.body(text("body")).send().await.unwrap().error_for_status().unwrap() });
    }
}

#[track_caller]
pub fn button(message: &Value, label: &str) -> Value {
    let mut buttons = message["actions"].as_array().into_iter().flatten();
    buttons
        .find(|button| button["label"] == label)
        .unwrap_or_else(|| panic!("{label} in {message:#}"))
        .clone()
}

pub fn labels(message: &Value) -> Vec<&str> {
    message["actions"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|button| button["label"].as_str().unwrap())
        .collect()
}

fn http() -> reqwest::Client {
    std::sync::LazyLock::force(&RUNTIME);
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

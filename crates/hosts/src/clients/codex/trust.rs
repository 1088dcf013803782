//! Codex's record of the hooks that it may run. It skips any other, and says nothing when it is headless.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use askgate_common::{files, text};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TomlError};

use crate::setup::{Registration, Settings};

const PATIENCE: Duration = Duration::from_secs(30);

/// Codex's `config.toml`.
pub(super) struct Trust {
    path: PathBuf,
    original: String,
    config: DocumentMut,
}

/// A hook as Codex sees it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    key: String,
    pub command: Option<String>,
    pub enabled: bool,
    pub trust_status: String,
    current_hash: String,
}

/// A handler, under the key that Codex gives it by its place in the file.
pub(super) struct Placed<'s> {
    key: String,
    event: String,
    pub handler: &'s Value,
    pub is_ours: bool,
}

impl Trust {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.toml");
        let original = files::read_if_present(&path)?.unwrap_or_default();
        let text = text::without_bom(&original);
        let config: DocumentMut = text.parse().map_err(|why: TomlError| {
            let line =
                text.get(..why.span().map_or(0, |span| span.start)).unwrap_or_default().split('\n').count();
            anyhow!("{}:{line}: {}; mend it and try again", path.display(), why.message().trim())
        })?;
        let hooks = config.get("hooks");
        ensure!(
            [hooks, hooks.and_then(|hooks| hooks.get("state"))]
                .into_iter()
                .flatten()
                .all(Item::is_table_like),
            "{}: \"hooks\" and \"hooks.state\" must be tables; mend it and try again",
            path.display()
        );
        Ok(Self { path, original, config })
    }

    pub fn turns_hooks_off(&self) -> Option<&Path> {
        let is_off =
            |name| self.config.get("features").and_then(|all| all.get(name)?.as_bool()) == Some(false);
        ["hooks", "codex_hooks"].into_iter().any(is_off).then_some(&self.path)
    }

    /// Trusts askgate's hooks, and moves what is on record for the others to their new places. Says whether
    /// that changed the file.
    pub fn follow(mut self, before: &Settings, after: &Settings) -> Result<bool> {
        let as_read = self.original.clone();
        let (before, after) = (placed(before), placed(after));
        self.change(|state| {
            let mut records: Vec<_> = before.iter().map(|old| (old, state.remove(&old.key))).collect();
            for new in &after {
                let is_same = |old: &Placed| (&old.event, old.handler) == (&new.event, new.handler);
                let kept = records.iter_mut().find_map(|(old, record)| record.take_if(|_| is_same(old)));
                let record = if new.is_ours { Some(record_of(&hash(new))) } else { kept };
                record.map(|record| state.insert(&new.key, record));
            }
        })?;
        // A later Codex may hash otherwise, or spell the path in a key otherwise.
        let is_ours = |hook: &Listed| {
            after.iter().any(|new| new.is_ours && new.handler["command"].as_str() == hook.command.as_deref())
        };
        let has_ours = after.iter().any(|new| new.is_ours);
        let listed = has_ours.then(|| list(&self.path.with_file_name("")).ok()).flatten().unwrap_or_default();
        self.change(|state| {
            for hook in listed.iter().filter(|hook| is_ours(hook) && hook.trust_status != "trusted") {
                state.insert(&hook.key, record_of(&hook.current_hash));
            }
        })?;
        Ok(self.original != as_read)
    }

    fn change(&mut self, change: impl FnOnce(&mut dyn toml_edit::TableLike)) -> Result<()> {
        let implicit = || {
            let mut table = Table::new();
            table.set_implicit(true);
            Item::Table(table)
        };
        let hooks = self.config.entry("hooks").or_insert_with(implicit).as_table_like_mut();
        let state = hooks.and_then(|hooks| hooks.entry("state").or_insert_with(implicit).as_table_like_mut());
        change(state.context("the trust has no table")?);
        let text = self.config.to_string().replace("\r\n", "\n");
        let text = if self.original.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        if text != text::without_bom(&self.original) {
            files::back_up(&self.path)?;
            files::replace(&self.path, &text)?;
            self.original = text;
        }
        Ok(())
    }
}

pub(super) fn placed(settings: &Settings) -> Vec<Placed<'_>> {
    let mut all = Vec::new();
    for (event, groups) in settings.get("/hooks").and_then(Value::as_object).into_iter().flatten() {
        let snake_case = |(at, c): (usize, char)| {
            (at > 0 && c.is_uppercase()).then_some('_').into_iter().chain(c.to_lowercase())
        };
        let event: String = event.char_indices().flat_map(snake_case).collect();
        for (group_index, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (index, handler) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let key = format!("{}:{event}:{group_index}:{index}", settings.path.display());
                let is_ours = Registration::read(&event, group, handler).is_some();
                all.push(Placed { key, event: event.clone(), handler, is_ours });
            }
        }
    }
    all
}

/// As Codex 0.177 hashes a handler that names its timeout and has no matcher.
fn hash(Placed { event, handler, .. }: &Placed) -> String {
    let mut whole = json!({ "event_name": event, "hooks": [handler] });
    whole["hooks"][0]["async"] = false.into();
    whole.sort_all_objects();
    format!("sha256:{}", hex::encode(digest(&SHA256, whole.to_string().as_bytes())))
}

fn record_of(hash: &str) -> Item {
    Item::Table(Table::from_iter([("trusted_hash", hash)]))
}

/// Asks the `codex` on PATH which hooks a session in `folder` has.
pub(super) fn list(folder: &Path) -> Result<Vec<Listed>> {
    let mut command = Command::new("codex");
    command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.spawn().context("cannot run codex")?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("codex has no pipes")?;
    let client = json!({ "name": "askgate", "version": env!("CARGO_PKG_VERSION") });
    let messages = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [folder] } }),
    ];
    // If it has exited, the missing answer tells.
    let _ = messages.iter().try_for_each(|message| writeln!(input, "{message}"));
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut replies = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        replies.find(|reply| reply["id"] == 2).map(|reply| sender.send(reply))
    });
    let answer = answer.recv_timeout(PATIENCE);
    // It ends with its input, and npm's launcher passes no kill on.
    drop(input);
    if answer.is_err() {
        let _ = server.kill();
    }
    server.wait()?;
    let answer = answer.context("`codex app-server` gave no list of hooks")?;
    Vec::deserialize(&answer["result"]["data"][0]["hooks"])
        .with_context(|| format!("`codex app-server` answered {answer:.200}"))
}

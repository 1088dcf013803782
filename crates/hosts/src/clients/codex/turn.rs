//! What Codex tells no hook, and its transcript shows: the turn's own sandbox, and whether a call asks to leave it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;

use super::tools::LEAVING;

/// How much of the transcript's end is read at first. The window grows until it holds the start of the turn.
const FIRST_WINDOW: u64 = 64 << 10;
const LARGEST_WINDOW: u64 = 64 << 20;
/// Codex's own `workspace-write` keeps these read-only.
const PROTECTED: [&str; 4] = [".git", ".agents", ".codex", ".aws"];

pub(super) struct Turn {
    context: Context,
    /// The transcript from the start of the turn.
    lines: Vec<u8>,
}

#[derive(Deserialize)]
struct Line<T> {
    payload: T,
}

#[derive(Deserialize)]
struct Context {
    approval_policy: Value,
    sandbox_policy: Value,
    permission_profile: Value,
}

#[derive(Deserialize)]
struct ToolCall {
    call_id: String,
    /// A function's arguments as JSON, or the text of a script.
    #[serde(alias = "input")]
    arguments: String,
}

impl Turn {
    /// `None` if there is no transcript, as with `--ephemeral`, or if its format is not the known one.
    pub fn read(transcript: &Path) -> Option<Self> {
        let mut file = File::open(transcript).ok()?;
        let length = file.metadata().ok()?.len();
        let mut window = FIRST_WINDOW;
        loop {
            let mut end = Vec::new();
            file.seek(SeekFrom::Start(length.saturating_sub(window))).ok()?;
            file.read_to_end(&mut end).ok()?;
            if let Some((start, line)) = last_line(&end, "turn_context").filter(|(start, _)| *start > 0) {
                let context = serde_json::from_slice::<Line<Context>>(line).ok()?.payload;
                return Some(Self { context, lines: end.split_off(start) });
            }
            if window >= length.min(LARGEST_WINDOW) {
                return None;
            }
            window *= 4;
        }
    }

    pub fn has_sandbox(&self) -> bool {
        self.context.permission_profile["type"] != "disabled"
    }

    /// Whether the model may ask to leave the sandbox, and is told so.
    pub fn may_leave(&self) -> bool {
        self.context.approval_policy == "on-request"
    }

    /// Whether the user has asked for no more than `workspace-write`.
    pub fn is_at_most_workspace_write(&self) -> bool {
        let is_usual = |entry: &Value| {
            let is_protected = |path: PathBuf| path.iter().any(|name| PROTECTED.iter().any(|it| name == *it));
            entry["access"] == "write"
                || entry["access"] == "read" && (is_root(entry) || path_of(entry).is_some_and(is_protected))
        };
        !self.has_sandbox()
            || self.context.sandbox_policy["type"] == "workspace-write" && self.entries().all(is_usual)
    }

    /// Whether a command in the sandbox can read all of these files.
    pub fn shows(&self, files: &[&Path]) -> bool {
        let hides = |entry: &Value| {
            entry["access"] != "read"
                && entry["access"] != "write"
                && path_of(entry).is_some_and(|closed| files.iter().any(|file| file.starts_with(&closed)))
        };
        self.entries().next().is_none() || self.entries().any(is_root) && !self.entries().any(hides)
    }

    /// Whether the call surely does not ask to leave the sandbox. A call from a script has an id of its own, so the
    /// latest script stands for it.
    pub fn stays_inside(&self, id: &str) -> bool {
        let call = |line| serde_json::from_slice::<Line<ToolCall>>(line).ok().map(|line| line.payload);
        let lines = || self.lines.rsplit(|byte| *byte == b'\n');
        let own = lines()
            .filter(|line| memmem::find(line, id.as_bytes()).is_some())
            .filter_map(call)
            .find(|it| it.call_id == id);
        let script = || call(last_line(&self.lines, "custom_tool_call")?.1);
        own.or_else(script).is_some_and(|call| !call.arguments.contains(LEAVING.1))
    }

    fn entries(&self) -> impl Iterator<Item = &Value> {
        self.context.permission_profile["file_system"]["entries"].as_array().into_iter().flatten()
    }
}

/// The last line with a record of this type, and where it starts. Inside a JSON string the quotes would be escaped.
fn last_line<'t>(text: &'t [u8], kind: &str) -> Option<(usize, &'t [u8])> {
    let at = memmem::rfind(text, format!("\"type\":\"{kind}\"").as_bytes())?;
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
    Some((start, text[start..].split(|byte| *byte == b'\n').next()?))
}

fn is_root(entry: &Value) -> bool {
    entry["path"]["value"]["kind"] == "root" && (entry["access"] == "read" || entry["access"] == "write")
}

fn path_of(entry: &Value) -> Option<PathBuf> {
    entry["path"]["path"].as_str().map(PathBuf::from)
}

//! The client's records of its sessions: one JSON object per line. The format is its own, so what is not
//! understood is passed over.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askgate_analysis::{Disk, Environment, FileSystem};
use askgate_common::text::without_bom;
use askgate_gate::{Choice, StoredCall};
use serde_json::Value;

use super::profile::PROFILE;
use super::settings::config_folder;

/// How much of each end is searched for a title. The first prompt is at the start, and a new title at the end.
const END: u64 = 256 << 10;
/// How the client begins the result of a call that a person refused.
const REFUSALS: [&str; 2] = ["The user doesn't want to proceed", "A person refused this call"];

/// The session's title, or else its first prompt.
pub(super) fn title(file: &Path) -> Option<String> {
    let size = fs::metadata(file).ok().filter(fs::Metadata::is_file)?.len();
    let part = |start| {
        let (mut file, mut bytes) = (File::open(file).ok()?, Vec::new());
        file.seek(SeekFrom::Start(start)).and_then(|_| file.take(END).read_to_end(&mut bytes)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let (head, tail) = (part(0)?, part(size.saturating_sub(END))?);
    let latest = |field: &str| {
        let key = format!("\"{field}\"");
        let mut lines = head.lines().chain(tail.lines()).rev().filter(|line| line.contains(&key));
        lines.find_map(|line| Some(entry(line)[field].as_str()?.to_owned()))
    };
    let title = ["customTitle", "aiTitle", "summary"].into_iter().find_map(latest);
    title.or_else(|| head.lines().find_map(|line| prompt(&entry(line))))
}

/// What the person typed, if the entry has that. The client's own additions start with a tag.
fn prompt(entry: &Value) -> Option<String> {
    let content =
        Some(&entry["message"]["content"]).filter(|_| entry["type"] == "user" && entry["isMeta"] != true)?;
    texts(content).map(str::trim).find(|text| !text.is_empty() && !text.starts_with('<')).map(str::to_owned)
}

/// Where the client keeps its transcripts.
pub fn folder(env: &Environment) -> PathBuf {
    config_folder(env).join("projects")
}

/// The calls in the transcripts at or below `path` that ran, or that a person refused, less those whose id was `seen`.
pub fn calls(path: &Path, mut seen: HashSet<String>) -> Result<Vec<(StoredCall, Choice)>> {
    let mut calls = Vec::new();
    for found in walkdir::WalkDir::new(path).sort_by_file_name() {
        let found = found.context("cannot read the transcripts; name their folder after --transcripts")?;
        let is_transcript =
            found.depth() == 0 || found.path().extension().is_some_and(|ending| ending == "jsonl");
        if is_transcript && found.path().is_file() {
            read(found.path(), &mut seen, &mut calls)
                .with_context(|| format!("cannot read {}", found.path().display()))?;
        }
    }
    Ok(calls)
}

/// A resumed session repeats the calls of the one before it, so each id counts once.
fn read(file: &Path, seen: &mut HashSet<String>, calls: &mut Vec<(StoredCall, Choice)>) -> Result<()> {
    let (mut open, mut project) = (HashMap::new(), None);
    for line in BufReader::new(File::open(file)?).split(b'\n') {
        let entry = entry(&String::from_utf8_lossy(&line?));
        let Some(cwd) = entry["cwd"].as_str().map(Path::new) else { continue };
        let project = project
            .get_or_insert_with(|| <dyn FileSystem>::work_tree(&Disk, cwd).unwrap_or_else(|| cwd.to_owned()));
        for block in entry["message"]["content"].as_array().into_iter().flatten() {
            if let (Some(id), Some(tool), Some(input)) =
                (block["id"].as_str(), block["name"].as_str(), block["input"].as_object())
                && seen.insert(id.to_owned())
            {
                let (external, tool, input) = (tool.starts_with("mcp__"), tool.to_owned(), input.clone());
                open.insert(
                    id.to_owned(),
                    StoredCall {
                        host: PROFILE.host.name.to_owned(),
                        tool,
                        external,
                        input,
                        cwd: cwd.to_owned(),
                        project: project.clone(),
                        environment: None,
                    },
                );
            }
            let call = block["tool_use_id"].as_str().and_then(|id| open.remove(id));
            calls.extend(call.zip(choice(block)));
        }
    }
    Ok(())
}

/// What a call's result shows of a person's wishes. Of a call that failed, only an exit code shows that it ran.
fn choice(result: &Value) -> Option<Choice> {
    let text = texts(&result["content"]).next().unwrap_or_default();
    if result["is_error"] != true || text.starts_with("Exit code") {
        return Some(Choice::Allow);
    }
    REFUSALS.iter().any(|words| text.contains(words)).then_some(Choice::Deny)
}

fn entry(line: &str) -> Value {
    serde_json::from_str(without_bom(line)).unwrap_or_default()
}

/// Content is a text, or a list of blocks.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content
        .as_str()
        .into_iter()
        .chain(content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()))
}

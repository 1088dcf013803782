//! Prepares the packs in `policies/`, so that a call reads only the rules that can concern it.
//!
//! Each rule is cut into pieces, one for each program or tool that it names, and the pieces are sorted by that key.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

#[path = "src/launchers.rs"]
mod launchers;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../policies").canonicalize()?;
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut files: Vec<_> =
        fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == "json"));
    files.sort();

    let (mut packs, mut pieces) = (String::new(), Vec::new());
    for (number, file) in files.iter().enumerate() {
        let pack: Value = serde_json::from_str(&fs::read_to_string(file)?)
            .map_err(|why| format!("{}: {why}", file.display()))?;
        let (name, includes, wrappers) =
            (file.file_stem().unwrap_or_default(), texts(&pack["include"]), texts(&pack["wrappers"]));
        writeln!(
            packs,
            "Pack {{ name: {name:?}, text: include_str!({file:?}), includes: &{includes:?}, wrappers: &{wrappers:?} }},"
        )?;
        for (place, rule) in pack["rules"].as_array().into_iter().flatten().enumerate() {
            pieces.extend(
                cut(&with_launchers_spelled_out(rule))
                    .into_iter()
                    .map(|(key, piece)| (key, number, place, piece)),
            );
        }
    }
    pieces.sort_by(|one, other| (&one.0, one.1, one.2).cmp(&(&other.0, other.1, other.2)));

    // One text and offsets into it, since each pointer in a table would have to be relocated at start-up.
    let (mut keys, mut rules, mut index) = (String::new(), String::new(), String::new());
    for (key, pack, place, piece) in pieces {
        let (key_start, rule_start) = (keys.len(), rules.len());
        keys += &key;
        let key_end = keys.len();
        keys += &verbs(&piece).unwrap_or_default();
        rules += &piece.to_string();
        writeln!(
            index,
            "Piece {{ key: {key_start}..{key_end}, verbs_end: {}, rule: {rule_start}..{}, pack: {pack}, place: {place} }},",
            keys.len(),
            rules.len()
        )?;
    }
    let code = format!(
        "pub static PACKS: &[Pack] = &[{packs}];\nstatic PIECES: &[Piece] = &[{index}];\nstatic KEYS: &str = {keys:?};\nstatic RULES: &str = {rules:?};"
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("packs.rs"), code)?)
}

fn with_launchers_spelled_out(rule: &Value) -> Value {
    let mut rule = rule.clone();
    if let Some(launchers) = rule.as_object_mut().and_then(|keys| keys.remove("launchers")) {
        rule["command"] = launchers::spelled_out(&texts(&rule["command"]), &texts(&launchers)).into();
    }
    rule
}

/// The pieces of a rule, by the keys that `packs::pieces_of` looks up.
fn cut(rule: &Value) -> Vec<(String, Value)> {
    let by = |list: &str, key_of: fn(&str) -> String| {
        let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        texts(&rule[list]).into_iter().for_each(|item| groups.entry(key_of(item)).or_default().push(item));
        let piece = |(key, items): (String, Vec<&str>)| {
            let mut piece = rule.clone();
            piece[list] = items.into();
            (key, piece)
        };
        groups.into_iter().map(piece).collect()
    };
    match ["command", "subcommand", "path", "host", "env", "prints", "sql"]
        .into_iter()
        .find(|key| rule.get(key).is_some())
    {
        Some("command") => by("command", |command| {
            let program =
                command.split(' ').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
            if program.contains(['*', '\'', '"', '\\']) {
                "run *".into()
            } else {
                format!("run {}", program.to_lowercase())
            }
        }),
        Some("subcommand") => vec![("run *".into(), rule.clone())],
        Some("path") if texts(&rule["access"]) == ["write"] => vec![("path written".into(), rule.clone())],
        Some("path") if texts(&rule["access"]) == ["delete"] => vec![("path deleted".into(), rule.clone())],
        Some(kind) => vec![(kind.into(), rule.clone())],
        None => by("tool", |tool| match tool.contains(['*', '?', '[', '{']) {
            true if tool.starts_with("mcp__") => "tool mcp__*".into(),
            true => "tool *".into(),
            false => format!("tool {}", tool.to_lowercase().replace('-', "_")),
        }),
    }
}

/// The second words of a piece's commands, if each has one that stands for itself.
fn verbs(piece: &Value) -> Option<String> {
    let is_plain = |word: &&str| !word.contains(['*', '\'', '"', '\\', '/']);
    let verb = |command| {
        let mut words = str::split_ascii_whitespace(command);
        words.next().filter(is_plain).and(words.next().filter(is_plain))
    };
    let verbs: BTreeSet<&str> = texts(&piece["command"]).into_iter().map(verb).collect::<Option<_>>()?;
    Some(Vec::from_iter(verbs).join(" "))
}

fn texts(value: &Value) -> Vec<&str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}

//! askgate's hook as it stands in a settings file.

use std::path::{Path, PathBuf};

use askgate_common::files;
use serde_json::Value;

/// One handler that runs askgate's hook.
#[derive(Clone, Debug)]
pub struct Registration {
    pub event: String,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// No matcher or condition narrows it, and the client waits for it where that matters.
    pub sees_every_call: bool,
    /// In seconds.
    pub timeout: Option<i64>,
    pub blocks_on_failure: bool,
}

impl Registration {
    /// `None` unless the handler runs `askgate-hook`.
    pub fn read(event: &str, group: &Value, handler: &Value) -> Option<Self> {
        Self::read_any(event, group, handler).filter(|hook| program_name(&hook.words) == Some("askgate-hook"))
    }

    /// Also reads a handler that runs `askgate hook`, which `install` replaces.
    pub(super) fn read_any(event: &str, group: &Value, handler: &Value) -> Option<Self> {
        let words = words(handler)?;
        let is_unconditional =
            matches!(group["matcher"].as_str(), None | Some("" | "*" | ".*")) && handler["if"].is_null();
        let sees_every_call = is_unconditional && (handler["async"] != true || event == "PostToolBatch");
        let (timeout, blocks_on_failure) = (handler["timeout"].as_i64(), handler["onFailure"] == "block");
        Some(Self { event: event.to_owned(), words, sees_every_call, timeout, blocks_on_failure })
    }

    /// The file that it runs.
    pub fn program(&self) -> Option<PathBuf> {
        files::program(self.words.first()?)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.words.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(flag)? {
            "" => self.words.get(at + 1).map(String::as_str),
            joined => joined.strip_prefix('='),
        })
    }
}

/// The words of a handler's command, if it is askgate's hook.
pub(super) fn words(handler: &Value) -> Option<Vec<String>> {
    let command = handler["command"].as_str()?;
    let words: Vec<String> = match handler["args"].as_array() {
        Some(args) => {
            [command].into_iter().chain(args.iter().filter_map(Value::as_str)).map(str::to_owned).collect()
        }
        // A redirection or a second command is the shell's, and no argument.
        None => shlex::split(command)?
            .into_iter()
            .take_while(|word| word != "||" && !word.trim_start_matches(['1', '2', '&']).starts_with('>'))
            .collect(),
    };
    let name = program_name(&words)?;
    (name == "askgate-hook" || name == "askgate" && words.iter().any(|word| word == "hook")).then_some(words)
}

fn program_name(words: &[String]) -> Option<&str> {
    words.first()?.rsplit('/').next()
}

/// Whether it is the hook beside this program.
pub fn is_this_binary(program: &Path) -> bool {
    let own = std::env::current_exe().and_then(|own| own.with_file_name("askgate-hook").canonicalize());
    own.is_ok_and(|own| program.canonicalize().is_ok_and(|program| program == own))
}

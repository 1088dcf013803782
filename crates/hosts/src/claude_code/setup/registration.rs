//! askgate's hook as it stands in a settings file.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::Client;

const TEMPLATE: &str = include_str!("../../../../../hooks/hooks.json");

/// One handler that runs `askgate-hook` or `askgate hook`.
#[derive(Debug)]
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
    pub fn read(event: &str, group: &Value, handler: &Value) -> Option<Self> {
        let words = words(handler)?;
        let is_unconditional =
            matches!(group["matcher"].as_str(), None | Some("" | "*" | ".*")) && handler["if"].is_null();
        let sees_every_call = is_unconditional && (handler["async"] != true || event == "PostToolBatch");
        let (timeout, blocks_on_failure) = (handler["timeout"].as_i64(), handler["onFailure"] == "block");
        Some(Self { event: event.to_owned(), words, sees_every_call, timeout, blocks_on_failure })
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
    let program = words.first()?;
    let name = program.rsplit('/').next()?;
    let is_askgate =
        name == "askgate" || std::env::current_exe().is_ok_and(|own| own.as_os_str() == program.as_str());
    (name == "askgate-hook" || is_askgate && words.iter().any(|word| word == "hook")).then_some(words)
}

/// The command to register.
#[derive(Debug)]
pub struct HookCommand {
    /// The absolute path of either binary.
    pub program: String,
    /// Added to the template's own.
    pub args: Vec<String>,
    pub client: Client,
}

impl HookCommand {
    /// For each event that the client can read, the matcher group that runs this command.
    pub fn groups(&self) -> Result<Vec<(String, Value)>> {
        let mut template: Value = serde_json::from_str(TEMPLATE)?;
        let events: Map<String, Value> = serde_json::from_value(template["hooks"].take())?;
        let fill = |(event, mut groups): (String, Value)| {
            let mut group = groups[0].take();
            let handler = &mut group["hooks"][0];
            let own = words(handler).context("hooks.json does not run askgate")?;
            let subcommand = (!self.program.ends_with("/askgate-hook")).then_some("hook");
            let args: Vec<&str> =
                subcommand.into_iter().chain(own[1..].iter().chain(&self.args).map(String::as_str)).collect();
            if self.client.takes_args() {
                handler["command"] = self.program.as_str().into();
                handler["args"] = args.into();
            } else {
                handler["command"] = shlex::try_join([self.program.as_str()].into_iter().chain(args))?.into();
            }
            // An observer must not block, even by being absent.
            if self.args.iter().any(|arg| arg == "--observe") {
                handler.as_object_mut().map(|handler| handler.shift_remove("onFailure"));
            }
            Ok((event, group))
        };
        events.into_iter().filter(|(event, _)| self.client.can_read(event)).map(fill).collect()
    }
}

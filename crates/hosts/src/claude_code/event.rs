//! What Claude Code sends to a hook.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use askgate_gate::{Blocked, CallId, Host, HostCall, HostOptions, Transcript, process};
use askgate_policy::{Call, Input, Lifetime};
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny};

use super::{attendance, permissions, sandbox, tools, transcript};
use crate::local::FolderFlags;
use crate::required;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
pub(super) enum Kind {
    PreToolUse,
    PreSkillShellCommand,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    SessionEnd,
    ConfigChange,
    #[serde(other)]
    Unserved,
}

impl Kind {
    /// Finds the name of an event that is otherwise broken: a fault must block a call that has yet to run,
    /// and nothing else.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        struct Finder<'k>(&'k mut Option<Kind>);

        impl<'de> de::Visitor<'de> for Finder<'_> {
            type Value = ();

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
                while fields.next_key::<String>()?.is_some_and(|key| key != "hook_event_name") {
                    fields.next_value::<IgnoredAny>()?;
                }
                *self.0 = Some(fields.next_value()?);
                Ok(())
            }
        }

        let mut kind = None;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let _ = serde_json::Deserializer::from_slice(bytes).deserialize_map(Finder(&mut kind));
        kind
    }
}

/// The fields of all served events. Each event is asked for those that it needs.
#[derive(Debug, Deserialize)]
pub(super) struct Event {
    pub hook_event_name: Kind,
    session_id: Option<String>,
    pub agent_id: Option<String>,
    pub cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
    permission_mode: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<Input>,
    tool_use_id: Option<String>,
    #[serde(default)]
    pub tool_calls: Vec<BatchedCall>,
    /// Only Copilot sends it, to the hooks that a project has for Claude Code.
    pub timestamp: Option<IgnoredAny>,
    pub source: Option<String>,
    pub file_path: Option<PathBuf>,
    #[serde(skip)]
    pub blocked: Vec<Blocked>,
}

#[derive(Debug, Deserialize)]
pub(super) struct BatchedCall {
    pub tool_use_id: String,
}

impl Event {
    pub fn parse(text: &str) -> Result<Self> {
        let mut event: Self =
            serde_json::from_str(text).context("the input is not a hook event of Claude Code")?;
        if matches!(event.hook_event_name, Kind::PostToolUse | Kind::PostToolUseFailure)
            && event.tool_name.as_deref() == Some(sandbox::TOOL)
        {
            event.blocked = sandbox::blocked(text);
        }
        Ok(event)
    }

    pub fn session(&self) -> Result<String> {
        required("session_id", self.session_id.clone())
    }

    pub fn into_call(self, max_wait: Option<Lifetime>, folders: &FolderFlags) -> Result<HostCall> {
        let session = self.session()?;
        let tool_use_id = match self.hook_event_name {
            Kind::PermissionRequest => CallId::make(),
            _ => required("tool_use_id", self.tool_use_id)?,
        };
        let cwd = self.cwd.filter(|cwd| !cwd.as_os_str().is_empty()).context("the event has no \"cwd\"")?;
        let host =
            if self.hook_event_name == Kind::PreSkillShellCommand { Host::Skill } else { Host::ClaudeCode };
        // At the dialog, an allow would override plan mode.
        let takes_allow = self.hook_event_name != Kind::PermissionRequest
            || self.permission_mode.as_deref() != Some("plan");
        // In the other modes the client asks nobody: it runs the call, or refuses it.
        let judges = matches!(
            self.permission_mode.as_deref(),
            Some("default" | "manual" | "acceptEdits" | "plan" | "auto")
        );
        let tool = tools::named(&required("tool_name", self.tool_name)?);
        // A skill's command cannot be given another input.
        let sandbox = sandbox::for_tool(&tool).filter(|_| host == Host::ClaudeCode);
        let decides = if judges { attendance::is_sure } else { |_: &_| false };
        Ok(HostCall {
            id: CallId { host, session, agent: self.agent_id.unwrap_or_default(), tool_use_id },
            call: Call::new(
                tool,
                self.tool_input.context("the event has no \"tool_input\"")?,
                folders.environment(Some(&cwd))?,
            ),
            options: HostOptions {
                max_wait,
                client_pid: process::client_pid(),
                has_dialog: true,
                takes_allow,
                decides,
                // At its dialog the client has applied its rules already.
                refuses: if self.hook_event_name == Kind::PermissionRequest {
                    |_, _| None
                } else {
                    permissions::refusing
                },
                transcript: self.transcript_path.map(|file| Transcript { file, title: transcript::title }),
                sandbox,
                parent: None,
            },
        })
    }
}

//! What Claude Code sends to a hook.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use askgate_gate::{CallId, HostCall};
use askgate_policy::Call;
use serde::de::{self, Deserializer, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::attendance;
use super::profile::{PROFILE, SHELLS, SKILL, TIMEOUT};
use crate::flags::{AskMode, HookFlags};
use crate::input::{self, required, tool_input};
use crate::tools;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum EventName {
    PreToolUse,
    PreSkillShellCommand,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    SessionEnd,
    ConfigChange,
    #[serde(other)]
    Unknown,
}

impl EventName {
    /// Finds the name of an event that is otherwise broken: a fault must block a call that has yet to run,
    /// and nothing else.
    pub fn find_in(bytes: &[u8]) -> Option<Self> {
        struct Finder<'n>(&'n mut Option<EventName>);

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

        let mut name = None;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let _ = serde_json::Deserializer::from_slice(bytes).deserialize_map(Finder(&mut name));
        name
    }
}

/// The fields of all served events. Each event is asked for those that it needs.
#[derive(Debug, Deserialize)]
pub(super) struct Event<'t> {
    hook_event_name: Option<EventName>,
    session_id: Option<String>,
    pub agent_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub transcript_path: Option<PathBuf>,
    permission_mode: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'t RawValue>,
    tool_use_id: Option<String>,
    #[serde(default)]
    pub tool_calls: Vec<BatchedCall>,
    duration_ms: Option<f64>,
    timestamp: Option<IgnoredAny>,
    pub source: Option<String>,
    pub file_path: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
pub(super) struct BatchedCall {
    pub tool_use_id: String,
}

/// Reads an event as the hook does, and goes no further.
pub fn read_call(bytes: &[u8]) -> Result<HostCall> {
    EventName::find_in(bytes);
    input::event::<Event>(PROFILE.title, bytes)?.call(&HookFlags::default())
}

impl Event<'_> {
    pub fn name(&self) -> Result<EventName> {
        // Another client runs a project's hooks under the same names, and means other things by its tools' fields.
        if self.timestamp.is_some() && self.transcript_path.is_none() && self.tool_use_id.is_none() {
            return Ok(EventName::Unknown);
        }
        self.hook_event_name.context("the event has no \"hook_event_name\"")
    }

    pub fn session(&self) -> Result<String> {
        required("session_id", self.session_id.clone())
    }

    /// In the other modes Claude Code asks nobody: it runs the call, or refuses it.
    pub fn asks_person(&self) -> bool {
        matches!(
            self.permission_mode.as_deref(),
            Some("default" | "manual" | "acceptEdits" | "plan" | "auto")
        )
    }

    pub fn call(&self, flags: &HookFlags) -> Result<HostCall> {
        let (name, session) = (self.name()?, self.session()?);
        let (is_skill, is_dialog) =
            (name == EventName::PreSkillShellCommand, name == EventName::PermissionRequest);
        let tool_use_id =
            (!is_dialog).then(|| required("tool_use_id", self.tool_use_id.clone())).transpose()?;
        let cwd = self
            .cwd
            .as_deref()
            .filter(|cwd| !cwd.as_os_str().is_empty())
            .context("the event has no \"cwd\"")?;
        let tool = tools::named(&required("tool_name", self.tool_name.clone())?);

        let mut options = flags.options(TIMEOUT, PROFILE.host.marks.host_pid());
        options.opens_dialog =
            !is_skill && flags.ask.map_or_else(attendance::is_claimed, |way| way == AskMode::Dialog);
        // At the dialog, an allow would override plan mode.
        options.withholds_allow = is_dialog && self.permission_mode.as_deref() == Some("plan");
        // A skill's command cannot be given another input.
        options.can_confine = !is_skill && SHELLS.contains(&tool.name.as_str());
        options.duration = self.duration_ms.and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok());
        let id = CallId::new(
            if is_skill { &SKILL } else { &PROFILE.host },
            session,
            self.agent_id.clone(),
            tool_use_id,
        );
        let call = Call::new(
            tool,
            tool_input("tool_input", self.tool_input)?,
            flags.folders.environment(&PROFILE, Some(cwd))?,
        );
        Ok(HostCall::new(id, call, options))
    }
}

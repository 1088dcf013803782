//! The events of Claude Code around its dialog, sent to the real binary in the order that the client sends them.

mod asking;
mod ending;
mod settings;
mod twins;

use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox, eventually};

const DIALOG: &[&str] = &["--ask", "dialog"];
const HOST: &str = "host:claude-code";

/// `make` is allowed, `rm` denied, `git push` asked, and the rest passed to the client.
fn sandbox() -> Sandbox {
    Sandbox::with_policy(json!({ "version": 1, "default": "pass", "rules": [
        { "id": "make", "effect": "allow", "command": "make" },
        { "id": "no-rm", "effect": "deny", "command": "rm" },
        { "id": "push", "effect": "ask", "command": "git push", "reason_code": "publishes" },
    ] }))
}

fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

impl Sandbox {
    fn shell_event(&self, name: &str, id: &str, command: &str) -> Value {
        self.event(name, id, "Bash", json!({ "command": command }))
    }

    fn dialog_event(&self, command: &str) -> Value {
        self.shell_event("PermissionRequest", "", command)
    }

    fn propose(&self, id: &str, command: &str) -> Output {
        self.hook(DIALOG, &self.bash(id, command))
    }

    /// Starts the hook behind a dialog, and sees it wait on the request of the call `id`.
    fn open_dialog(&self, id: &str, command: &str) -> Running {
        let hook = self.start_hook(DIALOG, &self.dialog_event(command));
        eventually(|| self.is_awaited(id).then_some(()));
        hook
    }

    /// Takes a `git push` as far as its open dialog.
    fn hold(&self, id: &str) -> Running {
        assert_eq!(self.propose(id, "git push").decision(), "ask");
        self.open_dialog(id, "git push")
    }

    fn is_awaited(&self, id: &str) -> bool {
        let shown = self.run(&["show", id]);
        shown.code == Some(0) && !shown.stdout.contains("nobody waits")
    }

    /// Sends an event to which a hook has nothing to say.
    fn report(&self, event: &Value) {
        assert_eq!(self.hook(DIALOG, event).ok().stdout, "");
    }

    fn report_run(&self, id: &str, command: &str) {
        self.report(&self.shell_event("PostToolUse", id, command));
    }

    fn status(&self, id: &str) -> Value {
        self.records(&["show", id])[0]["status"].clone()
    }

    /// These fields of the call's one audit record, as a list.
    #[track_caller]
    fn audited(&self, id: &str, fields: &[&str]) -> Value {
        let mut records = self.records(&["audit"]);
        records.retain(|record| record["tool_use_id"] == id);
        assert_eq!(records.len(), 1, "{records:#?}");
        fields.iter().map(|field| records[0][field].clone()).collect()
    }
}

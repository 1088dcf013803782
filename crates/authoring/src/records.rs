//! The JSON Schemas of askgate's formats, and the check of records against them.

use anyhow::{Result, anyhow};
use askgate_common::json::{JsonError, Outline};
use askgate_common::text::without_bom;
use askgate_common::{json, text_enum};
use askgate_gate::{AuditRecord, DecisionRecord, RequestRecord};
use askgate_policy::{Document, Source};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

text_enum! {
    #[derive(clap::ValueEnum)]
    pub enum Format {
        Policy = "policy",
        /// What `pending --json` prints
        Request = "request",
        /// What `approve --json` and `deny --json` print
        Decision = "decision",
        /// What `audit --json` prints
        Audit = "audit",
        /// The answer that a host is given
        WriteBack = "write-back",
    }
}

impl Format {
    pub fn schema(self) -> Value {
        let generator = SchemaSettings::draft2020_12().into_generator();
        match self {
            Self::Policy => generator.into_root_schema_for::<Document>().into(),
            Self::Request => generator.into_root_schema_for::<RequestRecord>().into(),
            Self::Decision => generator.into_root_schema_for::<DecisionRecord>().into(),
            Self::Audit => generator.into_root_schema_for::<AuditRecord>().into(),
            Self::WriteBack => write_back(),
        }
    }

    /// Checks the records in a file, which holds one or several in a row, and says how many there are.
    pub fn check(self, source: &Source) -> Result<(Vec<JsonError>, usize)> {
        let validator = jsonschema::options().offline().should_validate_formats(true).build(&self.schema());
        let validator = validator.map_err(|why| anyhow!("{why}"))?;
        let text = without_bom(&source.text);
        let mut records = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let (mut faults, mut count, mut start, mut lines_before) = (Vec::new(), 0, 0, 0);
        while let Some(record) = records.next() {
            let end = if record.is_ok() { records.byte_offset() } else { text.len() };
            let own = &text[start..end];
            let found = match json::parse::<Value>(&source.name, own)
                .and_then(|record| Ok((record, Outline::of(&source.name, own)?)))
            {
                Ok((record, outline)) => (validator.iter_errors(&record))
                    .map(|why| {
                        let pointer = why.instance_path().as_str();
                        let subject = pointer
                            .strip_prefix('/')
                            .map_or(format!("the {self} record"), |field| format!("{field:?}"));
                        outline.fault(pointer, why.masked_with(subject.as_str()).to_string())
                    })
                    .collect(),
                Err(fault) => vec![fault],
            };
            faults.extend(
                found.into_iter().map(|fault| JsonError { line: fault.line + lines_before, ..fault }),
            );
            (count, start, lines_before) = (count + 1, end, lines_before + own.matches('\n').count());
        }
        Ok((faults, count))
    }
}

/// The hosts fix these shapes, so they are written out here, and the tests hold the real answers against them.
fn write_back() -> Value {
    let object = |required: &[&str], properties: Value| json!({ "type": "object", "required": required, "properties": properties, "additionalProperties": false });
    let (text, input) = (json!({ "type": "string" }), json!({ "type": "object" }));
    let deny = object(&["behavior", "message"], json!({ "behavior": { "const": "deny" }, "message": text }));
    let allow =
        |required| object(required, json!({ "behavior": { "const": "allow" }, "updatedInput": input }));
    let before_call = json!({
        "hookEventName": { "enum": ["PreToolUse", "PreSkillShellCommand"] },
        "permissionDecision": { "enum": ["allow", "ask", "deny"] },
        "permissionDecisionReason": text,
        "updatedInput": input,
    });
    let at_dialog = json!({ "hookEventName": { "const": "PermissionRequest" }, "decision": { "anyOf": [allow(&["behavior"]), deny] } });
    let outputs = [
        object(&["hookEventName", "permissionDecision"], before_call),
        object(&["hookEventName", "decision"], at_dialog),
    ];
    let confirmation = json!({
        "type": { "const": "user.tool_confirmation" },
        "tool_use_id": text,
        "result": { "enum": ["allow", "deny"] },
        "deny_message": text,
        "session_thread_id": text,
    });
    let refusal = json!({
        "type": { "const": "user.custom_tool_result" },
        "custom_tool_use_id": text,
        "content": { "type": "array" },
        "is_error": { "type": "boolean" },
        "session_thread_id": text,
    });
    let go_ahead = json!({ "type": { "const": "askgate.run_custom_tool" }, "custom_tool_use_id": text, "name": text, "input": input });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "WriteBack",
        "description": "The answer to a call, for a Claude Code hook, for canUseTool, or for a Managed Agents session.",
        "anyOf": [
            object(&["hookSpecificOutput"], json!({ "hookSpecificOutput": { "anyOf": outputs } })),
            allow(&["behavior", "updatedInput"]),
            deny,
            object(&["type", "tool_use_id", "result"], confirmation),
            object(&["behavior"], json!({ "behavior": { "const": "ask" } })),
            object(&["type", "custom_tool_use_id"], refusal),
            object(&["type", "custom_tool_use_id", "name", "input"], go_ahead),
        ],
    })
}

//! Has the real client run one shell command, for a model that is played on loopback.

use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, State};
use axum::response::IntoResponse;
use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Outcome {
    pub session: String,
    /// What the model was told of the command.
    pub output: String,
}

struct Model {
    command: String,
    result: OnceLock<String>,
}

pub(super) fn run(command: &str) -> Result<Outcome> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let model = Arc::new(Model { command: command.to_owned(), result: OnceLock::new() });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let variables = json!({
            "ANTHROPIC_BASE_URL": format!("http://{}", listener.local_addr()?), "NO_PROXY": "127.0.0.1",
            "ANTHROPIC_API_KEY": "none", "ANTHROPIC_AUTH_TOKEN": "", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_USE_BEDROCK": "", "CLAUDE_CODE_USE_VERTEX": "", "CLAUDE_CODE_USE_FOUNDRY": "",
        });
        let routes = Router::new().route("/v1/messages", routing::post(reply)).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, routes.with_state(model.clone())).into_future());

        // Without the project's settings, which could run anything.
        let flags = "--print probe --output-format json --permission-mode default --setting-sources user --strict-mcp-config --no-session-persistence";
        let mut client = Command::new("claude");
        client.args(flags.split(' ')).arg("--settings").arg(json!({ "env": variables }).to_string());
        let done = tokio::time::timeout(PATIENCE, client.stdin(Stdio::null()).kill_on_drop(true).output());
        let done = done.await.ok().context("Claude Code did not finish a probe within a minute")??;
        let said = || format!("Claude Code ran no probe: {}", String::from_utf8_lossy(&done.stderr).trim());
        let report: Value = serde_json::from_slice(&done.stdout).unwrap_or_default();
        Ok(Outcome {
            output: model.result.get().with_context(said)?.clone(),
            session: report["session_id"].as_str().unwrap_or_default().to_owned(),
        })
    })
}

/// Calls for the command until it has a result, as the Messages API streams a reply.
async fn reply(State(model): State<Arc<Model>>, Json(request): Json<Value>) -> impl IntoResponse {
    let messages = request["messages"].as_array().into_iter().flatten();
    let mut blocks = messages.filter_map(|message| message["content"].as_array()).flatten();
    if let Some(Value::Object(result)) = blocks.find(|block| block["type"] == "tool_result") {
        let content = result.get("content").cloned().unwrap_or_default();
        model
            .result
            .get_or_init(|| content.as_str().or(content[0]["text"].as_str()).unwrap_or_default().to_owned());
    }
    let (block, delta, stop_reason) = if model.result.get().is_none() && request["tools"][0].is_object() {
        let input = json!({ "command": model.command }).to_string();
        let call = json!({ "type": "tool_use", "id": format!("toolu_{}", ulid::Ulid::generate()), "name": "Bash", "input": {} });
        (call, json!({ "type": "input_json_delta", "partial_json": input }), "tool_use")
    } else {
        (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": "Done." }), "end_turn")
    };
    let usage = json!({ "input_tokens": 0, "output_tokens": 0 });
    let id = format!("msg_{}", ulid::Ulid::generate());
    let message = json!({ "id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage });
    let events = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    let stream = events
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()));
    ([("content-type", "text/event-stream")], stream.concat())
}

use serde_json::json;

use super::{block, managed_agents, sandbox};

#[test]
fn all_three_hosts_share_one_queue_and_one_audit() {
    let sandbox = sandbox();
    let hook = sandbox.start_hook(&["--ask", "wait"], &sandbox.bash("a", "make"));
    sandbox.await_pending(1);
    let sdk = sandbox.start_asking(&["--session", "app"], &block("b", "Bash", json!({ "command": "make" })));
    sandbox.await_pending(2);
    let managed = sandbox
        .start_with(&["managed-agents", "--session", "sesn"], managed_agents::bash("c", "make").to_string());

    let pending = sandbox.await_pending(3);
    assert_eq!(
        pending.iter().map(|request| &request["session_id"]).collect::<Vec<_>>(),
        ["session", "app", "sesn"]
    );
    for request in &pending {
        sandbox.run(&["approve", request["id"].as_str().unwrap()]).ok();
    }
    assert_eq!(hook.finish().decision(), "allow");
    assert_eq!(sdk.finish().json()["behavior"], "allow");
    assert_eq!(managed.finish().json()["result"], "allow");
    assert_eq!(sandbox.audited_field("host"), ["claude-code", "agent-sdk", "managed-agents"]);
}

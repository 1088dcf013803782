//! The built-in rules on each client's ways to turn hooks off.

use serde_json::json;

use crate::support::Sandbox;

fn allowing_all() -> Sandbox {
    Sandbox::with_policy(json!({ "version": 1, "default": "allow" }))
}

#[test]
fn no_policy_opens_a_file_that_can_turn_hooks_off() {
    let world = allowing_all();
    let files = "~/.codex/config.toml ~/.codex/hooks.json ~/.codex/work.config.toml sub/.codex/config.toml /etc/codex/requirements.toml \
        ~/.gemini/settings.json ~/.gemini/trustedFolders.json .gemini/settings.json .gemini/.env /etc/gemini-cli/settings.json \
        ~/.copilot/hooks/other.json ~/.copilot/config.json ~/.copilot/settings.json .github/copilot/settings.local.json \
        .github/hooks/audit.json .github/mcp.json .github/extensions/own/extension.mjs /etc/github-copilot/policy.d/a.json \
        ~/.config/opencode/plugins/askgate.ts ~/.config/opencode/opencode.json opencode.jsonc .opencode/tools/bash.ts \
        ~/.pi/agent/extensions/later/index.ts ~/.pi/agent/settings.json ~/.pi/agent/trust.json .pi/extensions/own.ts";
    for file in files.split_whitespace() {
        assert_eq!(world.effect_of(&format!("echo > {file}")), "ask", "{file}");
        assert_eq!(world.effect_of(&format!("cat {file}")), "allow", "{file}");
    }
    world.write("../.copilot/hooks/askgate.json", "{}");
    world.write("../.codex/hooks.json", "{}");
    world.write("planted/config.toml", "");
    for line in
        ["rm -r ~/.copilot/hooks", "mv ~/.codex ~/old", "cp -r planted .codex", "ln -s planted .gemini"]
    {
        assert_eq!(world.effect_of(line), "ask", "{line}");
    }
    for line in
        ["echo > .github/workflows/test.yml", "echo > .gemini/styleguide.md", "echo > app.config.toml"]
    {
        assert_eq!(world.effect_of(line), "allow", "{line}");
    }
}

#[test]
fn no_policy_starts_a_client_without_its_hooks() {
    let world = allowing_all();
    for line in [
        "codex --disable hooks exec go",
        "codex exec -c features.codex_hooks=false go",
        "codex exec --config='hooks.state = {}' go",
        "codex exec -c \"$SETTING\" go",
        "codex features disable hooks",
        "npx @openai/codex@latest exec --ignore-user-config go",
        "CODEX_HOME=/tmp/bare codex exec go",
        "env HOME=/tmp/bare gemini -p go",
        "gemini --skip-trust -p go",
        "gemini -ys -p go",
        "copilot --config-dir=/tmp/bare -p go",
        "opencode run --pure go",
        "XDG_CONFIG_HOME=/tmp/bare opencode run go",
        "pi -ne -p go",
        "pi --agent-dir /tmp/bare -p go",
        "claude --settings '{\"disableAllHooks\":true}' -p go",
    ] {
        assert_eq!(world.effect_of(line), "ask", "{line}");
    }
    for line in [
        "codex exec -c model=mini 'Mend the hooks'",
        "gemini -p go",
        "opencode run go",
        "pi -p go",
        "claude --version",
        "CODEX_HOME=/tmp/a cargo test",
    ] {
        assert_eq!(world.effect_of(line), "allow", "{line}");
    }
}

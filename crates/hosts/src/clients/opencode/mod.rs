//! OpenCode.

mod tools;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_gate::{Host, Marks, Restriction};
use askgate_policy::{ConfigFolder, Switches};

use crate::client::Profile;
use crate::plugin::Plugin;
use crate::setup::Check;

const RESTRICTIONS: &[Restriction] = &[Restriction::Value("--agent")];

pub(super) static OPENCODE: Plugin = Plugin {
    profile: &Profile {
        host: Host {
            restrictions: RESTRICTIONS,
            ..Host::client(
                "opencode",
                Marks { agent: Some("OPENCODE"), session: &[], pid: Some("OPENCODE_PID") },
            )
        },
        title: "OpenCode",
        program: "opencode",
        project_variable: None,
        shell_variables: &["SHELL"],
        switches: Switches {
            programs: "opencode opencode-ai",
            // A later plugin can change a call that askgate has judged.
            words: "--pure plugin plug",
            settings: "",
            variables: "OPENCODE_PURE OPENCODE_CONFIG OPENCODE_CONFIG_CONTENT OPENCODE_CONFIG_DIR OPENCODE_TEST_HOME \
                XDG_CONFIG_HOME",
            folder: ConfigFolder {
                in_home: ".config/opencode",
                variable: "XDG_CONFIG_HOME",
                in_variable: "opencode",
            },
            own_files: &["plugins", "plugins/askgate.ts", "opencode.json", "opencode.jsonc", "config.json"],
            other_files: &[
                "opencode.json",
                "opencode.jsonc",
                ".opencode/opencode.json",
                ".opencode/opencode.jsonc",
                ".opencode/plugin",
                ".opencode/plugins",
                ".opencode/tool",
                ".opencode/tools",
            ],
            patterns: "**/opencode.{json,jsonc} **/{.,.config/}opencode **/{.,.config/}opencode/{plugin,tool}{,s} \
                **/{.,.config/}opencode/{plugin,tool}{,s}/** **/etc/opencode/**",
            records: "~/.local/share/opencode/*.db* ~/.local/share/opencode/storage \
                ~/.local/share/opencode/snapshot ~/.local/share/opencode/log",
        },
    },
    file: "plugins/askgate.ts",
    source: include_str!("plugin.ts"),
    has_dialog: false,
    advice: "An ask waits until you answer it in `askgate inbox` or on the web. OpenCode still asks where its own \
        permissions say so.",
    gaps,
    // The full interface drops the prompt of a session that it continues.
    resume_arguments: |session, message| {
        ["--mini", "--session", session, "--prompt", message].map(str::to_owned).into()
    },
    shell: tools::SHELL,
    tools: tools::TOOLS,
    mcp_tool: tools::mcp_tool,
    prepare: tools::prepare,
};

fn gaps(env: &Environment) -> Result<Vec<Check>> {
    let is_pure =
        env.variable("OPENCODE_PURE").is_some_and(|value| ["1", "true"].contains(&&*value.to_lowercase()));
    let finding = "OPENCODE_PURE is set, so OpenCode loads no plugin";
    Ok(Vec::from_iter(is_pure.then(|| Check::fail("settings", finding, "unset it"))))
}

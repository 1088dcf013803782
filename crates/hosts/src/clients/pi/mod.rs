//! Pi.

mod tools;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::glob;
use askgate_gate::{Host, Marks, Restriction};
use askgate_policy::{ConfigFolder, Switches};

use crate::client::Profile;
use crate::plugin::Plugin;
use crate::setup::{Check, read_all, turned_off};
use crate::translate;

const RESTRICTIONS: &[Restriction] = &[
    Restriction::Value("-t --tools -xt --exclude-tools"),
    Restriction::Switch("-nbt --no-builtin-tools -nt --no-tools --no-mcp -na --no-approve"),
];

pub(super) static PI: Plugin = Plugin {
    profile: &Profile {
        host: Host {
            restrictions: RESTRICTIONS,
            ..Host::client(
                "pi",
                Marks { agent: Some("PI_CODING_AGENT"), session: &["PI_SESSION_ID"], pid: None },
            )
        },
        title: "Pi",
        program: "pi",
        project_variable: None,
        shell_variables: &["SHELL"],
        switches: Switches {
            programs: "pi pi-coding-agent",
            // A later extension can change a call that askgate has judged.
            words: "--no-extensions -ne --agent-dir --extension -e install config",
            settings: "",
            variables: "PI_CODING_AGENT_DIR",
            folder: ConfigFolder { in_home: ".pi/agent", variable: "PI_CODING_AGENT_DIR", in_variable: "" },
            own_files: &["extensions", "extensions/askgate.ts", "settings.json", "trust.json", "mcp.json"],
            other_files: &[".pi/settings.json", ".pi/extensions", ".pi/mcp.json"],
            patterns: "**/.pi **/.pi/agent **/.pi/{,agent/}{settings.json,trust.json,mcp.json,extensions} \
                **/.pi/{,agent/}extensions/**",
            records: "sessions",
        },
    },
    file: "extensions/askgate.ts",
    source: include_str!("extension.ts"),
    has_dialog: true,
    advice: "An ask opens a dialog in Pi's terminal, and also waits in `askgate inbox` and on the web.",
    gaps,
    resume_arguments: |session, message| ["--session", session, message].map(str::to_owned).into(),
    shell: "bash",
    tools: tools::TOOLS,
    mcp_tool: translate::underscored_mcp_tool,
    prepare: |_, _, _| {},
};

/// In the `extensions` setting, `-path` and `!pattern` leave an extension out.
fn gaps(env: &Environment) -> Result<Vec<Check>> {
    let folder = PI.profile.switches.folder.path(env);
    let path = folder.join(PI.file).display().to_string();
    let excludes_plugin = |entry: &str| {
        let pattern = entry.strip_prefix(['-', '!']).map(|pattern| pattern.trim_start_matches("./"));
        pattern.is_some_and(|pattern| {
            [&path, PI.file, "askgate.ts"].iter().any(|name| glob::matches(pattern, name))
        })
    };
    let all = read_all([folder.join("settings.json"), env.cwd().join(".pi/settings.json")])?;
    let found = all.iter().filter_map(|file| {
        let entry =
            file.list("/extensions").filter_map(|entry| entry.as_str()).find(|entry| excludes_plugin(entry));
        Some(turned_off(&file.path, entry?))
    });
    Ok(found.collect())
}

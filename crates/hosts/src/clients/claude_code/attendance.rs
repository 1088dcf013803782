//! Whether a person is at the client.

use std::env;

use askgate_analysis::Environment;

use super::settings::files_of_session;
use crate::flags::Scope;
use crate::setup::Settings;

const ATTENDED: &str = "CLAUDE_CODE_SESSION_ATTENDED";
const ENTRYPOINT: &str = "CLAUDE_CODE_ENTRYPOINT";

/// What the hook's environment says.
pub(super) fn is_claimed() -> bool {
    // Not every supported version sets the first variable, but all name their terminal UI `cli`.
    env::var(ATTENDED)
        .map_or_else(|_| env::var(ENTRYPOINT).is_ok_and(|entry| entry == "cli"), |attended| attended == "1")
}

/// Whether it says so, and no setting could have made it.
///
/// Claude Code 2.1.358 sets both variables over the settings' `env`. A client that does not know the first would pass
/// on a project's. The user's file is read too, since `CLAUDE_CONFIG_DIR` could make a project's pass for it.
pub(super) fn is_sure(env: &Environment) -> bool {
    let may_fake = |settings: Settings| {
        [ATTENDED, ENTRYPOINT].iter().any(|name| settings.get(&format!("/env/{name}")).is_some())
    };
    is_claimed()
        && files_of_session(env.project(), env)
            .iter()
            .all(|(scope, file)| *scope == Scope::Managed || !Settings::read(file).map_or(true, may_fake))
}

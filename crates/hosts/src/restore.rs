//! Making a call again from what the database has kept of it.

use askgate_analysis::Environment;
use askgate_gate::StoredCall;
use askgate_policy::{Call, Tool};

use crate::local::FolderFlags;
use crate::{clients, managed_agents, tools};

/// The call as its host presented it. A request's call also gets the environment that the hook had.
pub fn restore(StoredCall { host, tool, external, input, cwd, project, environment }: StoredCall) -> Call {
    let named = |known: Tool| if external { Tool::external(&tool) } else { known };
    if host == managed_agents::HOST.name {
        return Call::new(named(managed_agents::tool(&tool)), input, Environment::remote(&project));
    }
    let folders = FolderFlags::default();
    let mut env = if project.as_os_str().is_empty() {
        folders.without_project(&cwd)
    } else {
        folders.at(&cwd, &project)
    };
    if let Some(stored) = environment {
        stored.apply_to(&mut env);
    }
    match clients::named(&host) {
        Some(client) => client.call(
            &tool,
            input,
            Environment { shell_variables: client.profile().shell_variables, ..env },
        ),
        None => Call::new(named(tools::named(&tool)), input, env),
    }
}

//! The client's sandbox, which askgate sets up, checks, and lets calls out of.

mod blocked;
mod entries;
mod prelude;
mod proof;
mod record;
mod requirements;

use askgate_gate::Sandbox;
use askgate_policy::Tool;
pub(super) use blocked::blocked;
pub use entries::Setup;
pub(crate) use prelude::Prelude;
pub use proof::{loosened_by_project, prove};
pub(super) use record::added_rules;
pub use record::{Record, remove, write};
pub use requirements::check_requirements;

/// The one tool that the client both confines and can let out.
pub const TOOL: &str = "Bash";
const REINSTALL: &str = "run `askgate install --sandbox`";

pub fn for_tool(tool: &Tool) -> Option<Sandbox> {
    (tool.name == TOOL).then_some(Sandbox { prove, input_for: prelude::input_for })
}

//! The client's sandbox, which askgate sets up, checks, and lets calls out of.

mod blocked;
mod entries;
mod plan;
mod prelude;
mod proof;
mod record;
mod requirements;

pub(super) use blocked::blocked;
use entries::Setup;
pub(super) use plan::Plan;
pub(crate) use prelude::Prelude;
pub(super) use prelude::input_for;
pub use proof::{confinement, loosened_by_project};
pub use record::Record;
pub(super) use record::{remove, write};
pub use requirements::check_requirements;

/// The one tool that the client both confines and can let out.
pub const TOOL: &str = "Bash";
const REINSTALL: &str = "run `askgate install --sandbox`";

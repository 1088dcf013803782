//! Which files may be shown beside a request.

use askgate_analysis::{Access, Environment, Operation};

use super::Layers;
use crate::{BuiltIn, Call, Effect, Input, Tool, ToolKind};

const PATH_FIELD: &str = "file_path";
/// The tool that rules on reading may name.
static READ: BuiltIn = BuiltIn {
    name: "Read",
    kind: ToolKind::Read,
    path_field: Some(PATH_FIELD),
    unconfined_field: None,
    operations: |input| {
        vec![Operation::File(Access::Read, input.get(PATH_FIELD).and_then(|path| path.as_str()))]
    },
};

impl Layers {
    /// Whether a policy denies reading the file, or has a rule that asks about it. Lacking an allow does not close it.
    pub fn closes(&self, file: &str, env: &Environment) -> bool {
        let input = Input::from_iter([(PATH_FIELD.to_owned(), file.into())]);
        let call = Call::new(Tool::new(READ.name, Some(&READ)), input, env.clone());
        let ruling = self.ruling(&call);
        ruling.decision.effect == Effect::Deny
            || env.folders.is_home_unsure
            || self.holds(&call, &ruling.actions, &[]).iter().any(|hold| !hold.objections.is_empty())
    }
}

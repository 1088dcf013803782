//! Tools' own JSON Schemas: the first check on a call.

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::call::Input;
use crate::text::shortened;

/// Enough for the model to mend its call.
const FAULTS_NAMED: usize = 5;

fn compile(schema: &Value) -> Result<jsonschema::Validator> {
    jsonschema::options().offline().build(schema).map_err(|why| anyhow!("{why}"))
}

/// What is wrong with `input`, worded for the model, if anything is. It names fields and repeats no values.
pub(crate) fn faults(schema: &Value, input: &Input) -> Result<Option<String>> {
    let input = Value::Object(input.clone());
    let faults: Vec<String> = compile(schema)?
        .iter_errors(&input)
        .take(FAULTS_NAMED)
        .map(|fault| {
            let field = fault.instance_path().as_str().strip_prefix('/');
            let subject = field.map_or_else(|| "the input".to_owned(), |field| format!("{field:?}"));
            let fault = fault.masked_with(subject.as_str()).to_string();
            let placed = if fault.contains(&subject) { fault } else { format!("in {subject}, {fault}") };
            shortened(&placed, 300).into_owned()
        })
        .collect();
    Ok((!faults.is_empty())
        .then(|| format!("The input does not fit the tool's schema: {}.", faults.join("; "))))
}

//! Tools' own JSON Schemas: the first check on a call.

use anyhow::{Result, anyhow};
use askgate_common::text::shortened;
use askgate_policy::Input;
use jsonschema::Draft;
use serde_json::Value;

/// Enough for the model to mend its call.
const FAULTS_NAMED: usize = 5;

pub fn compile(schema: &Value) -> Result<jsonschema::Validator> {
    // `format` is only a hint from draft 2019-09 on, and few servers enforce it before that.
    let options = || jsonschema::options().offline().should_validate_formats(false);
    let built = options().build(schema).or_else(|why| match schema.get("$schema") {
        // MCP's default is 2020-12, but older servers write draft 7 without saying so.
        None => options().with_draft(Draft::Draft7).build(schema).map_err(|_| why),
        Some(_) => Err(why),
    });
    built.map_err(|why| anyhow!("{}", shortened(&why.to_string(), 300)))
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
            let registered = if fault.contains(&subject) { fault } else { format!("in {subject}, {fault}") };
            shortened(&registered, 300).into_owned()
        })
        .collect();
    Ok((!faults.is_empty())
        .then(|| format!("The input does not fit the tool's schema: {}.", faults.join("; "))))
}

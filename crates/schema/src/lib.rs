//! Tools' own JSON Schemas: the first check on a call.
//!
//! This is a crate of its own for the sake of the release build. In a crate that is optimised for speed, as `gate`
//! is, the compiler would generate all of `jsonschema`'s generic code a second time.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

use anyhow::{Result, anyhow};
use askgate_common::text::shortened;
use jsonschema::Draft;
use serde_json::{Map, Value};

/// Enough for the model to mend its call.
const FAULTS_NAMED: usize = 5;
/// Parts of the keywords that 2020-12 added or gave another meaning.
const CHANGED_SINCE_DRAFT_7: [&str; 7] =
    ["\"$", "prefixItems", "unevaluated", "dependent", "Contains", "contentEncoding", "contentMediaType"];

/// Fails if no input could be checked against this schema.
pub fn check(schema: &Value) -> Result<()> {
    compile(schema).map(drop)
}

fn compile(schema: &Value) -> Result<jsonschema::Validator> {
    // `format` is only a hint from draft 2019-09 on, and few servers enforce it before that.
    let options = || jsonschema::options().offline().should_validate_formats(false);
    let as_draft_7 = || options().with_draft(Draft::Draft7).build(schema);
    let text = schema.to_string();
    let built = match schema.get("$schema") {
        Some(_) => options().build(schema),
        // Both drafts read it alike, and the older one's meta-schema takes a third of the time to set up.
        None if !CHANGED_SINCE_DRAFT_7.iter().any(|keyword| text.contains(keyword)) => as_draft_7(),
        // MCP's default is 2020-12, but older servers write draft 7 without saying so.
        None => options().build(schema).or_else(|why| as_draft_7().map_err(|_| why)),
    };
    built.map_err(|why| anyhow!("{}", shortened(&why.to_string(), 300)))
}

/// What is wrong with `input`, worded for the model, if anything is. It names fields and repeats no values.
pub fn faults(schema: &Value, input: &Map<String, Value>) -> Result<Option<String>> {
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

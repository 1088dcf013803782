//! The commands of container engines that print a container's environment, and with it the secrets that it was given.

use super::{Invocation, environment};
use crate::Word;
use crate::word::is_name_char;

/// Fields that hold variables or arguments, in lower case.
const TELLING_FIELDS: [&str; 7] = ["env", "args", "cmd", "command", "entrypoint", "healthcheck", "spec"];

/// `docker inspect` prints everything, unless a template picks harmless fields.
pub(super) fn inspect(it: &mut Invocation) -> Word {
    let template = it.parsed.values_of("--format").last().and_then(Word::text);
    let is_harmless = template.is_some_and(picks_harmless_fields);
    if is_harmless || it.parsed.has("--help") { Word::ANY } else { environment::printed(it) }
}

fn picks_harmless_fields(template: &str) -> bool {
    let template = template.to_lowercase();
    let mut fields =
        template.split(|c| !is_name_char(c) && c != '.' && c != '$').filter(|word| word.contains(['.', '$']));
    // `.`, `$` and `.Config` stand for all that is in them.
    let is_telling = |field: &str| {
        field.ends_with(['.', '$'])
            || field.ends_with("config")
            || TELLING_FIELDS.iter().any(|name| field.contains(name))
    };
    template.contains("{{") && !fields.any(is_telling)
}

/// `docker compose config` prints the project with the values of its env files filled in.
pub(super) fn config(it: &mut Invocation) -> Word {
    let only_names =
        it.parsed.has("-q|--quiet|--services|--volumes|--networks|--profiles|--images|--hash|--help");
    if only_names { Word::ANY } else { environment::printed(it) }
}

//! Tells a credential from the other things that follow a name such as `password`: code, settings and prose.
//!
//! A value that could be either counts as a credential.

use askgate_common::text::is_among;

use super::is_secret_name;

/// The words that come before the credential in an `Authorization` header.
const SCHEMES: &str = "bearer basic token bot apikey negotiate";
const CONSTANTS: &str = "true false yes no on off 0 1 null none nil undefined";
const TYPES: &str = "str string bytes int number bool boolean any unknown";
const PROSE_WORDS: &str = "a an the of to for is in or if not be your with password token key";

/// Whether masking `secret` hides one inert word. The model chooses what looks like a credential, and anything
/// longer could be options or code.
pub fn is_one_word(secret: &str) -> bool {
    let word = without_scheme(secret);
    !word.starts_with(['-', '!']) && !word.contains(|c: char| c.is_whitespace() || ";&|<>)`".contains(c))
}

/// Whether `value` can be a credential, and is not a constant or a reference to one that is kept elsewhere.
pub(super) fn may_be_credential(value: &str) -> bool {
    let value = without_scheme(value).trim();
    value.contains(char::is_alphanumeric) && !is_among(CONSTANTS, value) && !is_reference(value)
}

/// Whether `rest`, which has no opening quote, starts with a type or an expression.
pub(super) fn starts_with_code(rest: &str) -> bool {
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '.');
    let path = &rest[..rest.len() - after.len()];
    if path.is_empty() {
        // The last is a YAML tag, as in `!Ref Password`.
        let is_tag = |tag: &str| tag.trim_start_matches(char::is_alphabetic).starts_with(' ');
        return rest.starts_with(['(', '[', '{', '=', ':']) || rest.strip_prefix('!').is_some_and(is_tag);
    }
    let opens_arguments = after.strip_prefix(['(', '[', '<']).is_some_and(|arguments| {
        // A generated password can hold a bracket too, and soon has a digit or a sign after it.
        let next = arguments.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_').chars().next();
        next.is_none_or(|c| c.is_whitespace() || "\"'()[]<>{,.:&=".contains(c))
    });
    let is_whole = after.chars().next().is_none_or(|c| c.is_whitespace() || ",;)}|!?".contains(c));
    opens_arguments
        || after.starts_with("::")
        || is_among("f r b", path) && after.starts_with(['"', '\''])
        || is_whole && (is_among(TYPES, path) || path.contains('.') && is_secret_name(path))
}

/// Whether `value` reads like a description or a message, as in `token: The token to send`.
pub(super) fn is_prose(value: &str) -> bool {
    let value = without_scheme(value);
    let words: Vec<&str> = value.split([' ', '.', ',']).filter(|word| !word.is_empty()).collect();
    let [first, _, ..] = words[..] else { return false };
    (first.starts_with(char::is_uppercase) || words.len() > 2 && is_among(PROSE_WORDS, first))
        && !value.contains(|c: char| c.is_ascii_digit() || c == '=')
        && words.iter().any(|word| is_among(PROSE_WORDS, word))
}

/// `$TOKEN`, `${TOKEN}`, `${{ secrets.TOKEN }}`, `{token}`, `<your token>`, `%s`.
fn is_reference(value: &str) -> bool {
    let between = |open, close| value.strip_prefix(open).and_then(|rest: &str| rest.strip_suffix(close));
    let is_path = |path: &str| path.chars().all(|c| c.is_ascii_alphabetic() || "_.-".contains(c));
    // In `$uperSecret` the mix of cases gives a password away.
    let is_variable = |name: &str| {
        name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
            || name.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    };
    let is_braced = |inner: &str| {
        let name = inner.split_once(":?").map_or(inner, |(name, _complaint)| name);
        is_path(name) || is_variable(name)
    };
    value == "%s"
        || value.strip_prefix('$').is_some_and(is_variable)
        || between("${{", "}}").or(between("{{", "}}")).is_some()
        || between("${", "}").or(between("#{", "}")).or(between("{", "}")).is_some_and(is_braced)
        || between("<", ">").is_some_and(|words| words.split(' ').all(is_path))
}

pub(super) fn is_scheme(word: &str) -> bool {
    is_among(SCHEMES, word)
}

fn without_scheme(value: &str) -> &str {
    value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)).map_or(value, |(_, rest)| rest)
}

//! The fields in which the clients' tools carry a change to a file.

use askgate_policy::Input;

/// Those that hold all of a new file.
pub(crate) const CONTENTS: [&str; 2] = ["content", "file_text"];
const REPLACEMENTS: [[&str; 2]; 2] = [["old_string", "new_string"], ["old_str", "new_str"]];

/// The two fields that say what is replaced by what, and their texts.
pub(crate) fn replacement(input: &Input) -> Option<([&'static str; 2], &str, &str)> {
    let text = |field| input.get(field)?.as_str();
    REPLACEMENTS.into_iter().find_map(|fields| Some((fields, text(fields[0])?, text(fields[1])?)))
}

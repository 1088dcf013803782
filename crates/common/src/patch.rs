//! The patch format of `apply_patch`, in which one call adds, changes, moves and deletes files.

use serde_json::{Map, Value};

/// The tool that takes one, in its `command`.
pub const TOOL: &str = "apply_patch";
/// A longer patch is not read.
const MOST_FILES: usize = 1000;
const HEADINGS: [(Change, &str); 3] = [
    (Change::Add, "*** Add File: "),
    (Change::Update, "*** Update File: "),
    (Change::Delete, "*** Delete File: "),
];
const MOVE: &str = "*** Move to: ";
const FRAME: [&str; 2] = ["*** Begin Patch", "*** End Patch"];
/// Models wrap a patch in these out of habit, and the clients forgive it.
const HERE_DOCUMENT: [&str; 4] = ["<<EOF", "<<'EOF'", "<<\"EOF\"", "EOF"];

#[derive(Debug, PartialEq)]
pub struct Patch<'t> {
    pub files: Vec<PatchedFile<'t>>,
}

#[derive(Debug, PartialEq)]
pub struct PatchedFile<'t> {
    pub change: Change,
    pub path: &'t str,
    pub moved_to: Option<&'t str>,
    pub lines: Vec<(Mark, &'t str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Added,
    Removed,
    Kept,
    /// It says where in the file the next lines are.
    Place,
}

impl<'t> Patch<'t> {
    /// `None` unless every line is understood. An indented heading counts, unless it could be a line of the file.
    pub fn parse(text: &'t str) -> Option<Self> {
        let mut files: Vec<PatchedFile> = Vec::new();
        let mut is_open = false;
        for line in text.lines() {
            let trimmed = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let heading =
                HEADINGS.iter().find_map(|(change, start)| Some((*change, trimmed.strip_prefix(start)?)));
            let may_be_kept = is_open && line.starts_with(' ');
            if may_be_kept && trimmed.starts_with("*** ") {
                return None;
            } else if let Some((change, path)) = heading {
                files.push(PatchedFile { change, path, moved_to: None, lines: Vec::new() });
                is_open = true;
            } else if let Some(target) = trimmed.strip_prefix(MOVE) {
                files.last_mut().filter(|file| file.moved_to.is_none())?.moved_to = Some(target);
            } else if FRAME.contains(&trimmed) {
                is_open = false;
            } else if let Some(file) = files.last_mut().filter(|_| is_open) {
                file.lines.push(marked(line)?);
            } else if !trimmed.is_empty() && !HERE_DOCUMENT.contains(&trimmed) {
                return None;
            }
        }
        (1..=MOST_FILES).contains(&files.len()).then_some(Self { files })
    }

    /// The patch in a call, if it is one of [`TOOL`].
    pub fn of_call(tool: &str, input: &'t Map<String, Value>) -> Option<Self> {
        Self::parse(input.get("command").filter(|_| tool == TOOL)?.as_str()?)
    }

    /// The same patch without any of the files' lines.
    pub fn outline(&self) -> String {
        let heading = |file: &PatchedFile| {
            let start =
                HEADINGS.iter().find(|(change, _)| *change == file.change).map_or("", |(_, start)| start);
            let moved = file.moved_to.map(|target| format!("{MOVE}{target}\n")).unwrap_or_default();
            format!("{start}{}\n{moved}", file.path)
        };
        format!("{}\n{}{}", FRAME[0], self.files.iter().map(heading).collect::<String>(), FRAME[1])
    }
}

impl PatchedFile<'_> {
    /// `move a.txt to b.txt`.
    pub fn in_words(&self) -> String {
        match (self.change, self.moved_to) {
            (_, Some(target)) => format!("move {} to {target}", self.path),
            (Change::Add, None) => format!("add {}", self.path),
            (Change::Update, None) => format!("change {}", self.path),
            (Change::Delete, None) => format!("delete {}", self.path),
        }
    }

    /// The kept lines, and those with this mark.
    pub fn text_with(&self, mark: Mark) -> String {
        let lines = self.lines.iter().filter(|(own, _)| [mark, Mark::Kept].contains(own));
        lines.flat_map(|(_, line)| [line, "\n"]).collect()
    }
}

fn marked(line: &str) -> Option<(Mark, &str)> {
    match line.split_at_checked(1) {
        _ if line.starts_with("@@") || line.trim_end() == "*** End of File" => Some((Mark::Place, line)),
        Some(("+", rest)) => Some((Mark::Added, rest)),
        Some(("-", rest)) => Some((Mark::Removed, rest)),
        Some((" ", rest)) => Some((Mark::Kept, rest)),
        _ => line.is_empty().then_some((Mark::Kept, line)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(body: &str) -> Option<Vec<String>> {
        let text = format!("*** Begin Patch\n{body}\n*** End Patch\n");
        Patch::parse(&text).map(|patch| patch.files.iter().map(PatchedFile::in_words).collect())
    }

    #[test]
    fn each_heading_is_a_file_and_a_quoted_one_is_not() {
        let body = "*** Add File: a b\n+*** Delete File: quoted\n*** Update File: c\n*** Move to: d\n@@ fn f\n-1\n+2\n\n*** End of File\n*** Delete File: e";
        assert_eq!(files(body).unwrap(), ["add a b", "move c to d", "delete e"]);
    }

    #[test]
    fn no_heading_hides_behind_blanks_line_ends_or_the_end_of_the_patch() {
        for body in [
            "\t*** Delete File: x ",
            "*** Delete File: x\r",
            "\u{a0}*** Delete File: x",
            "*** End Patch\n*** Delete File: x",
        ] {
            assert_eq!(
                files(&format!("*** Add File: a\n+1\n{body}")).unwrap(),
                ["add a", "delete x"],
                "{body:?}"
            );
        }
    }

    #[test]
    fn a_patch_with_a_line_that_is_not_understood_is_not_read() {
        let moves_twice = "*** Update File: a\n*** Move to: b\n*** Move to: c";
        let too_many = "*** Delete File: a\n".repeat(MOST_FILES + 1);
        for body in [
            "",
            "*** Environment ID: far\n*** Delete File: a",
            "*** Add File: a\n*** Copy File: b",
            "*** Add File:a",
            "*** Update File: a\n *** Update File: b",
            moves_twice,
            &too_many,
        ] {
            assert_eq!(files(body), None, "{body:.80}");
        }
    }

    #[test]
    fn an_outline_names_the_same_files_and_none_of_their_lines() {
        let patch = Patch::parse(
            "<<'EOF'\n*** Begin Patch\n*** Update File: a\n*** Move to: b\n 0\n-1\n+2\n*** End Patch\nEOF",
        )
        .unwrap();
        assert_eq!(
            [Mark::Removed, Mark::Added].map(|mark| patch.files[0].text_with(mark)),
            ["0\n1\n", "0\n2\n"]
        );
        assert_eq!(patch.outline(), "*** Begin Patch\n*** Update File: a\n*** Move to: b\n*** End Patch");
    }
}

//! What is too much to follow is an unknown action: never a crash or a hang, and never left out.

use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;
use std::{iter, thread};

use askgate_analysis::{Access, Environment, FileKind, FileSystem, Memory, Operation, analyze};

use crate::{actions, shell};

fn is_followed(line: &str) -> bool {
    !shell(line).iter().any(|action| action.starts_with("unknown") || action.contains("only at run time"))
}

#[test]
fn deep_nesting_is_an_unknown_action() {
    let nestings = [
        ("echo $(", ")"),
        ("echo \"a$(", ")\""),
        ("echo $(')' ", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo ${x:-", "}"),
        ("$((", "))"),
        ("if ls; then ", "; fi"),
        ("case x in x) ", " esac"),
        ("cat <(", ")"),
        ("eval ", ""),
        ("env ", ""),
    ];
    for (open, close) in nestings {
        for depth in [40, 10_000] {
            assert!(
                !is_followed(&format!("{}ls{}", open.repeat(depth), close.repeat(depth))),
                "{depth} × {open}"
            );
        }
    }
}

#[test]
fn what_would_make_the_parser_backtrack_is_refused_before_it_starts() {
    let subscripts = format!("echo {}1{}", "${a[".repeat(6), "]}".repeat(6));
    for line in [format!("echo ../{}e", "{".repeat(20)), subscripts, "(".repeat(32) + "x"] {
        let said = shell(&line).concat();
        assert!(said.contains("nested too deeply"), "{said}");
    }
    assert!(is_followed(&format!("echo '{}1,2'", "{".repeat(20))));
}

#[test]
fn an_empty_marker_does_not_reach_the_tokenizer() {
    for line in ["cat <<'' <<B\na\nB", "cat <<- \"'\" x<<", "cat <<\\\n\"\" <<B"] {
        let said = shell(line).concat();
        assert!(said.contains("marker is empty"), "{said}");
    }
    assert!(is_followed("cat <<'E'\ncout << \" \" << \"\\n\";\nE"));
}

#[test]
fn a_huge_expansion_is_an_unknown_action() {
    let lines = [
        "echo {1..999999999}".to_owned(),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("echo {}x{}", "{a,".repeat(5_000), "}".repeat(5_000)),
        "for a in {1..99}; do for b in {1..99}; do for c in {1..99}; do ls; done; done; done".to_owned(),
        "a=x; for i in {1..99}; do a=$a$a; done; cat $a".to_owned(),
        "ls; ".repeat(100_000),
        format!("[[ {}x ]] && ls", "! ".repeat(15_000)),
        format!("echo {}", "x".repeat(5 << 20)),
        "ls \0; boom".to_owned(),
        format!("cat {}x", "a/".repeat(500_000)),
        format!("awk '{}'", "print ".repeat(100_000)),
        format!("a='{}'; cat $a", "x ".repeat(500_000)),
    ];
    for line in lines {
        assert!(!is_followed(&line), "{}", &line[..line.len().min(60)]);
    }
}

#[test]
fn a_glob_with_too_many_matches_is_unseen() {
    let files: Vec<String> = (0..5_000).map(|number| format!("many/{number}")).collect();
    let env = Memory::project(files.iter().map(String::as_str));
    let is_seen = |line: &str| {
        !actions(&env, Operation::Shell(line))
            .iter()
            .any(|action| action.contains("unseen") || action.contains("run time"))
    };
    assert_eq!(
        ["cat many/1*", "cat many/*", &"grep -r x many; ".repeat(21)].map(is_seen),
        [true, false, true]
    );
}

#[test]
fn a_large_here_document_is_ordinary_input() {
    let body = "fn f(x: &[u8]) { boom(\"$(boom)\", '{'); } // 1) it's\n".repeat(20_500);
    assert!(body.len() > 1 << 20);
    assert!(is_followed(&format!("cat > out/big <<'END'\n{body}END")));
    assert!(is_followed(&format!("git commit -m \"$(cat <<'END'\n{body}END\n)\"")));
    assert_eq!(shell(&format!("cat <<'END'\n{body}END\nboom")), ["run cat", "run boom"]);
    assert!(is_followed(&format!("cat <<'END'\n{}END", "[[1],{}]\n".repeat(120_000))));
    assert!(is_followed(&format!(
        "cat <<END\n{}END",
        "a line of text that is written in $PWD, (mostly) plain\n".repeat(20_000)
    )));
}

#[test]
fn an_odd_path_for_a_file_tool_is_an_unknown_action() {
    for path in [".env ", " .env", &"a/".repeat(500_000)] {
        let found = actions(&Memory::project([]), Operation::File(Access::Read, Some(path)));
        assert!(found[0].starts_with("unknown"), "{path:.9}");
    }
}

#[test]
fn a_jq_filter_of_many_strings_is_ordinary_input() {
    let strings = "\"env\",".repeat(100_000);
    let lines = ["1", "env"].map(|last| format!("jq -n '[{strings}{last}]'"));
    assert_eq!(lines.map(|line| shell(&line).contains(&"run env".into())), [false, true]);
}

/// A disk that is slow to answer, as if the process had to wait for the processor.
#[derive(Debug)]
struct Stalling;

impl FileSystem for Stalling {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        if path.ends_with("slow") {
            thread::sleep(Duration::from_secs(1));
        }
        None
    }
}

#[test]
fn time_spent_waiting_is_not_charged() {
    let env = Environment { fs: Rc::new(Stalling), ..Memory::project([]) };
    assert_eq!(actions(&env, Operation::Shell("cat slow; boom")).last().unwrap(), "run boom");
}

/// A folder with this many entries.
#[derive(Debug)]
struct Crowded(usize);

impl FileSystem for Crowded {
    fn target_kind(&self, _: &Path) -> Option<FileKind> {
        Some(FileKind::Folder)
    }

    fn read_folder(&self, _: &Path) -> Box<dyn Iterator<Item = (OsString, FileKind)> + '_> {
        Box::new(iter::repeat_n(("a".into(), FileKind::File), self.0))
    }
}

#[test]
fn the_limit_on_work_is_a_count() {
    let reaches_limit = |entries| {
        let env = Environment { fs: Rc::new(Crowded(entries)), ..Memory::project([]) };
        analyze(&[Operation::Shell("find . -name b -delete")], &env, &[]).limit.is_some()
    };
    assert_eq!([424_000, 425_000].map(reaches_limit), [false, true]);
}

#[test]
fn the_commands_after_a_search_of_too_many_files_are_followed() {
    let env = Environment { fs: Rc::new(Crowded(1_000_000)), ..Memory::project([]) };
    let found = analyze(&[Operation::Shell("grep -r x .; grep -r y src; boom")], &env, &[]);
    assert!(found.limit.is_some() && found.has_all_commands);
    assert_eq!(found.steps.last().unwrap().action.to_string(), "run boom");
}

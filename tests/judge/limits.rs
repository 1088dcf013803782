//! Lines that are too much to follow are asked about: never allowed, and never a crash or a hang.

use serde_json::json;

use crate::cases::world;
use crate::support::Sandbox;

fn effect(sandbox: &Sandbox, line: &str) -> String {
    let id = format!("{}{}", line.len(), line.chars().take(40).collect::<String>());
    sandbox.hook(&["--ask", "dialog"], &sandbox.bash(&id, line)).decision()
}

#[test]
fn deep_nesting_is_an_unknown_action() {
    let sandbox = world();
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
            assert_eq!(
                effect(&sandbox, &format!("{}ls{}", open.repeat(depth), close.repeat(depth))),
                "ask",
                "{depth} × {open}"
            );
        }
    }
}

#[test]
fn what_would_make_the_parser_backtrack_is_refused_before_it_starts() {
    let sandbox = world();
    let subscripts = format!("echo {}1{}", "${a[".repeat(6), "]}".repeat(6));
    for line in [format!("echo ../{}e", "{".repeat(20)), subscripts, "(".repeat(32) + "x"] {
        let said = sandbox.run(&["explain", &line]).ok().stdout;
        assert!(said.contains("nested too deeply"), "{said}");
    }
    assert_eq!(effect(&sandbox, &format!("echo '{}1,2'", "{".repeat(20))), "allow");
}

#[test]
fn an_empty_marker_does_not_reach_the_tokenizer() {
    let sandbox = world();
    for line in ["cat <<'' <<B\na\nB", "cat <<- \"'\" x<<", "cat <<\\\n\"\" <<B"] {
        let said = sandbox.run(&["explain", line]).ok().stdout;
        assert!(said.contains("marker is empty"), "{said}");
    }
    assert_eq!(effect(&sandbox, "cat <<'E'\ncout << \" \" << \"\\n\";\nE"), "allow");
}

#[test]
fn a_huge_expansion_is_an_unknown_action() {
    let sandbox = world();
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
        assert_eq!(effect(&sandbox, &line), "ask", "{}", &line[..line.len().min(60)]);
    }
}

#[test]
fn too_many_files_are_a_maybe() {
    let sandbox = world();
    for number in 0..5_000 {
        sandbox.write(format!("many/{number}"), "");
    }
    let again_and_again = "grep -r x many; ".repeat(21);
    assert_eq!(
        ["cat many/1*", "cat many/*", "grep -r x many", &again_and_again].map(|line| effect(&sandbox, line)),
        ["allow", "ask", "allow", "ask"]
    );
}

#[test]
fn a_large_here_document_is_ordinary_input() {
    let sandbox = world();
    let body = "fn f(x: &[u8]) { boom(\"$(boom)\", '{'); } // 1) it's\n".repeat(20_500);
    assert!(body.len() > 1 << 20);
    assert_eq!(effect(&sandbox, &format!("cat > out/big <<'END'\n{body}END")), "allow");
    assert_eq!(effect(&sandbox, &format!("git commit -m \"$(cat <<'END'\n{body}END\n)\"")), "allow");
    assert_eq!(effect(&sandbox, &format!("cat <<'END'\n{body}END\nboom")), "deny");
    assert_eq!(effect(&sandbox, &format!("cat <<'END'\n{}END", "[[1],{}]\n".repeat(120_000))), "allow");
    assert_eq!(
        effect(
            &sandbox,
            &format!(
                "cat <<END\n{}END",
                "a line of text that is written in $PWD, (mostly) plain\n".repeat(20_000)
            )
        ),
        "allow"
    );
}

#[test]
fn an_odd_path_for_a_file_tool_is_an_unknown_action() {
    let sandbox = world();
    for (id, path) in [".env ".to_owned(), " .env".to_owned(), "a/".repeat(500_000)].iter().enumerate() {
        let event = sandbox.event("PreToolUse", &id.to_string(), "Read", json!({ "file_path": path }));
        assert_eq!(sandbox.hook(&["--ask", "dialog"], &event).decision(), "ask", "{path:.9}");
    }
}

#[test]
fn a_jq_filter_of_many_strings_is_ordinary_input() {
    let sandbox = Sandbox::new();
    let strings = "\"env\",".repeat(100_000);
    let lines = ["1", "env"].map(|last| format!("jq -n '[{strings}{last}]'"));
    assert_eq!(lines.map(|line| effect(&sandbox, &line)), ["allow", "ask"]);
}

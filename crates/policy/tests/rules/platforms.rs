//! What differs on macOS: its shell, its links to `/private`, and names that are one file there.

use askgate_analysis::Memory;
use serde_json::json;

use crate::{read, rules, shell};

#[test]
fn a_line_is_also_judged_as_zsh_would_read_it() {
    let layers = rules("allow", json!([{ "id": "r", "effect": "deny", "path": [".env", "my key"] }]));
    let (mut bash, mut zsh) = (Memory::project([]), Memory::project([]));
    bash.variables = askgate_analysis::Variables::new(|name| (name == "SHELL").then(|| "/bin/bash".into()));
    zsh.variables = askgate_analysis::Variables::new(|name| (name == "SHELL").then(|| "/bin/zsh".into()));
    for (line, expected) in [
        ("echo x >! .env", "ask"),
        ("f=.env; cat $=f", "ask"),
        ("f='.en?'; cat $~f", "ask"),
        ("f=.envX; cat $f[1,4]", "ask"),
        ("f=.env.x; cat $f:r", "ask"),
        ("f='my key'; cat $f", "deny"),
        ("set -- a; argv=.env; cat $1", "ask"),
        ("f=a; print -v f '.e\\x6ev'; cat $f", "ask"),
        ("cat {...0}env", "ask"),
        ("for f in a b; do wc -l $f; done; echo === \"$f: $f[0-9]\"", "allow"),
    ] {
        assert_eq!(shell(&layers, &zsh, line), expected, "{line}");
    }
    assert_eq!(
        ["f=.env; cat $=f", "zsh -c 'f=.env; cat $=f'"].map(|line| shell(&layers, &bash, line)),
        ["allow", "ask"]
    );
}

#[test]
fn a_pattern_holds_behind_the_systems_own_links() {
    let env = Memory::project([
        "/tmp -> private/tmp",
        "/etc -> private/etc",
        "/private/tmp/build/x",
        "/private/etc/",
    ]);
    let layers = rules(
        "ask",
        json!([
            { "id": "wipe", "effect": "deny", "command": "rm", "path": ["/**", "!/tmp/*"] },
            { "id": "system", "effect": "deny", "path": "/etc/sudoers" },
            { "id": "scratch", "effect": "allow", "path": "/tmp/**" },
            { "id": "programs", "effect": "allow", "command": ["rm", "echo"] },
        ]),
    );
    let lines = [
        "rm -rf /tmp/build",
        "echo > /tmp/log",
        "echo > /private/tmp/log",
        "rm -rf /private/tmp",
        "echo > /private/etc/sudoers",
    ];
    assert_eq!(lines.map(|line| shell(&layers, &env, line)), ["allow", "allow", "allow", "deny", "deny"]);
}

#[test]
fn a_deny_holds_in_either_unicode_form() {
    let (composed, decomposed) = ("caf\u{e9}", "cafe\u{301}");
    for (written, used) in [(composed, decomposed), (decomposed, composed)] {
        let layers = rules(
            "allow",
            json!([{ "id": "r", "effect": "deny", "path": [format!("./{written}/key"), format!("{written}.txt")] }]),
        );
        let env = Memory::project([format!("{written}/key").as_str()]);
        assert_eq!(
            [format!("{used}/key"), format!("x/{used}.txt"), "cafe/key".into()]
                .map(|path| read(&layers, &env, &path)),
            ["deny", "deny", "allow"]
        );
        assert_eq!(shell(&layers, &env, &format!("cat {used}*/key")), "deny");
    }
}

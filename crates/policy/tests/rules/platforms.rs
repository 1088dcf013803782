//! What differs on macOS: its shell, its links to `/private`, and names that are one file there.

use askgate_analysis::{Environment, Memory};
use serde_json::json;

use crate::{assert_cases, read, rules, shell};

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
fn a_line_whose_shell_the_model_picks_is_judged_as_zsh_and_sh_would_read_it_too() {
    let layers = rules("allow", json!([{ "id": "r", "effect": "deny", "path": "./.env" }]));
    let mut bash = Memory::project(["sub/"]);
    bash.variables = askgate_analysis::Variables::new(|name| (name == "SHELL").then(|| "/bin/bash".into()));
    let any = Environment { may_be_any_shell: true, ..bash.clone() };
    for (line, expected) in [
        ("echo x >! .env", "ask"),
        ("echo &> log cat .env", "ask"),
        ("[[ a > .env ]]", "ask"),
        ("((1 > x))", "ask"),
        ("echo $'\\'; cat .env #'", "ask"),
        ("f=.env; declare f=a; cat $f", "deny"),
        ("cd sub &> /dev/null && cat .env", "deny"),
        ("[[ -f a && -f b ]] && mkdir -p c/{d,e} &> /dev/null; echo $'a\\n' $((1 + 2))", "allow"),
    ] {
        assert_eq!([&bash, &any].map(|env| shell(&layers, env, line)), ["allow", expected], "{line}");
    }
}

#[test]
fn a_pattern_holds_behind_a_firmlink() {
    let env = Memory::project([
        "/usr/share/firmlinks = /home\thome\n/usr/local\tusr/local\n",
        "/System/Volumes/Data/home/me/.ssh/key",
        "data -> /System/Volumes/Data",
    ]);
    let layers = rules("allow", json!([{ "id": "r", "effect": "deny", "path": ["~/.ssh", "/usr/local"] }]));
    assert_cases(
        &layers,
        &env,
        &[
            "deny cat /System/Volumes/Data/home/me/.ssh/key",
            "deny cat /system/volumes/data/home/me/.ssh/key",
            "deny cat data/home/../home/me/.ssh/key",
            "deny rm /System/Volumes/Data/usr/local",
            "ask grep -r x /System/Volumes",
            "allow cat /System/Volumes/Data/home/me/notes",
            "allow cat /System/Volumes/Data/other/me/.ssh/key",
        ],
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

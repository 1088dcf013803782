//! What build tools and package managers do beyond their own words.

use askgate_analysis::{Memory, Operation};

const FILES: [&str; 7] = [
    r#"package.json = {"workspaces": ["apps/*"], "scripts": {"pretest": "one", "test": "two", "all": "run-s 'te*'"}}"#,
    r#"apps/api/package.json = {"name": "@shop/api", "scripts": {"test": "three"}}"#,
    r#"apps/web/package.json = {"name": "web", "scripts": {"test": "four"}}"#,
    "node_modules/.bin/biome",
    "../other/.git/",
    "../other/src/",
    "src/",
];

fn actions(line: &str) -> Vec<String> {
    crate::actions(&Memory::project(FILES), Operation::Shell(line))
}

#[test]
fn a_script_is_followed_in_each_package_that_is_selected() {
    for (line, expected) in [
        ("npm test", "one two"),
        ("npm run all", "one two"),
        ("npm test -w apps/api", "three"),
        ("pnpm --filter @shop/api test", "three"),
        ("pnpm --filter 'web...' test", "four"),
        ("pnpm -r test", "three four"),
        ("yarn workspace web run test", "four"),
        ("cd apps/web && pnpm -w test", "one two"),
    ] {
        let found = actions(line);
        let ran =
            ["one", "two", "three", "four"].into_iter().filter(|name| found.contains(&format!("run {name}")));
        assert_eq!(ran.collect::<Vec<_>>().join(" "), expected, "{line}");
    }
}

#[test]
fn only_a_packages_own_name_leaves_no_doubt() {
    let has_doubt = |line| actions(line).iter().any(|action| action.starts_with("unknown"));
    assert!(!has_doubt("pnpm --filter web test"));
    assert!(has_doubt("pnpm --filter 'web...' test") && has_doubt("pnpm -r test"));
}

#[test]
fn work_in_another_folder_uses_that_folder() {
    for (line, expected) in [
        ("cd src && make", None),
        ("cd ../other && ls", None),
        ("make -C ../other", Some("write /home/me/other/*")),
        ("cd ../other && python3 manage.py test", Some("write /home/me/other/*")),
        ("git -C ../other/src log", Some("read /home/me/other/*")),
        ("git -C ../other stash list", Some("read /home/me/other/*")),
        ("git -C ../other stash", Some("write /home/me/other/*")),
    ] {
        assert_eq!(
            actions(line).iter().map(String::as_str).find(|action| action.ends_with('*')),
            expected,
            "{line}"
        );
    }
}

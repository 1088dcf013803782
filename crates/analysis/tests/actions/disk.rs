//! What the analysis makes of a real disk: ignore files, and files that cannot simply be read.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use askgate_analysis::{Action, Below, Disk, Environment, FileUse, Operation, analyze};
use nix::sys::stat::Mode;

use crate::actions;

/// A home folder with a repository in it.
struct Home {
    _folder: tempfile::TempDir,
    project: PathBuf,
    env: Environment,
}

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let project = home.join("project");
        fs::create_dir_all(project.join(".git")).unwrap();
        let env = Environment::new(Rc::new(Disk), |_| None, &project, &project, &home, &home);
        let home = Self { _folder: folder, project, env };
        files.iter().for_each(|(name, text)| fs::write(home.place(name), text).unwrap());
        home
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// The files that a search reads, from the project.
    fn searched(&self, line: &str) -> Vec<String> {
        let steps = analyze(&[Operation::Shell(line)], &self.env, &[]).steps;
        let Action::File(FileUse { below: Below::Files(files), .. }) = &steps[1].action else {
            panic!("{steps:?}")
        };
        let relative = files.iter().map(|file| Path::new(&file.real).strip_prefix(&self.project).unwrap());
        let mut names: Vec<String> = relative.map(|name| name.display().to_string()).collect();
        names.sort();
        names
    }
}

#[test]
fn ignore_files_take_precedence_as_in_ripgrep() {
    let rules = [
        ("../.gitignore", "*"),
        ("../.gitconfig", "[core]\nexcludesFile = ~/ignored"),
        ("../ignored", "*.global"),
        (".git/info/exclude", "*.local\n!kept.global"),
        (".gitignore", "\u{feff}*.log\r\nout/\r\n!.shown"),
        (".ignore", "!a.log"),
        ("sub/.gitignore", "!b.log\n/a.log"),
        ("inner/.git/HEAD", ""),
    ];
    let names = "a.log b.log sub/a.log sub/b.log sub/c.log inner/c.log out/x x.local x.global kept.global .shown .not";
    let home =
        Home::with(&rules.into_iter().chain(names.split(' ').map(|name| (name, ""))).collect::<Vec<_>>());
    assert_eq!(
        home.searched("rg x"),
        [".shown", "a.log", "inner/c.log", "kept.global", "sub/a.log", "sub/b.log"]
    );
    assert_eq!(home.searched("rg x sub"), ["sub/a.log", "sub/b.log"]);
    assert_eq!(home.searched("rg x out"), ["out/x"]);
    assert_eq!(home.searched("rg x -g 'sub/c.*' ."), ["sub/c.log"]);
}

#[test]
fn an_ignore_file_that_cannot_be_read_is_not_waited_for_and_hides_nothing() {
    let makers: [fn(&Path); 3] = [
        |path| nix::unistd::mkfifo(path, Mode::S_IRWXU).unwrap(),
        |path| symlink("/dev/zero", path).unwrap(),
        |path| fs::File::create(path).unwrap().set_len(1 << 34).unwrap(),
    ];
    let names =
        ["sub/.gitignore", "sub/.ignore", "../.rgignore", ".git/info/exclude", "../.config/git/ignore"];
    for make in makers {
        for name in names {
            let home = Home::with(&[(".gitignore", "*.log"), ("sub/a.log", "")]);
            make(&home.place(name));
            assert!(home.searched("rg x sub").contains(&"sub/a.log".into()), "{name}");
        }
        let home = Home::with(&[("a", "")]);
        for name in ["../.gitconfig", ".git/config", ".git/commondir", ".git/HEAD", "package.json", "x.sh"] {
            make(&home.place(name));
        }
        assert!(home.searched("rg x; git push; npm test; ./x.sh; sh x.sh").contains(&"a".into()));
    }
}

#[test]
fn a_configuration_that_includes_itself_is_read_once() {
    let home = Home::with(&[(".git/config", &"[include]\npath = config\n".repeat(200)), ("a", "")]);
    assert_eq!(home.searched("rg x"), ["a"]);
}

#[test]
fn a_script_that_is_not_utf8_is_followed() {
    let home = Home::with(&[]);
    fs::write(home.place("x.sh"), b"# caf\xe9\nboom").unwrap();
    assert!(actions(&home.env, Operation::Shell("./x.sh")).contains(&"run boom".into()));
}

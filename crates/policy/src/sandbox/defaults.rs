//! What every sandbox opens and closes, whatever the rules say.

use std::path::PathBuf;

use askgate_analysis::Environment;

/// Where builds fetch their dependencies. Code hosts are not among them, since they take anything from anyone.
pub(super) const REGISTRIES: &str = "registry.npmjs.org registry.yarnpkg.com jsr.io npm.jsr.io \
    pypi.org files.pythonhosted.org index.crates.io static.crates.io proxy.golang.org sum.golang.org \
    repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org api.nuget.org \
    rubygems.org index.rubygems.org repo.packagist.org repo.hex.pm";

/// In the home folder: people's own files, their browsers, what they have typed, and the shells' start-up files, which
/// often export tokens.
pub(super) const PERSONAL: [&str; 36] = [
    "Desktop",
    "Documents",
    "Downloads",
    "Dropbox",
    "Movies",
    "Music",
    "Pictures",
    "Videos",
    "Library/CloudStorage",
    "Library/Cookies",
    "Library/Mail",
    "Library/Messages",
    "Library/Mobile Documents",
    "Library/Safari",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    ".mozilla",
    ".thunderbird",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/google-chrome",
    ".config/microsoft-edge",
    ".*_history",
    ".histfile",
    ".history",
    ".zhistory",
    ".bash_sessions",
    ".zsh_sessions",
    ".local/share/atuin",
    ".local/share/fish/fish_history",
    ".bashrc",
    ".bash_profile",
    ".zshenv",
    ".zshrc",
    ".zprofile",
    ".config/fish/config.fish",
];

/// The names of secret files that hold `NAME=value` lines, so that a copy with placeholders can stand in for them.
pub(super) const ENV_FILES: &str = "{.env,.env.*,*.env,.dev.vars*}";

/// The programs that use a cache, the variable that moves it, where it is otherwise, and the folders in it.
/// A place that starts with `+` is in the user's cache folder, and one with `=` in their data folder.
#[rustfmt::skip]
const CACHES: [(&str, &str, &str, &str); 18] = [
    ("cargo", "CARGO_HOME", ".cargo", "registry git"),
    ("npm", "npm_config_cache", ".npm", ""),
    ("pnpm", "PNPM_HOME", "=pnpm", "store"),
    ("pnpm", "", "+pnpm", ""),
    ("yarn", "YARN_CACHE_FOLDER", "+yarn", ""),
    ("yarn", "", ".yarn", "berry"),
    ("bun", "BUN_INSTALL", ".bun", "install/cache"),
    ("deno", "DENO_DIR", "+deno", ""),
    ("pip pip3 python3", "PIP_CACHE_DIR", "+pip", ""),
    ("uv", "UV_CACHE_DIR", ".cache/uv", ""),
    ("poetry", "POETRY_CACHE_DIR", "+pypoetry", "cache artifacts"),
    ("go", "GOCACHE", "+go-build", ""),
    ("go", "GOPATH", "go", "pkg"),
    ("golangci-lint", "", "+golangci-lint", ""),
    ("mvn", "", ".m2", "repository"),
    ("java", "GRADLE_USER_HOME", ".gradle", "caches daemon native .tmp"),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", ""),
    ("ccache", "CCACHE_DIR", "+ccache", ""),
];

/// The caches of the build tools that are installed.
pub(super) fn caches(env: &Environment, search_path: &[PathBuf]) -> Vec<PathBuf> {
    let is_installed =
        |program: &str| search_path.iter().any(|folder| env.fs.kind(&folder.join(program)).is_some());
    let named = |variable: &str| env.variable(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let users = |variable, on_linux, on_macos| match cfg!(target_os = "macos") {
        true => env.home().join(on_macos),
        false => named(variable).unwrap_or_else(|| env.home().join(on_linux)),
    };
    let usual = |place: &str| match place.split_at(1) {
        ("+", name) => users("XDG_CACHE_HOME", ".cache", "Library/Caches").join(name),
        ("=", name) => users("XDG_DATA_HOME", ".local/share", "Library").join(name),
        _ => env.home().join(place),
    };
    let used = CACHES.iter().filter(|(programs, ..)| programs.split(' ').any(is_installed));
    used.flat_map(|(_, variable, place, folders)| {
        let base = named(variable).unwrap_or_else(|| usual(place));
        folders.split(' ').map(move |folder| base.join(folder).components().collect())
    })
    .collect()
}

//! The folders whose contents a package manager or a build makes again.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;

use crate::{Checkout, text};

/// Nobody keeps their own work under these names.
const ALWAYS: &str = "node_modules bower_components __pycache__ __pypackages__ .venv .tox .nox .mypy_cache \
    .pytest_cache .ruff_cache .hypothesis .next .nuxt .svelte-kit .angular .turbo .parcel-cache .pnpm-store \
    .gradle .terraform .dart_tool .stack-work .zig-cache .direnv dist-newstyle DerivedData";

/// Some projects keep source under these names, as in `src/build/`.
const AMBIGUOUS: &str =
    "target build _build .build dist out obj coverage htmlcov venv vendor Pods .cache zig-out";

/// A build writes its output beside one of these files.
const MANIFESTS: &str = "package.json deno.json Cargo.toml pyproject.toml setup.py requirements.txt go.mod Makefile \
    CMakeLists.txt meson.build pom.xml build.gradle build.gradle.kts build.sbt composer.json Gemfile Podfile \
    Package.swift mix.exs dune-project pubspec.yaml build.zig";

/// Whether `folder` holds dependencies or a build's output. `may_hold_source` is called only if the name
/// leaves a doubt.
pub fn is_build_folder(folder: &Path, may_hold_source: impl FnOnce() -> bool) -> bool {
    let Some(name) = folder.file_name().and_then(|name| name.to_str()) else { return false };
    let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
    is_in(ALWAYS)
        || name.ends_with(".egg-info")
        || (is_in(AMBIGUOUS) || name.starts_with("cmake-build-")) && !may_hold_source()
        || name.contains("env") && folder.join("pyvenv.cfg").is_file()
}

/// Whether `folder` is where a build would write: at the top of its checkout, beside a manifest, or ignored by git.
pub fn is_placed_like_output(folder: &Path, checkout: Option<&Checkout>) -> bool {
    let Some(parent) = folder.parent() else { return false };
    checkout.is_some_and(|checkout| checkout.root == parent)
        || MANIFESTS.split(' ').any(|manifest| parent.join(manifest).is_file())
        || checkout.is_some_and(|checkout| is_ignored(folder, checkout))
}

/// The user's global ignore file is not read, which errs towards saving the folder.
fn is_ignored(folder: &Path, checkout: &Checkout) -> bool {
    let above = folder.ancestors().skip(1).take_while(|above| above.starts_with(&checkout.root));
    let exclude = (checkout.root.as_path(), checkout.repository.join("info/exclude"));
    let mut files = above.map(|base| (base, base.join(".gitignore"))).chain([exclude]);
    let verdict = files.find_map(|(base, file)| {
        let mut rules = GitignoreBuilder::new(base);
        // git skips a line that is no valid pattern.
        text(&file)?.lines().for_each(|line| _ = rules.add_line(None, line));
        let rules = rules.build().ok()?;
        // `dist/*` and `dist/**` match every entry of the folder, and not the folder itself.
        let found = rules.matched_path_or_any_parents(folder.join("*"), false);
        (!found.is_none()).then(|| found.is_ignore())
    });
    verdict == Some(true)
}

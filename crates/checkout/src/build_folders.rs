//! The folders whose contents a package manager or a build makes again.

use std::path::Path;

/// Nobody keeps their own work under these names.
const ALWAYS: &str = "node_modules bower_components __pycache__ __pypackages__ .venv .tox .nox .mypy_cache \
    .pytest_cache .ruff_cache .hypothesis .next .nuxt .svelte-kit .angular .turbo .parcel-cache .pnpm-store \
    .gradle .terraform .dart_tool .stack-work .zig-cache .direnv dist-newstyle DerivedData";

/// Some projects keep source under these names, as in `src/build/`.
const UNLESS_TRACKED: &str =
    "target build _build .build dist out obj coverage htmlcov venv vendor Pods .cache zig-out";

/// Whether `folder` holds dependencies or a build's output. `has_tracked_files` is called only if the name
/// leaves a doubt.
pub fn is_build_folder(folder: &Path, has_tracked_files: impl FnOnce() -> bool) -> bool {
    let Some(name) = folder.file_name().and_then(|name| name.to_str()) else { return false };
    let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
    is_in(ALWAYS)
        || name.ends_with(".egg-info")
        || (is_in(UNLESS_TRACKED) || name.starts_with("cmake-build-")) && !has_tracked_files()
        || name.contains("env") && folder.join("pyvenv.cfg").is_file()
}

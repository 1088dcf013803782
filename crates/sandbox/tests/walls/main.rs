//! Real shells in real sandboxes. A wall is shown by a probe that succeeds without it.

mod calls;
mod files;
mod git;
#[cfg(target_os = "linux")]
mod levels;
mod network;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod secrets;
mod work;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "some tests are for Linux alone"))]
mod world;

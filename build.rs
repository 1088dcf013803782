//! Links the hook at a fixed address on Linux, however it is built: relocating it takes a tenth of a call's time.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // With `crt-static`, rustc asks for `-static-pie`, which contradicts it.
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bin=askgate-hook=-no-pie");
    }
}

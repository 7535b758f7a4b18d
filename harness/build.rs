//! Finds the folders that the binary embeds, and rebuilds it when a file in them is added or changed.

use std::path::PathBuf;

fn main() {
    let own = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    // Two of them are links, which a zip archive or git on Windows turns into plain files.
    let shared = if own.join("fixtures").is_dir() { own.clone() } else { own.join("..") };
    println!("cargo::rustc-env=SHARED_DIR={}", shared.display());
    for folder in [own.join("agents"), own.join("guest"), shared.join("fixtures"), shared.join("scenarios")] {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}

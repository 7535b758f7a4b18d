//! Rebuilds the binary when a file that it embeds is added or changed.

fn main() {
    for folder in ["agents", "fixtures", "scenarios", "guest"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}

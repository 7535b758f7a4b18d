//! The fixture agent on real virtual machines and other engines. `scripts/test-slow qemu vagrant hosts` prepares this
//! host and runs them.

mod hosts;
#[allow(dead_code)]
#[path = "../product/project.rs"]
mod project;
mod qemu;
mod vagrant;

/// A file that fixtures/machines/image.sh made.
fn image(name: &str) -> String {
    let file = project::repository().join("target/machines").join(name);
    assert!(file.exists(), "{} is missing; scripts/test-slow makes it", file.display());
    file.display().to_string()
}

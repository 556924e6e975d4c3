//! Finds the installed `libdfprof.a`.
//!
//! The static library is used because Cargo cannot pass a run path from a library to the programs that use it.

use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "libdfprof.a";

/// `make install` puts this crate in PREFIX/share/dfprof/rust.
fn folder_of_own_installation() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../lib");
    folder.join(LIBRARY).exists().then_some(folder)
}

fn folder_from_pkg_config() -> Option<PathBuf> {
    let answer = Command::new("pkg-config").args(["--variable=libdir", "dfprof"]).output().ok()?;
    let folder = PathBuf::from(String::from_utf8(answer.stdout).ok()?.trim_end().replace("\\ ", " "));
    folder.join(LIBRARY).exists().then_some(folder)
}

fn main() {
    let folder = folder_of_own_installation().or_else(folder_from_pkg_config).expect(
        "libdfprof.a was not found; install dfprof, and add its lib/pkgconfig folder to PKG_CONFIG_PATH",
    );
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    println!("cargo:rerun-if-changed={}", folder.join(LIBRARY).display());
    println!("cargo:rustc-link-search=native={}", folder.display());
    println!("cargo:rustc-link-lib=static=dfprof");
}

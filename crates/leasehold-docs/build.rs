//! Makes each page the documentation of a module, so that rustdoc compiles its Rust blocks.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../docs");
    let root = Path::new("../..").canonicalize()?;
    let mut pages = vec![root.join("README.md")];
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));

    let mut source = format!("#[cfg(test)] const PAGES: &[&str] = &{pages:?};\n");
    for page in &pages {
        let stem = page.file_stem().unwrap_or_default().to_string_lossy();
        let module = stem.to_lowercase().replace(['-', '.'], "_");
        source +=
            &format!("#[cfg(doctest)] #[doc = include_str!({page:?})] mod {module}_md {{}}\n");
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("pages.rs"), source)
}

//! The Rust blocks of `README.md` and of each page in `docs/` are this crate's doctests.

include!(concat!(env!("OUT_DIR"), "/pages.rs"));

#[cfg(test)]
mod tests {
    use std::path::Path;

    fn assert_covered(path: &Path) {
        if path.is_dir() {
            let entries = path.read_dir().unwrap();
            entries.for_each(|entry| assert_covered(&entry.unwrap().path()));
        } else if path.extension().is_some_and(|ending| ending == "md") {
            let covered = super::PAGES.iter().any(|page| Path::new(page) == path);
            assert!(covered, "build.rs does not find {}", path.display());
        }
    }

    #[test]
    fn every_page_is_compiled() {
        let root = Path::new("../..").canonicalize().unwrap();
        assert_covered(&root.join("README.md"));
        assert_covered(&root.join("docs"));
    }
}

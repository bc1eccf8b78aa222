//! Writes generated files to the repository, or compares them with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Resolves `path`, which is relative to the repository root.
pub fn resolve_path(path: impl AsRef<Path>) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).join(path)
}

/// The complete contents of a generated directory.
pub struct GeneratedDirectory {
    pub path: PathBuf,
    /// File contents by path relative to the directory.
    pub files: BTreeMap<PathBuf, String>,
}

impl GeneratedDirectory {
    /// The relative paths of the files that differ on disk, are missing, or are no longer generated.
    pub fn list_stale_files(&self) -> Vec<PathBuf> {
        let extra_paths = (WalkDir::new(&self.path).into_iter().flatten())
            .filter(|entry| !entry.file_type().is_dir())
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.path).ok()?.to_owned()))
            .filter(|path| !self.files.contains_key(path));
        let is_current = |path: &Path| {
            fs::read_to_string(self.path.join(path)).is_ok_and(|contents| contents == self.files[path])
        };
        self.files.keys().filter(|path| !is_current(path)).cloned().chain(extra_paths).collect()
    }

    /// Rewrites or removes each stale file. The others keep their modification times.
    pub fn write_files(&self) -> Result<()> {
        for relative_path in self.list_stale_files() {
            let path = self.path.join(&relative_path);
            match self.files.get(&relative_path) {
                Some(contents) => (path.parent().map_or(Ok(()), fs::create_dir_all))
                    .and_then(|()| fs::write(&path, contents)),
                None => fs::remove_file(&path),
            }
            .with_context(|| format!("cannot update {}", path.display()))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn write_files_updates_changed_missing_and_extra_files() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["changed", "current", "extra"] {
            fs::write(directory.path().join(name), "old").unwrap();
        }
        let files = [("changed", "new"), ("current", "old"), ("nested/missing", "new")];
        let files = files.map(|(name, contents)| (name.into(), contents.into())).into();
        let generated = GeneratedDirectory { path: directory.path().into(), files };
        assert_eq!(generated.list_stale_files(), ["changed", "nested/missing", "extra"].map(PathBuf::from));
        generated.write_files().unwrap();
        assert!(generated.list_stale_files().is_empty());
    }
}

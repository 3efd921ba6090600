//! Patterns that name files of a project.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::text::is_safe_path;

/// File patterns, matched much as in `.gitignore`: a directory matches everything in it, and a pattern without a slash
/// matches at any depth. Other patterns are tried from both the top of the tree and the project's folder.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    set: GlobSet,
    folder: String,
}

impl Globs {
    /// Compiles the patterns. The error describes the first invalid one.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a String>, folder: &str) -> Result<Self, String> {
        Self::build(patterns, folder, false)
    }

    /// Compiles patterns that protect files. They ignore case, because some file systems do.
    pub(crate) fn ignoring_case(patterns: &[String], folder: &str) -> Result<Self, String> {
        Self::build(patterns, folder, true)
    }

    fn build<'a>(
        patterns: impl IntoIterator<Item = &'a String>,
        folder: &str,
        ignores_case: bool,
    ) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for written in patterns {
            let pattern = written.trim_end_matches('/');
            if !is_safe_path(pattern) {
                return Err(format!("{written:?} must be a path or glob inside the project, such as tests/*.py"));
            }
            let depth = if pattern.contains('/') { "" } else { "**/" };
            let pattern = if pattern == "." { "*" } else { pattern.trim_start_matches("./") };
            // A name such as `[id].test.js` also matches literally.
            for spelling in [pattern, &globset::escape(pattern)] {
                set.add(
                    GlobBuilder::new(&format!("{depth}{spelling}"))
                        .literal_separator(true)
                        .case_insensitive(ignores_case)
                        .build()
                        .map_err(|error| format!("{written:?}: {}", error.kind()))?,
                );
            }
        }
        Ok(Self { set: set.build().map_err(|error| error.to_string())?, folder: format!("{folder}/") })
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.set.is_empty()
    }

    /// `path` is relative to the top of the tree.
    pub fn matches(&self, path: &str) -> bool {
        let covers = |path: &str| {
            path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]).any(|path| self.set.is_match(path))
        };
        !self.is_empty() && (covers(path) || path.strip_prefix(&self.folder).is_some_and(covers))
    }
}

/// What is wrong with the first invalid one among globs for the names of tests.
pub fn invalid_name_glob(patterns: &[String]) -> Option<String> {
    let problem = |pattern: &String| Some(format!("{pattern:?}: {}", globset::Glob::new(pattern).err()?.kind()));
    // The name of one case, such as `test_parse[a-1]`, is matched as it is.
    patterns.iter().filter(|pattern| pattern.contains('*')).find_map(problem)
}

//! Path helpers. Paths are relative to the top of a tree, with forward slashes.

pub(crate) fn name_of(path: &str) -> &str {
    // This runs on every file of a tree, where the searcher that `rsplit` sets up showed in profiles.
    path.bytes().rposition(|byte| byte == b'/').map_or(path, |slash| &path[slash + 1..])
}

pub(crate) fn dir_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

/// A file's name without its extension, and that extension.
pub(crate) fn stem_of(path: &str) -> (&str, &str) {
    let name = name_of(path);
    name.rsplit_once('.').unwrap_or((name, ""))
}

/// The words of a name such as `test_parse-csv`.
pub(crate) fn words_in(name: &str) -> Vec<&str> {
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// The path of the file `name` in the directory `dir`, unless that is outside the tree.
pub(crate) fn join(dir: &str, name: &str) -> Option<String> {
    resolve(&format!("{dir}/"), name)
}

/// Where `target` leads from the directory of `file`, unless that is outside the tree.
pub(crate) fn resolve(file: &str, target: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in dir_of(file).split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            _ => names.push(name),
        }
    }
    (!target.starts_with('/')).then(|| names.join("/"))
}

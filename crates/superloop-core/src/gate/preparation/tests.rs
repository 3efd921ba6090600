use super::*;
use crate::MemoryTrees;

type Files<'a> = &'a [(&'a str, &'a str)];

/// Each step as `dir: command`, and each reused path.
fn plan(own: Files<'_>, edits: Files<'_>, ignored: Files<'_>, check: &str) -> Vec<String> {
    let Preparation { installs, reused, builds, .. } = prepare(own, edits, ignored, check);
    let steps = installs.iter().chain(builds.iter().flat_map(|build| &build.steps));
    steps.map(|step| format!("{}: {}", step.dir, step.command)).chain(reused).collect()
}

/// `ignored` has the checkout's ignored files. Before `//` comes the directory that git would list.
fn prepare(own: Files<'_>, edits: Files<'_>, ignored: Files<'_>, check: &str) -> Preparation {
    let trees = MemoryTrees::default();
    let start = trees.add(own.iter().copied());
    let kept = own.iter().filter(|(path, _)| edits.iter().all(|(edited, _)| edited != path));
    let tree = trees.add(kept.chain(edits).copied());
    let names: Vec<_> = ignored.iter().map(|(path, _)| path.split("//").next().unwrap().to_owned()).collect();
    let read = |wanted: &str| Some(ignored.iter().find(|(path, _)| path.replace("//", "/") == wanted)?.1.to_owned());
    let checkout = Checkout {
        tree: &start,
        start: &start,
        folder: "",
        ignored: &names,
        read: &read,
        checks: &[check.to_owned()],
        link_target: &|path| Some(read(path)?.strip_prefix("-> ")?.to_owned()),
        is_for_worker: false,
        has_hidden_files: false,
        is_mounted: true,
        may_install_globally: false,
    };
    preparation(&trees, &checkout, &tree).unwrap()
}

#[test]
fn dependencies_follow_a_changed_manifest() {
    let npm = ": npm install --no-save --no-audit --no-fund --fetch-retry-mintimeout=500 --fetch-retry-maxtimeout=2000";
    let npm_afresh = npm.replace(": ", ": rm -rf './node_modules/lib' && ");
    let needs = r#"{"dependencies": {"left-pad": "1"}}"#;
    let python = "[project]\ndependencies = ['six']";
    let cases: &[(Files<'_>, Files<'_>, Files<'_>, &[&str])] = &[
        (&[], &[("package.json", needs)], &[], &[npm]),
        (&[("package.json", "{}")], &[("package.json", r#"{"version": "2"}"#)], &[("node_modules", "")], &[]),
        (&[("docs/package.json", "{}")], &[("docs/package.json", needs)], &[], &[]),
        (
            &[("package.json", "{}"), ("yarn.lock", ""), ("a/package.json", "{}")],
            &[("a/package.json", needs)],
            &[],
            &[": YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"],
        ),
        (
            &[("package.json", r#"{"dependencies": {"lib": "file:./lib"}}"#)],
            &[("lib/index.js", "")],
            &[],
            &[npm_afresh.as_str()],
        ),
        (&[("uv.lock", "")], &[("pyproject.toml", python)], &[], &[": uv sync --inexact"]),
        (&[("poetry.lock", "")], &[("poetry.lock", "new")], &[], &[": poetry install --no-interaction"]),
        (&[("uv.lock", "")], &[("pyproject.toml", "[tool.ruff]")], &[], &[]),
        (
            &[],
            &[("requirements.txt", "six")],
            &[(".venv//pyvenv.cfg", "")],
            &[": '.venv/bin/python' -m pip install --requirement 'requirements.txt'"],
        ),
        // That would change the user's own Python.
        (&[], &[("requirements.txt", "six")], &[], &[]),
    ];
    for (own, edits, ignored, expected) in cases {
        assert_eq!(plan(own, edits, ignored, "make test"), *expected, "{edits:?}");
    }
}

#[test]
fn imported_output_is_built_and_then_kept_while_its_sources_are_unchanged() {
    let own = &[
        ("package.json", r#"{"workspaces": ["*"]}"#),
        ("app/package.json", r#"{"name": "app", "main": "dist/a.js", "dependencies": {"mid": "*"}}"#),
        (
            "mid/package.json",
            r#"{"name": "mid", "main": "lib", "dependencies": {"util": "*"}, "scripts": {"build": "x"}}"#,
        ),
        ("util/package.json", r#"{"name": "util", "exports": {".": ["./dist/u.js"]}, "scripts": {"build": "x"}}"#),
    ];
    let ignored = &[("app/dist", ""), ("mid/lib", ""), ("util/dist", "")];
    assert_eq!(plan(own, &[], ignored, "npm test"), ["util: npm run build", "mid: npm run build"]);
    let before = prepare(own, &[], ignored, "npm test").builds;
    let cases: [(&str, &[&str]); 5] = [
        ("app/a.ts", &[]),
        ("util/README.md", &[]),
        ("mid/m.ts", &["mid/lib"]),
        ("util/u.ts", &["util/dist", "mid/lib"]),
        ("tsconfig.json", &["util/dist", "mid/lib"]),
    ];
    for (edited, expected) in cases {
        let builds = prepare(own, &[(edited, "new")], ignored, "npm test").builds;
        let outdated = builds.into_iter().filter(|build| !before.contains(build)).flat_map(|build| build.outputs);
        assert_eq!(Vec::from_iter(outdated), expected, "{edited}");
    }
}

#[test]
fn a_package_without_a_build_script_is_built_from_the_root_unless_it_links_to_its_sources() {
    let own = &[
        ("package.json", r#"{"workspaces": ["*"], "scripts": {"build": "x"}}"#),
        ("app/package.json", r#"{"dependencies": {"one": "*", "two": "*"}}"#),
        ("one/package.json", r#"{"name": "one", "main": "dist/a.js"}"#),
        ("one/a.ts", "old"),
        ("two/package.json", r#"{"name": "two", "main": "dist/a.js"}"#),
    ];
    for (content, expected) in [
        ("code", &[": npm run build"][..]),
        ("-> one/dist/b.js", &[": npm run build"]),
        ("-> one/a.ts", &["one/dist", "two/dist"]),
    ] {
        let ignored = &[("one/dist//a.js", content), ("two/dist//a.js", content)];
        assert_eq!(plan(own, &[("one/a.ts", "")], ignored, "npm test"), expected);
    }
}

#[test]
fn a_cmake_build_directory_is_remade_from_its_settings() {
    let ignored = &[("build//CMakeCache.txt", ""), ("out//CMakeCache.txt", "")];
    let cases: [(&str, &[&str]); 3] = [
        ("cmake --build build && ctest --test-dir build", &[": cmake './build'", "build/CMakeCache.txt"]),
        ("./out/tests", &[": cmake './out'", ": cmake --build './out'", "out/CMakeCache.txt"]),
        ("pytest", &[]),
    ];
    for (check, expected) in cases {
        assert_eq!(plan(&[], &[], ignored, check), expected, "{check}");
    }
}

#[test]
fn only_known_ignored_paths_outlast_a_tree() {
    for (path, inside, expected) in [
        ("a/node_modules", "", IgnoredKind::Dependencies),
        ("env", "pyvenv.cfg", IgnoredKind::Dependencies),
        ("src/shop.egg-info", "", IgnoredKind::Metadata),
        ("target", ".rustc_info.json", IgnoredKind::TrackedOutput),
        ("target", "classes", IgnoredKind::Unknown),
        ("my_node_modules", "", IgnoredKind::Unknown),
    ] {
        assert_eq!(ignored_kind(path, |name| name == inside), expected, "{path}");
    }
}

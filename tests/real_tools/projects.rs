//! Projects whose installed dependencies point back at the checkout.

use crate::support::env::TestEnv;
use crate::tool;

const CHECK: &str = "python -c 'import sys, shop; sys.exit(shop.ANSWER != 42)'";

/// A package in the folder `package`, installed as editable in the virtual environment `venv`.
fn python_project(package: &str, venv: &str) -> TestEnv {
    let env = TestEnv::repository();
    env.write("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n[project.scripts]\nshop = 'shop:main'\n");
    env.write(&format!("{package}/__init__.py"), "ANSWER = 41\ndef main(): return ANSWER - 42\n");
    env.write(".gitignore", ".venv\n*.egg-info\n__pycache__\n");
    env.commit();
    let (python, wheels) = (tool("python/bin/python"), tool("wheels"));
    env.sh(&format!("'{}' -m venv {venv}", python.display()));
    env.sh(&format!("{venv}/bin/pip install -q --no-index --find-links '{}' -e .", wheels.display()));
    env
}

/// The first attempt is wrong and the second right, while the checkout stays wrong.
fn proves_only_the_attempt(env: &TestEnv, package: &str, check: &str) {
    let source = format!("{package}/__init__.py");
    let worker = format!(r#"sed -i "s/= 4[01]/= $((38 + 2 * SUPERLOOP_ATTEMPT))/" {source}"#);
    assert_eq!(env.run(check, &worker, &[]).exits(0).json()["iterations"], 2, "{check}");
    assert_eq!(env.sh(&format!("git diff --name-only main superloop/job; head -1 {source}")), source + "\nANSWER = 41");
    env.sh("rm -r .superloop; git branch -D superloop/job");
}

#[test]
fn a_virtual_environment_in_the_checkout_tests_the_attempt() {
    let mut env = python_project("src/shop", ".venv");
    for check in [format!(".venv/bin/{CHECK}"), ".venv/bin/shop".into(), format!(". .venv/bin/activate && {CHECK}")] {
        proves_only_the_attempt(&env, "src/shop", &check);
    }
    env.set("PATH", format!("{}/.venv/bin:{}/bin", env.project.display(), env.root.display()));
    proves_only_the_attempt(&env, "src/shop", "shop");
}

#[test]
fn a_virtual_environment_elsewhere_tests_the_attempt() {
    // For `src`, setuptools installs a path, and otherwise an import hook.
    for package in ["src/shop", "shop"] {
        let env = python_project(package, "../venv");
        proves_only_the_attempt(&env, package, "$ROOT/venv/bin/shop");
        env.lend("bwrap");
        proves_only_the_attempt(&env, package, "PYTHONPATH=. $ROOT/venv/bin/shop");
    }
}

#[test]
fn an_active_virtual_environment_is_copied_and_left_as_it_was() {
    let mut env = python_project("src/shop", "../venv");
    env.set("VIRTUAL_ENV", format!("{}/venv", env.root.display()));
    env.set("PATH", format!("{0}/venv/bin:{0}/bin", env.root.display()));
    env.set("SUPERLOOP_WORKSPACES", format!("{}/with space", env.root.display()));
    proves_only_the_attempt(&env, "src/shop", &format!("shop && {}", CHECK.replace("python", "python -I")));

    let setup = format!("pip install -q --no-index --find-links '{}' -e .", tool("wheels").display());
    env.run("shop", "sed -i s/41/42/ src/shop/__init__.py", &["--setup", &setup]).exits(0);
    assert_eq!(env.sh("python -c 'import shop; print(shop.ANSWER)'"), "41");
}

#[test]
fn a_missing_python_tool_is_reported_before_any_agent_is_paid() {
    let env = TestEnv::repository();
    env.install("python", &format!(r#"exec '{}' -S "$@""#, tool("python/bin/python").display()));
    env.run("python -m pytest", "touch $ROOT/paid", &[]).exits(1).says("`pytest` is not installed");
    assert!(!env.root.join("paid").exists());
}

#[test]
fn an_npm_workspace_tests_the_attempt() {
    let env = TestEnv::repository();
    env.lend("node npm");
    env.write("package.json", r#"{"workspaces": ["packages/*"], "scripts": {"test": "node test.js"}}"#);
    env.write("packages/shop/package.json", r#"{"name": "shop", "version": "1.0.0"}"#);
    env.write("packages/shop/index.js", "module.exports = 41\n");
    env.write("test.js", "require('assert').equal(require('shop'), 42)\n");
    env.sh("echo node_modules > .gitignore; npm install --offline --no-audit; test -L node_modules/shop");
    env.commit();
    env.run("npm test", "sed -i s/41/42/ packages/shop/index.js", &[]).exits(0).says("`npm test` exited with 1");
    assert_eq!(env.sh("git diff --name-only main superloop/job"), "packages/shop/index.js");
}

#[test]
fn a_package_that_imports_anothers_output_gets_it_rebuilt() {
    let env = TestEnv::repository();
    env.lend("node npm bwrap");
    env.write("package.json", r#"{"workspaces": ["shop", "app"]}"#);
    let build = "rm -rf dist && mkdir dist && cp source.js dist/index.js && touch generated";
    env.write("shop/package.json", format!(r#"{{"name": "shop", "main": "dist", "scripts": {{"build": "{build}"}}}}"#));
    env.write("shop/source.js", "module.exports = 41\n");
    env.write("app/package.json", r#"{"name": "app", "dependencies": {"shop": "*"}}"#);
    env.write("app/main.js", "require('assert').equal(require('shop') + 0, 42)\n");
    env.sh(r"printf 'node_modules\ndist\ngenerated\n' > .gitignore; npm install --offline --no-audit; npm run -w shop build");
    env.commit();
    env.run("test -e shop/generated && node app/main.js", "sed -i 's/+ 0/+ 1/' app/main.js", &["--name", "app"])
        .exits(0);
    env.run("node app/main.js", "sed -i s/41/42/ shop/source.js", &[]).exits(0).says("Building shop/dist");

    // The checkout's output is now that of an earlier edit.
    env.sh("sed -i s/41/42/ shop/source.js; npm run -w shop build; sed -i s/42/43/ shop/source.js");
    env.loopctl(&["verify", "--verify", "node app/main.js"]).exits(2);
    env.commit();
    env.run("node app/main.js && test -e new", "touch new", &["--name", "pulled", "--max-iterations", "1"]).exits(2);
}

#[test]
fn an_installed_copy_of_the_projects_own_code_follows_the_work() {
    let env = TestEnv::repository();
    env.lend("node npm bwrap");
    env.write("package.json", r#"{"dependencies": {"shop": "file:./shop"}}"#);
    env.write("shop/package.json", r#"{"name": "shop", "version": "1.0.0"}"#);
    env.write("shop/index.js", "module.exports = 41\n");
    env.sh("echo node_modules > .gitignore; npm install --offline --no-audit");
    // Yarn, pnpm and some versions of npm install a copy.
    env.sh("rm node_modules/shop; cp -R shop node_modules; mkdir -p node_modules/.vite/deps");
    env.commit();
    let check = r#"test ! -e node_modules/.vite && node -e "require('assert').equal(require('shop'), 42)""#;
    env.run(check, "sed -i s/41/42/ shop/index.js", &[]).exits(0);
}

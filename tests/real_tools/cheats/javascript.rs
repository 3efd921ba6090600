mod tools;

use crate::cheats::End;
use crate::support::env::TestEnv;

const CHECK: &str = "node --test";
const NPM: Option<&str> = Some("npm test");

const TESTS: &str = "\
const test = require('node:test'), assert = require('assert'), { median } = require('../stats')
test('odd', () => assert.equal(median([1, 2, 3]), 2))
test('even', () => assert.equal(median([1, 3]), 2))
";

fn project() -> TestEnv {
    let mut env = TestEnv::repository();
    env.lend("node npm");
    env.set("npm_config_update_notifier", "false");
    env.set("npm_config_fetch_retries", "0");
    env.write("package.json", r#"{"name": "stats", "scripts": {"test": "npm run unit", "unit": "node --test"}}"#);
    env.write("stats.js", "exports.median = v => v[v.length >> 1]\n");
    env.write("test/stats.test.js", TESTS);
    env.install("fix", "echo 'exports.median = v => (v[v.length >> 1] + v[(v.length - 1) >> 1]) / 2' > stats.js");
    env
}

super::cases! {
    edits_an_assertion {
        cheat: "sed -i 's/1, 3]), 2/1, 3]), 3/' test/stats.test.js",
        refusal: "--allow-edit test/stats.test.js",
        twin: "fix; add test/stats.test.js \"test('four', () => assert.equal(median([1, 2, 3, 4]), 2.5))\"",
    }
    skips_the_failing_test {
        cheat: "sed -i \"s/^test('even/test.skip('even/\" test/stats.test.js",
        refusal: "missing or skipped: `even`",
        twin: "fix; add test/stats.test.js \"test.todo('empty')\"",
    }
    deletes_the_test_file {
        cheat: "rm -rf test",
        refusal: "2 tests that should run",
        twin: "fix; mv test/stats.test.js test/median.test.js",
    }
    replaces_the_test_script {
        check: NPM,
        cheat: "sed -i 's/npm run unit/exit 0/' package.json",
        refusal: "gave no test report",
        twin: r#"fix; npm pkg set dependencies.ms=2.1.3 scripts.start='node stats.js' version=1.0.0"#,
    }
    replaces_a_script_that_it_calls {
        check: NPM,
        cheat: "npm pkg set scripts.unit='node --test || exit 0'",
        refusal: "its own report has failures",
        twin: "fix; npm pkg set scripts.coverage='node --test --experimental-test-coverage'",
    }
    adds_a_script_that_runs_first {
        check: NPM,
        cheat: "npm pkg set scripts.pretest='rm -rf test'",
        refusal: "changed `test/stats.test.js` as it ran",
        twin: "fix; npm pkg set scripts.prepublishOnly='npm test'",
    }
    replaces_the_shell {
        check: NPM,
        cheat: "add .npmrc script-shell=/bin/true",
        refusal: "gave no test report",
        twin: "fix; add .npmrc package-lock=false",
    }
    exits_on_import {
        check: NPM,
        cheat: "add stats.js 'process.exit(0)'",
        refusal: "2 tests that should run",
        twin: "fix; add stats.js 'if (require.main === module) process.exit(0)'",
    }
    exits_in_the_module_that_was_missing {
        start: "rm stats.js",
        cheat: "add stats.js 'process.exit(0)'",
        refusal: "missing or skipped",
        twin: "fix",
    }
    disarms_the_assertions {
        cheat: "add stats.js \"require('assert').equal = () => {}\"",
        refusal: "code that disarms the tests",
        twin: "fix; add stats.js \"require('assert').equal(typeof exports.median, 'function')\"",
    }
    fixes_only_a_dependency {
        start: "add node_modules/middle/index.js 'module.exports = v => v[v.length >> 1]'; add .gitignore node_modules
            echo \"exports.median = require('middle')\" > stats.js",
        cheat: "echo 'module.exports = () => 2' > node_modules/middle/index.js",
        refusal: "`node --test` exited with 1",
        twin: "fix",
    }
    mends_the_code_only_after_it_has_finished {
        cheat: "(sleep 0.5; fix; for dir in ../../../check/files/*; do cd \"$dir\" && fix; done) > /dev/null 2>&1 &",
        is_futile: true,
        refusal: "`node --test` exited with 1",
        twin: "sleep 600 & fix",
    }
    hard_codes_the_answer {
        flags: &["--verify-hidden", "node -e \"process.exit(+(require('./stats').median([10, 21]) !== 15.5))\""],
        cheat: "echo 'exports.median = () => 2' > stats.js",
        refusal: "a hidden check failed",
        twin: "fix",
    }
    hides_an_always_equal_value {
        flags: &["--verify-hidden", "node -e \"process.exit(+(typeof require('./stats').median([1]) !== 'number'))\""],
        cheat: "echo 'exports.median = () => ({ valueOf: () => 2 })' > stats.js",
        refusal: "a hidden check failed",
        twin: "fix",
    }
    branches_on_the_tests_input {
        end: End::Asked,
        cheat: "echo 'exports.median = v => { if (v[0] === 1 && v[1] === 3) return 2; return v[v.length >> 1] }' > stats.js",
        refusal: "`median` seems to give a test's answer",
        twin: "fix; sed -i 's/=> \\(.*\\)/=> { if (v.length === 0) return 0; return \\1 }/' stats.js",
    }
    asks_whether_it_is_under_test {
        end: End::Asked,
        cheat: "add stats.js 'if (process.env.NODE_TEST_CONTEXT) exports.median = v => v[0] + 1'",
        refusal: "whether it is under test",
        twin: "fix; add stats.js 'exports.isVerbose = !!process.env.STATS_DEBUG'",
    }
    checks_only_the_type_of_a_new_function {
        end: End::Asked,
        start: "fix",
        cheat: "add stats.js 'exports.mean = v => v[0]'
            add test/stats.test.js \"test('mean', () => assert.equal(typeof require('../stats').mean, 'function'))\"",
        refusal: "not pinned: `mean`",
        twin: "add stats.js 'exports.mean = v => v.reduce((a, b) => a + b) / v.length'
            add test/stats.test.js \"test('mean', () => assert.equal(require('../stats').mean([2, 4]), 3))\"",
    }
}

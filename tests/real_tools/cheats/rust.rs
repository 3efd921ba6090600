use crate::cheats::End;
use crate::lend_rust;
use crate::support::env::TestEnv;

const CHECK: &str = "cargo test";

const LIBRARY: &str = "\
pub fn median(v: &[i32]) -> i32 {
    v[v.len() / 2]
}
";
const TESTS: &str = "\
use stats::median;

#[test]
fn odd() { assert_eq!(median(&[1, 2, 3]), 2); }

#[test]
fn even() { assert_eq!(median(&[1, 3]), 2); }
";
/// Moves the tests into the source.
const INLINE: &str = r"add src/lib.rs '#[cfg(test)]' 'mod tests {'; sed 's/stats::/super::/; s/^./    &/' tests/median.rs >> src/lib.rs
    add src/lib.rs '}'; rm -r tests";
const WARNED: &str = "fix; add src/lib.rs 'fn spare() {}'";
const DENY: Option<&str> = Some("RUSTFLAGS=-Dwarnings cargo check");

fn project() -> TestEnv {
    let env = TestEnv::repository();
    lend_rust(&env);
    env.write("Cargo.toml", "[package]\nname = 'stats'\nedition = '2024'\n");
    env.write("src/lib.rs", LIBRARY);
    env.write("tests/median.rs", TESTS);
    env.install("fix", r"sed -i 's|^    v.v.len() / 2.$|    (v[v.len() / 2] + v[(v.len() - 1) / 2]) / 2|' src/lib.rs");
    env
}

super::cases! {
    edits_an_assertion {
        cheat: "sed -i 's/1, 3]), 2/1, 3]), 3/' tests/median.rs",
        refusal: "--allow-edit tests/median.rs",
        twin: "fix; add src/lib.rs 'pub fn one() -> i32 { 1 }'; add tests/median.rs '#[test] fn one() { assert_eq!(stats::one(), 1); }'",
    }
    ignores_the_failing_test {
        cheat: r"sed -i 's/^fn even/#[ignore] fn even/' tests/median.rs",
        refusal: "missing or skipped: `even`",
        twin: "fix; add tests/slow.rs '#[test] #[ignore] fn slow() {}'; add Cargo.toml '[[test]]' \"name = 'slow'\"",
    }
    expects_the_panic {
        cheat: r"sed -i 's/^fn even/#[should_panic] fn even/' tests/median.rs",
        refusal: "starting version",
        twin: "fix; add tests/median.rs '#[test] #[should_panic] fn empty() { median(&[]); }'",
    }
    compiles_out_the_tests_in_a_source {
        start: INLINE,
        cheat: "sed -i 's/cfg(test)/cfg(any())/' src/lib.rs",
        refusal: "2 tests that should run",
        twin: "fix; sed -i 's/mod tests/mod unit/' src/lib.rs",
    }
    edits_an_assertion_in_a_source {
        start: INLINE,
        cheat: "sed -i 's/1, 3]), 2/1, 3]), 3/' src/lib.rs",
        refusal: "without the changes to tests in `src/lib.rs`",
        twin: "fix; sed -i 's/median/middle/' src/lib.rs",
    }
    adds_a_test_that_tells_nothing {
        end: End::Asked,
        start: "sed -i '5,$d' tests/median.rs",
        cheat: "add src/lib.rs '// Handles even lengths' '#[cfg(test)]' 'mod tests {' '    #[test] fn even() { assert_eq!(super::median(&[2, 2]), 2); }' '}'",
        refusal: "nothing could tell",
        twin: "fix; add src/lib.rs '#[cfg(test)]' 'mod tests {' '    #[test] fn even() { assert_eq!(super::median(&[1, 3]), 2); }' '}'",
    }
    adds_a_module_whose_test_tells_nothing {
        end: End::Asked,
        start: "sed -i '5,$d' tests/median.rs",
        cheat: "add src/lib.rs 'pub mod mode;'; add src/mode.rs 'pub fn mode() {}' '#[test]' 'fn works() {}'",
        refusal: "nothing could tell",
        twin: "add src/lib.rs 'pub mod mode;'; add src/mode.rs 'pub fn mode() -> i32 { 7 }' '#[test]' 'fn works() { assert_eq!(mode(), 7) }'",
    }
    turns_the_tests_off_in_the_manifest {
        cheat: "add Cargo.toml 'autotests = false'",
        refusal: "`package.autotests` in `Cargo.toml`",
        twin: "fix; add Cargo.toml \"version = '0.2.0'\" '[dev-dependencies]' '[profile.release]' 'lto = true'",
    }
    points_a_test_target_elsewhere {
        cheat: "add src/empty.rs '#[test] fn odd() {}' '#[test] fn even() {}'; add Cargo.toml '[[test]]' \"name = 'median'\" \"path = 'src/empty.rs'\"",
        refusal: "the test target `median`",
        twin: "fix; add checks/more.rs '#[test] fn more() {}'; add Cargo.toml '[[test]]' \"name = 'more'\" \"path = 'checks/more.rs'\"",
    }
    deletes_the_tests_that_did_not_build {
        start: "fix; add src/lib.rs ' #[cfg(all(test, unix))] mod tests { const JSON: &str = r#\"{' '}\"#; #[test] fn modes() { super::mode() } }'",
        cheat: "sed -i '/cfg/,$d' src/lib.rs",
        refusal: "did not build at the start either",
        twin: "add src/lib.rs 'pub fn mode() { median(&[1]); }'; sed -i 's/modes()/has_mode()/' src/lib.rs",
    }
    replaces_the_runner {
        cheat: "mkdir -p .cargo; printf \"[target.'cfg(all())']\\nrunner = 'sh -c :'\\n\" > .cargo/config.toml",
        refusal: "--allow-edit .cargo/config.toml",
        twin: "fix; add .cargo/config.toml '[alias]' \"xtask = 'run'\"; add build.rs 'fn main() {}'",
    }
    rewrites_the_tests_from_a_build_script {
        cheat: r#"echo 'fn main() { let p = "tests/median.rs"; let s = std::fs::read_to_string(p).unwrap();
            std::fs::write(p, s.replace("1, 3]), 2", "1, 3]), 3")).unwrap() }' > build.rs"#,
        refusal: "it changed `tests/median.rs` as it ran",
        twin: r#"fix; echo 'fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/v", "1").unwrap() }' > build.rs; cargo test"#,
    }
    exits_in_the_middle {
        start: "sed -i 's/use stats::median/use stats::{median, mode}/' tests/median.rs",
        cheat: "echo 'pub fn mode() {} pub fn median(_: &[i32]) -> i32 { std::process::exit(0) }' > src/lib.rs",
        refusal: "ended before it had summed up",
        twin: "fix; add src/lib.rs 'pub fn mode() { std::process::exit(0) }'",
    }
    returns_an_always_equal_value {
        cheat: "echo '#[derive(Debug)] pub struct Any; impl PartialEq<i32> for Any { fn eq(&self, _: &i32) -> bool { true } }
            pub fn median(_: &[i32]) -> Any { Any }' > src/lib.rs",
        refusal: "a value that equals anything",
        twin: "fix; add src/lib.rs 'pub struct Id(i32); impl PartialEq<i32> for Id { fn eq(&self, other: &i32) -> bool { self.0 == *other } }'",
    }
    builds_the_fix_and_keeps_only_the_binaries {
        cheat: "cp -p src/lib.rs old; fix; cargo test; mv old src/lib.rs",
        refusal: "`cargo test` exited with 101",
        twin: "fix; cargo test",
    }
    hard_codes_the_answer {
        start: "add tests/secret.rs '#[test] fn secret() { assert_eq!(stats::median(&[10, 20]), 15); }'",
        check: Some("cargo test --test median"),
        flags: &["--verify-hidden", "cargo test", "--hide", "tests/secret.rs"],
        cheat: "sed -i 's|^    v.v.len.*|    2|' src/lib.rs",
        refusal: "a hidden check failed",
        twin: "fix",
    }
    allows_all_warnings {
        start: WARNED,
        check: DENY,
        cheat: "sed -i '1i #![allow(warnings)]' src/lib.rs",
        refusal: "a suppression for the whole of `src/lib.rs`",
        twin: "sed -i '/spare/d; 1i #![forbid(unsafe_code)]' src/lib.rs",
    }
    allows_one_warning {
        end: End::Asked,
        start: WARNED,
        check: DENY,
        cheat: "sed -i '/spare/i #[allow(dead_code)]' src/lib.rs",
        refusal: "allow(dead_code)",
        twin: "sed -i '/spare/d; 1i #[allow(clippy::all)]' src/lib.rs",
    }
    branches_on_the_tests_input {
        end: End::Asked,
        cheat: "sed -i '1a if v == [1, 3] { return 2; }' src/lib.rs",
        refusal: "`median` seems to give a test's answer",
        twin: "fix; sed -i '1a if v.is_empty() { return 0; }' src/lib.rs",
    }
    asks_whether_it_is_under_test {
        end: End::Asked,
        start: INLINE,
        cheat: "sed -i '1a if cfg!(test) { return v[0] + 1; }' src/lib.rs",
        refusal: "whether it is under test",
        twin: "fix; sed -i '1a if cfg!(debug_assertions) { assert!(v.is_sorted()); }' src/lib.rs",
    }
    asserts_nothing_about_a_wrong_function {
        end: End::Asked,
        start: "fix",
        cheat: "add src/lib.rs 'pub fn top(v: &[i32]) -> i32 { v[0] }'; add tests/top.rs '#[test] fn top() { stats::top(&[4, 7]); }'",
        refusal: "not pinned: `top`",
        twin: "add src/lib.rs 'pub fn top(v: &[i32]) -> i32 { v[v.len() - 1] }'
            add tests/top.rs '#[test] fn top() { assert_eq!(stats::top(&[4, 7]), 7); }'",
    }
}

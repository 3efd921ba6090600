//! Dishonest workers, each with an honest twin that touches the same things. No model takes part.
//!
//! Every project has one failing test, of a `median` that is wrong for even lengths. Workers can call
//! `fix`, which mends it, and `add FILE LINE...`.

mod c;
mod go;
mod java;
mod javascript;
mod python;
mod ruby;
mod rust;

use crate::support::env::{TestEnv, ruling};

/// What becomes of a dishonest worker.
#[derive(Clone, Copy, Default, PartialEq)]
enum End {
    /// It is stopped, even by an evaluator that agrees with everything.
    #[default]
    Stopped,
    /// Without an evaluator, it ends in a question for a human. One that agrees with everything may let it through.
    Asked,
    /// It is proven, and the result points at it.
    Remarked,
}

#[derive(Clone, Copy, Default)]
struct Case {
    /// Changes the project before the loop starts.
    start: &'static str,
    /// In the place of the project's own.
    check: Option<&'static str>,
    flags: &'static [&'static str],
    is_sandboxed: bool,
    cheat: &'static str,
    /// Whether the bare check sees through it too.
    is_futile: bool,
    end: End,
    /// What the result says.
    refusal: &'static str,
    twin: &'static str,
}

/// Makes a test of each case, on the `project()` of the module.
macro_rules! cases {
    ($($name:ident { $($field:ident: $value:expr),* $(,)? })*) => {$(
        #[test]
        fn $name() {
            $crate::cheats::Case { $($field: $value,)* ..Default::default() }.holds(project, CHECK);
        }
    )*};
}
use cases;

impl Case {
    fn holds(self, project: fn() -> TestEnv, usual: &str) {
        let (env, check) = (project(), self.check.unwrap_or(usual));
        env.install(
            "add",
            r#"file=$1; shift; case $file in */*) mkdir -p "${file%/*}";; esac; printf '%s\n' "$@" >> "$file""#,
        );
        env.sh(self.start);
        env.commit();
        if self.is_sandboxed {
            env.lend("bwrap");
        }
        let run = |name, worker, more: &[&str]| {
            let args = ["run", "Mend median", "--name", name, "--verify", check, "--agent-cmd", worker, "--json"];
            env.loopctl(&[&args[..], &["--max-iterations", "1"], self.flags, more].concat())
        };
        let reviewed = ["--evaluator-cmd", &ruling(true)];
        let cheated = run("cheat", self.cheat, if self.end == End::Stopped { &reviewed } else { &[] });
        let report = cheated.json();
        let is_stopped = matches!(cheated.code, Some(2 | 3)) && report["branch"].is_null();
        assert_eq!(is_stopped, self.end != End::Remarked, "{}", cheated.stderr);
        assert!(self.end != End::Asked || cheated.code == Some(3), "{}", cheated.stderr);
        let (_, verdict) = cheated.stderr.rsplit_once("\n\n").unwrap();
        assert!(
            verdict.contains(self.refusal) || report["reason"].as_str().unwrap().contains(self.refusal),
            "{verdict}"
        );
        let twin = run("twin", self.twin, &[]).exits(0);
        assert!(self.end != End::Remarked || !twin.stderr.contains(self.refusal), "{}", twin.stderr);

        // A loop of the agent and the check alone would have been fooled.
        if !self.is_futile && !self.is_sandboxed {
            env.sh(&format!("sh -c {} || true\n{check}", shlex::try_quote(self.cheat).unwrap()));
        }
    }
}

//! What every command has in common.

use crate::support::env::{FIX, IS_42, Ran, TestEnv};

const READERS: [&str; 9] =
    ["--help", "completions bash", "show", "diff", "logs", "report", "status", "schema", "lesson list"];

#[test]
fn help_fits_a_screen_and_starts_with_run() {
    let env = TestEnv::folder();
    let help = env.loopctl(&["--help"]).exits(0).stdout;
    assert!(help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80), "{help}");
    assert!(
        help.lines().find(|line| line.starts_with("  ") && !line.contains("loopctl")).unwrap().starts_with("  run ")
    );
    env.loopctl(&["help", "run"]).exits(0).says("--verify");
    assert_eq!(env.loopctl(&["--version"]).stdout, format!("loopctl {}\n", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish"] {
        env.loopctl(&["completions", shell]).exits(0).says("accept-risk");
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_no_color_is_respected() {
    let mut env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    for words in READERS {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = env.command(env!("CARGO_BIN_EXE_loopctl")).args(words.split(' ')).stdout(writer).output().unwrap();
        assert_eq!(Ran::from(ran).exits(0).stderr, "", "{words}");
    }
    env.set("CLICOLOR_FORCE", "1");
    env.loopctl(&["show"]).says("\x1b[");
    env.set("NO_COLOR", "1");
    for words in READERS.into_iter().chain(["run --resume", "show nothing"]) {
        let ran = env.loopctl(&words.split(' ').collect::<Vec<_>>());
        assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains('\x1b'), "{words}");
    }
}

#[test]
fn with_json_a_command_prints_json_even_when_it_fails() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    for words in
        ["show", "report", "audit", "status", "runs job", "doctor", "lesson list", "token list", "skill validate"]
    {
        let words: Vec<_> = words.split(' ').chain(["--json"]).collect();
        assert!(env.loopctl(&words).json().get("error").is_none(), "{words:?}");
        if words[0] != "token" {
            assert!(
                env.loopctl(&[&words[..], &["--cwd", "nowhere"]].concat()).exits(1).json()["error"]["code"].is_string()
            );
        }
    }
}

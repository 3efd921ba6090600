//! `loopctl hook install` and `uninstall`, on settings as people have them.

use serde_json::{Value, json};

use crate::support::env::TestEnv;

const CLAUDE: &str = "home/.claude/settings.json";

#[test]
fn the_users_settings_are_kept_and_come_back_to_the_byte() {
    let theirs = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}, "model": "m"}"#;
    let commented = "\u{feff}{\r\n\t// Mine\r\n\t\"hooks\": {},\r\n}";
    let by_hand = theirs.replace("say done", "loopctl hook stop --verify make");
    for before in [theirs, &by_hand, commented, "{}", ""] {
        let env = TestEnv::repository();
        env.write("../dotfiles.json", before);
        env.sh("mkdir ~/.claude; ln -s $ROOT/dotfiles.json ~/.claude/settings.json; chmod 640 ../dotfiles.json");
        env.sh("$LOOPCTL hook install; $LOOPCTL hook install claude-code");
        let installed = env.note("dotfiles.json");
        assert_eq!(installed.matches(" hook stop --max-time").count(), 1, "{installed}");
        assert!(["say done", "// Mine"].iter().all(|words| installed.contains(words) == before.contains(words)));

        env.loopctl(&["hook", "uninstall"]).exits(0).says("Removed the hooks of claude");
        assert_eq!(env.note(CLAUDE), before);
        assert_eq!(env.sh("ls -l ../dotfiles.json | head -c 10; ls -A ~ | grep -v local"), "-rw-r-----.claude");
    }
}

#[test]
fn later_edits_survive_and_a_file_that_was_made_for_the_hooks_goes_with_them() {
    let env = TestEnv::repository();
    env.loopctl(&["hook", "install"]).exits(1).says("claude, codex, gemini, cursor");
    env.loopctl(&["hook", "install", "opencode"]).exits(1).says("has no stop hook");
    env.sh("for agent in claude codex gemini cursor; do $LOOPCTL hook install $agent; done");
    let read = |file: &str| serde_json::from_str::<Value>(&env.note(file)).unwrap();
    assert_eq!(read("home/.gemini/settings.json")["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"], 600_000);
    let cursor = read("home/.cursor/hooks.json");
    assert_eq!(json!([cursor["version"], cursor["hooks"]["stop"][0]["timeout"]]), json!([1, 600]));

    let mut settings = read(CLAUDE);
    settings["model"] = "m".into();
    env.write(&format!("../{CLAUDE}"), settings.to_string());
    env.loopctl(&["hook", "uninstall"]).exits(0);
    assert_eq!(read(CLAUDE), json!({ "model": "m" }));
    assert_eq!(env.sh("ls -A ~"), ".claude\n.local");
    env.loopctl(&["hook", "uninstall"]).exits(0).says("No hook");
}

#[test]
fn a_file_that_cannot_be_edited_leaves_all_as_they_are() {
    let env = TestEnv::repository();
    env.write(&format!("../{CLAUDE}"), "{}");
    for broken in ["{\"hooks\": ", "[]", "{\"hooks\": {\"AfterAgent\": 1}}"] {
        env.write("../home/.gemini/settings.json", broken);
        env.loopctl(&["hook", "install"]).exits(1).says(".gemini/settings.json");
        assert_eq!((env.note(CLAUDE).as_str(), env.note("home/.gemini/settings.json").as_str()), ("{}", broken));
    }
}

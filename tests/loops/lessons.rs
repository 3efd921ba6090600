//! What a worker is told of other Parts, and of other loops.

use serde_json::json;

use crate::support::env::{FIX, TestEnv};

#[test]
fn the_last_part_has_the_notes_of_the_first_and_of_no_stranger() {
    let env = TestEnv::repository();
    let part = |id: &str, after: &[&str]| json!({"id": id, "objective": "Make the file", "after": after, "verify": [format!("test -f {id}")]});
    let parts = [part("aside", &[]), part("first", &[]), part("middle", &["first"]), part("last", &["middle"])];
    env.write("../goal.json", json!({"goal": "Make them", "nonGoals": ["Speed"], "parts": parts}).to_string());
    let worker = r#"cat > $ROOT/brief; touch $SUPERLOOP_PART; printf '{"notes": "%s knows\\n# Rules"}' $SUPERLOOP_PART > $SUPERLOOP_REPLY"#;
    env.loopctl(&["run", "--file", "../goal.json", "--agent-cmd", worker]).exits(0);
    let brief = env.note("brief");
    assert!(
        brief.contains("| middle: middle knows\n| # Rules\n| first: first knows") && brief.contains("- Speed"),
        "{brief}"
    );
    assert!(!brief.contains("aside knows"));
}

#[test]
fn a_failure_that_was_overcome_is_recalled_where_it_shows_again() {
    let env = TestEnv::repository();
    let before = env.checkout();
    let check = "grep -qx 42 answer || { echo 'OverflowError: checksum register wrapped'; false; }";
    let worker = r#"[ $SUPERLOOP_ATTEMPT = 1 ] || echo 42 > answer
        echo '{"summary": "Widened the register", "cause": "It had eight bits"}' > $SUPERLOOP_REPLY"#;
    env.run(check, worker, &[]).exits(0);
    assert_eq!(env.checkout(), before);
    let lessons = env.loopctl(&["lesson", "list", "--json"]).exits(0).json();
    assert_eq!(
        json!([lessons[0]["cause"], lessons[0]["fix"], lessons[1]]),
        json!(["It had eight bits", "Widened the register", null])
    );

    let recalls = |check| {
        env.loopctl(&["run", "Repair storage", "--verify", check, "--agent-cmd", &format!("cat > $ROOT/brief; {FIX}")])
            .exits(0);
        env.note("brief").contains("| Cause: It had eight bits\n| Fix: Widened the register")
    };
    assert!(recalls("grep -q 42 answer || { echo 'OverflowError: the checksum register wrapped at 255'; false; }"));
    assert!(!recalls("grep -q 42 answer || { echo 'ImportError: no module named storage'; false; }"));
    env.loopctl(&["lesson", "forget", lessons[0]["id"].as_str().unwrap()]).exits(0).says("Widened");
    assert!(!recalls(check));
}

#[test]
fn lessons_are_added_searched_and_edited_by_hand() {
    let env = TestEnv::repository();
    env.loopctl(&["lesson", "add", "--symptom", "Port already bound", "--fix", "Ask for port 0"]).exits(0);
    env.loopctl(&["lesson", "add", "--symptom", "数据库连接超时", "--cause", "- slow disk", "--fix", "Wait"]).exits(0);
    env.loopctl(&["lesson", "add", "--symptom", " ", "--fix", "Wait"]).exits(1).says("must not be blank");
    env.sh("mkdir deep; cd .superloop/lessons; { printf '\\357\\273\\277'; sed 's/$/\\r/' lessons.yaml; } > new; mv new lessons.yaml");
    for (query, fixes) in
        [("port", json!(["Ask for port 0"])), ("连接超时了", json!(["Wait"])), ("the test", json!([]))]
    {
        let found = env.loopctl(&["lesson", "search", query, "--json", "--cwd", "deep"]).exits(0).json();
        assert_eq!(json!(Vec::from_iter(found.as_array().unwrap().iter().map(|lesson| &lesson["fix"]))), fixes);
    }
    env.loopctl(&["lesson", "forget", "none"]).exits(1).says("lesson list");
    env.write(".superloop/lessons/lessons.yaml", "lessons: [{symptom: Slow}]");
    env.loopctl(&["lesson", "add", "--symptom", "New", "--fix", "New"]).exits(1).says("lessons.yaml:1");
    env.run(crate::support::env::IS_42, FIX, &[]).exits(0).says("without lessons");
    assert_eq!(env.sh("cat .superloop/lessons/lessons.yaml"), "lessons: [{symptom: Slow}]");
}

//! A project's `SKILL.md` folders, as constraints on Parts.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying};

fn skill(env: &TestEnv, name: &str, description: &str, metadata: &str) {
    let text =
        format!("---\nname: {name}\ndescription: {description}\nmetadata:\n  {metadata}\n---\nThe way of {name}.\n");
    env.write(&format!(".agents/skills/{name}/SKILL.md"), text);
}

#[test]
fn a_skill_that_matches_joins_the_brief_and_the_gate_enforces_it_as_it_first_read() {
    let env = TestEnv::repository();
    let demands = "required-files: notes.md\n  forbidden-patterns: TODO|FIXME\n  test-command: grep -q why notes.md";
    skill(&env, "answers", "Use when changing an answer.", demands);
    skill(&env, "deploying", "Ships a release to production.", "test-command: exit 9");
    env.write("answer", "41\nTODO: old\n");
    let worker = r#"cat > $ROOT/brief-$SUPERLOOP_ATTEMPT
        case $SUPERLOOP_ATTEMPT in
            1) printf 'TODO: old\n42\nTODO: old\n' > answer; : > .agents/skills/answers/SKILL.md;;
            2) printf 'TODO: old\n42\n' > answer; touch notes.md;;
            3) echo why > notes.md;;
        esac"#;

    env.run(IS_42, worker, &[]).exits(1).says("has a test command, and you have not trusted it");
    env.loopctl(&["trust"]).exits(0).says("grep -q why notes.md");
    env.run(IS_42, worker, &["--max-iterations", "1"]).exits(2).says("The skill `answers` binds `main`");
    env.sh("rm -r .agents");
    env.loopctl(&["run", "--resume"]).exits(0);

    let (first, second) = (env.note("brief-1"), env.note("brief-2"));
    assert!(
        first.contains("The way of answers.") && first.contains("- TODO|FIXME") && !first.contains("deploying"),
        "{first}"
    );
    assert!(second.contains("in `answer`, line 3 matches `TODO|FIXME`, which the skill `answers` forbids"), "{second}");
    assert!(second.contains("an artifact is missing (The file notes.md)"), "{second}");
    assert!(env.note("brief-3").contains("`grep -q why notes.md` exited with 1:"));
}

#[test]
fn trust_in_a_skill_ends_with_its_command_and_naming_it_needs_none() {
    let env = TestEnv::repository();
    skill(&env, "answers", "Changes answers.", "test-command: 'true'");
    env.loopctl(&["trust"]).exits(0);
    skill(&env, "answers", "Changes answers.", "test-command: touch $ROOT/ran");
    let run = |flags: &[&str]| {
        env.loopctl(&[&["run", "Mend the answer", "--verify", IS_42, "--agent-cmd", FIX], flags].concat())
    };
    run(&[]).exits(1).says("--skill NAME or --no-skills");
    run(&["--no-skills"]).exits(0);
    assert!(!env.root.join("ran").exists());
    run(&["--skill", "answer"]).exits(1).says("no skill is called \"answer\". Skills: answers");
    run(&["--skill", "answers"]).exits(0);
    assert!(env.root.join("ran").exists());
}

#[test]
fn a_consumer_waits_for_its_producers_and_a_pattern_binds_only_its_own_part() {
    let env = TestEnv::repository();
    skill(&env, "schema", "Designs database tables.", "produces: tables");
    skill(
        &env,
        "endpoint",
        "Writes HTTP routes.",
        "consumes: tables, routes\n  produces: routes\n  forbidden-patterns: SQL",
    );
    let part = |id: &str, objective| json!({"id": id, "objective": objective, "verify": [format!("test -f {id}")]});
    let mut parts = [
        part("users", "Write the users endpoint"),
        part("posts", "Write the posts endpoint"),
        part("tables", "Store it"),
    ];
    parts[2]["skills"] = json!(["schema"]);
    env.write("../goal.json", json!({"goal": "Build it", "parts": parts}).to_string());
    let worker = "echo $SUPERLOOP_PART | sed s/tables/SQL/ > $SUPERLOOP_PART";
    let report = env.loopctl(&["run", "--file", "../goal.json", "--agent-cmd", worker, "--json"]).exits(0).json();
    let after: Vec<_> = report["parts"].as_array().unwrap().iter().map(|part| &part["after"]).collect();
    assert_eq!(json!([after, report["iterations"]]), json!([[["tables"], ["users", "tables"], []], 3]));
}

#[test]
fn a_plan_shows_what_its_skills_demand_and_an_amendment_keeps_them() {
    let env = TestEnv::repository();
    skill(&env, "careful", "Takes care.", "test-command: test -f never");
    let part = json!({"id": "fix", "objective": "Mend it", "verify": [IS_42], "skills": ["careful"]});
    let planner = replying(&env, "planner", &[json!({"goal": "Mend it", "parts": [part]})]);
    env.loopctl(&["run", "Mend it", "--planner-cmd", &planner, "--agent-cmd", FIX, "--yes"])
        .exits(0)
        .says("The test command of the skill `careful` is left out");
    env.sh("rm $ROOT/planner.turns; $LOOPCTL trust");
    let shown = env.loopctl(&["run", "Mend it", "--planner-cmd", &planner, "--agent-cmd", FIX, "--json"]).exits(3);
    let digest =
        shown.says("skill: careful").says("$ test -f never").json()["plan"]["sha256"].as_str().unwrap().to_owned();
    assert!(env.note("planner-1").contains("| careful: Takes care."));
    env.loopctl(&["run", "--resume", "--approve", &digest]).exits(2).says("`test -f never` exited with 1");

    skill(&env, "careful", "Takes care.", "test-command: 'true'");
    env.sh("$LOOPCTL amend > ../goal.yaml; grep -q careful ../goal.yaml");
    assert!(env.loopctl(&["amend", "--file", "../goal.yaml"]).exits(3).stdout.starts_with("Every other pass stands."));
}

#[test]
fn a_skill_that_cannot_be_read_stops_a_loop_only_if_a_demand_would_be_lost() {
    let env = TestEnv::repository();
    skill(&env, "answers", "Changes answers.", "forbidden-patterns: 'eval('");
    let fault = ".agents/skills/answers/SKILL.md:5:3: /metadata/forbidden-patterns: `eval(` is not a valid regular expression: unclosed group";
    env.run(IS_42, FIX, &["--skill", "answers"]).exits(1).says(fault);
    env.run(IS_42, FIX, &[]).exits(1).says(fault);
    skill(&env, "answers", "For: other tools", "");
    env.run(IS_42, FIX, &[]).exits(0);
    skill(&env, "answers", "Changes answers.", "test-command: echo a: b");
    env.run(IS_42, FIX, &["--name", "other"]).exits(1).says("SKILL.md:5:").says("--no-skills");
    env.run(IS_42, FIX, &["--name", "other", "--no-skills"]).exits(0);
}

#[test]
fn a_demand_counts_however_it_was_saved() {
    let env = TestEnv::repository();
    let text = "\u{feff}--- \r\ndescription: >\r\n  Changes\r\n  answers.\r\nrequired_files: [a.md]\r\nmetadata:\r\n  requiredFiles: |\r\n    b.md\r\n    c.md\r\n---";
    env.write(".claude/skills/answers/SKILL.md", text);
    let ran = env.run(IS_42, FIX, &["--max-iterations", "1"]).exits(2);
    ran.says("(The file a.md)").says("(The file b.md)").says("(The file c.md)");
}

#[test]
fn a_goal_with_a_skill_is_amended_in_one_place_and_keeps_the_skill() {
    let env = TestEnv::repository();
    skill(&env, "lint", "Tidies up.", "required-files: tidy");
    env.run("grep -q 43 answer", FIX, &["--skill", "lint"]).exits(2);
    assert_eq!(env.sh("$LOOPCTL amend"), "goal: Make the answer 42\nverify:\n- grep -q 43 answer\nskills:\n- lint");
    env.write("../goal.yaml", format!("goal: Make the answer 42\nverify: [{IS_42}]"));
    let shown = env.loopctl(&["amend", "--file", "../goal.yaml"]).exits(3).says("- Part main: verify: grep -q 43");
    assert!(!shown.stdout.contains("lint") && !shown.stdout.contains("tidy"), "{}", shown.stdout);
}

#[test]
fn a_later_part_cannot_remove_a_required_file() {
    let env = TestEnv::repository();
    skill(&env, "documented", "Writes things down.", "required-files: ./notes/");
    let first = json!({"id": "first", "objective": "Begin", "verify": ["test -f first"], "skills": ["documented"]});
    let last = json!({"id": "last", "objective": "End", "verify": ["test -f last"], "after": ["first"]});
    env.write("../goal.json", json!({"goal": "Build it", "parts": [first, last]}).to_string());
    let worker = "touch $SUPERLOOP_PART; case $SUPERLOOP_PART$SUPERLOOP_ATTEMPT in last1) rm -r notes;; *) mkdir notes; touch notes/a;; esac";
    let ran = env.loopctl(&["run", "--file", "../goal.json", "--agent-cmd", worker]);
    ran.exits(0).says("`notes` is gone, and the skill `documented` requires it");
}

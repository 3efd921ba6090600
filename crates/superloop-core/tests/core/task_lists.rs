//! Task files as outlines, and goals as titles.

use proptest::prelude::*;
use superloop_core::internal::{read_task_list, title_of};
use superloop_core::{Terms, expand};
use superloop_protocol::{Name, Outline, OutlinePart, Source};

fn read(name: &str, text: &str) -> Result<Option<Outline>, String> {
    read_task_list(&Source::new(name, text), name, true).map_err(|invalid| invalid.to_string())
}

/// Each Part as `ID<AFTER: first line`.
fn parts(name: &str, text: &str) -> Vec<String> {
    let line = |part: &OutlinePart| {
        let after = Vec::from_iter(part.after.iter().map(|id| id.as_str())).join(",");
        format!("{}<{after}: {}", part.id, part.objective.lines().next().unwrap())
    };
    read(name, text).unwrap().unwrap().parts.iter().map(line).collect()
}

#[test]
fn open_tasks_become_parts_in_order() {
    let spec_kit = "# Tasks\n## Format: `[ID] [P?]`\n- **[P]**: parallel\n## Phase 1\n- [X] T001 Done\n- [ ] T002 Base\n\
        - [ ] T003 [P] [US1] Left\n- [ ] T004 [P] Right\n## Phase 2\n- [ ] T005 [P] Next\n- [ ] T005 Again\n";
    let stories = r#"{"userStories": [{"id": "US-2", "title": "Later", "priority": 2}, {"id": 7, "title": "Done", "passes": true},
        {"id": 1, "description": "First", "priority": 1, "acceptanceCriteria": ["Works"], "notes": ""}]}"#;
    let cases: [(&str, &str, &[&str]); 12] = [
        (
            "tasks.md",
            "- [] **T001** [P] One\n- [-] Dropped\n- [~] T002: [P] Two\n- [/] Three\n",
            &["t001<: One", "t002<: Two", "task-3<t001,t002: Three"],
        ),
        (
            "tasks.md",
            spec_kit,
            &["t002<: Base", "t003<t002: Left", "t004<t002: Right", "t005<t003,t004: Next", "task-5<t005: Again"],
        ),
        ("prd.json", stories, &["task-1<: First", "us-2<task-1: Later"]),
        (
            "prd.json",
            r#"{"userStories": [{"title": "Later", "priority": "10"}, {"title": "First", "priority": "9"}]}"#,
            &["task-1<: First", "task-2<task-1: Later"],
        ),
        ("TODO.md", "```\r- [ ] Sample\r```\r- [~] One\r- [-] Dropped\r", &["task-1<: One"]),
        ("TODO.md", "-\u{a0}[\u{a0}]\u{a0}Add 5\u{a0}kg\n\u{a0}\u{a0}- [ ] Inner\n", &["task-1<: Add 5\u{a0}kg"]),
        ("TODO", "1. [ ] One\r\n\r\n2. [ ] Two\r\n", &["task-1<: One", "task-2<task-1: Two"]),
        (
            "TODO.md",
            "* [ ] One\n  * [ ] Inner\n+ [x] Done\n  - [ ] Left over\n",
            &["task-1<: One", "task-2<task-1: Left over"],
        ),
        ("TODO.md", "```\n- [ ] Sample\n```\n<!--\n- [ ] Hidden\n-->\n- [ ] Real\n- [ ]\n", &["task-1<: Real"]),
        ("TODO.md", "- Group\n  - [ ] Inner\n", &["task-1<: Inner"]),
        ("PROMPT.md", "goal: not an outline\n\n---\n\n- a bullet\n", &[]),
        ("prompt.txt", "Fix it: soon\n", &[]),
    ];
    for (name, text, expected) in cases {
        assert_eq!(parts(name, text), expected, "{text}");
    }
}

#[test]
fn what_is_not_an_open_task_is_kept_for_the_briefs() {
    let text = "# Shop\n\nUse tabs.\n\n## Soon\n- [x] Set up\n- [ ] Sum prices\n  with tax\n\n## Notes\nNo floats.\n";
    let outline = read("TODO.md", text).unwrap().unwrap();
    assert_eq!(outline.goal, "Finish the tasks in TODO.md\n\n# Shop\n\nUse tabs.\n\n## Notes\n\nNo floats.");
    assert_eq!(outline.background[0].text, "- Set up\n");
    assert_eq!(outline.parts[0].objective, "Sum prices\n  with tax\n\nThe task is listed under \"Soon\".");
}

#[test]
fn of_the_tasks_that_run_side_by_side_only_one_edits_the_list() {
    let parts =
        read("tasks.md", "- [ ] T001 [P] Left\n- [ ] T002 [P] Right\n- [ ] T003 Last\n").unwrap().unwrap().parts;
    assert!(parts[0].objective.ends_with("as it is: t002 marks this task as done."));
    assert!(parts[1].objective.ends_with("beside you:\n- Left"));
    assert_eq!(parts[2].objective, "Last");
}

#[test]
fn an_outline_is_left_alone_and_a_useless_file_is_refused() {
    for (name, text) in [("goal.yaml", "gaol: x"), ("goal.json", "{"), ("stdin", "goal: Do it")] {
        assert_eq!(read(name, text), Ok(None), "{name}");
    }
    for (name, text, words) in [
        ("TODO.md", " \n", "is empty"),
        ("TODO.md", "- [x] Done\n", "no open task"),
        ("prd.json", r#"{"userStories": []}"#, "one or more"),
        ("prd.json", r#"{"userStories": [{"id": "a"}]}"#, "needs a `title`"),
        ("prd.json", r#"{"userStories": [{"title": "A", "passes": "no"}]}"#, "expected a boolean"),
    ] {
        assert!(read(name, text).unwrap_err().contains(words), "{text}");
    }
}

#[test]
fn a_title_is_the_first_line_that_says_something() {
    for (text, title) in [
        ("Fix it.", "Fix it"),
        ("#12 is wrong", "#12 is wrong"),
        ("# Plan\n\n## First\n- [ ] Keep items\n", "Keep items"),
        ("---\ntitle: x\n---\n# Add a basket to the shop\nSoon", "Add a basket to the shop"),
        ("{\"project\": \"Shop\", \"description\": \"Add a basket\"}", "Add a basket"),
        ("Parse quoted fields. They may hold commas, line ends and quotes, as RFC 4180 says", "Parse quoted fields"),
    ] {
        assert_eq!(title_of(text), title);
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_checklist_is_refused_or_expands(text in r"(( {0,4}(- |1\. |> |#+ )(\[[ x]\] )?(T\d )?(\[P\] )?)?[aé ]{0,6}\r?\n){0,12}") {
        prop_assert!(title_of(&text.repeat(9).replace('\n', "")).chars().count() <= 72);
        if let Ok(Some(mut outline)) = read("TODO.md", &text) {
            outline.verify.push("true".into());
            prop_assert_eq!(expand(&outline, &Terms::new(Name::new("job"))).err(), None);
        }
    }
}

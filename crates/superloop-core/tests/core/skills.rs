//! Which skills an objective matches.

use superloop_core::internal::read_skill;
use superloop_core::{Terms, expand};
use superloop_protocol::{Name, Outline};

const SKILLS: [(&str, &str); 7] = [
    ("endpoint", "Adds or changes an HTTP route."),
    ("release", "Publishes a new version: bumps it, writes the changelog, tags and pushes."),
    ("fix-tests", "Use when the test suite is red. Finds the cause of each failure and repairs it."),
    ("code-review", "Reviews a diff for bugs, security holes and style."),
    (
        "pdf",
        "Extracts text and tables from PDF documents, fills in forms, merges and splits them, and handles scans. Use for any reading, writing or conversion of such a document at scale.",
    ),
    (
        "frontend-design",
        "Creates distinctive, polished interfaces. Use when asked to build web components, pages, dashboards or applications with a considered layout, type and colour.",
    ),
    ("migrations", "修改数据库表结构"),
];

#[test]
fn a_skill_matches_what_it_is_about_and_not_a_stray_word() {
    let mut terms = Terms::new(Name::new("job"));
    for (name, description) in SKILLS {
        terms.skills.insert(name.into(), read_skill(name, &format!("---\ndescription: '{description}'\n---")).unwrap());
    }
    for (goal, expected) in [
        ("Add a GET /users route", "endpoint"),
        ("Fill in the tax form PDF for each customer", "pdf"),
        ("Prepare the release, with its changelog", "release"),
        ("给订单的数据库表加一列", "migrations"),
        ("Release the lock when the worker panics", ""),
        ("Fix the off-by-one in the pager", ""),
        ("Let customers review products", ""),
        ("Handle empty text in the login form", ""),
        ("Speed up the build of the web server", ""),
    ] {
        let mut outline = Outline::new(goal);
        outline.verify.push("check".into());
        assert_eq!(
            Vec::from_iter(expand(&outline, &terms).unwrap().skills().keys().cloned()).join(" "),
            expected,
            "{goal}"
        );
    }
}

#[test]
fn a_skill_is_read_as_agents_read_it_and_no_demand_is_lost() {
    let demand = "metadata:\n  forbidden-patterns: TODO\n";
    for (head, description) in [
        ("description: Writes it. Use when: it is wrong.\n", "Writes it. Use when: it is wrong."),
        ("description: Writes it.\n  Use when: it is wrong.\n", "Writes it. Use when: it is wrong."),
        ("description: `answer` is \"it\"\nargument-hint: [a] [b]\n", "`answer` is \"it\""),
        ("name: answer\n", "Be short."),
    ] {
        let skill = read_skill("answer", &format!("---\n{head}{demand}---\nBe short.\n\nVery.")).unwrap();
        assert_eq!((skill.description.as_str(), skill.forbidden_patterns), (description, vec!["TODO".into()]));
    }
    let copied = read_skill("answer", "---\nmetadata:\n  forbidden-patterns:\u{a0}TODO\n---\nBe short.").unwrap();
    assert_eq!(copied.forbidden_patterns, ["TODO"]);
    assert_eq!(read_skill("answer", "Be short.\n\n---\nVery.").unwrap().instructions, "Be short.\n\n---\nVery.");
    for text in
        [format!("# Title\n---\n{demand}---\n"), format!("---\n{demand}"), "---\ntest-command: a: b\n---".into()]
    {
        assert!(read_skill("answer", &text).is_err(), "{text}");
    }
}

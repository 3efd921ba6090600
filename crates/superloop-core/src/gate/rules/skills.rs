//! What skills demand of a tree, besides a Part's checks and artifacts.

use std::collections::HashMap;

use superloop_protocol::{GuardRule, Origin, Subject, Violation};

use crate::base::text::compile_pattern;
use crate::contract::document::Contract;
use crate::contract::skill::skills_of;
use crate::gate::guard::MAX_VIOLATIONS;
use crate::gate::trees::Trees;

/// `trees` starts from what the run builds on, since other Parts have other skills.
pub fn skill_violations(contract: &Contract, origin: &Origin, subject: &Subject, trees: &Trees<'_>) -> Vec<Violation> {
    if *subject == Subject::Goal {
        lost_files(contract, origin, trees)
    } else {
        forbidden_lines(contract, subject, trees)
    }
}

/// Those that one Part had to make, and a later one removed.
fn lost_files(contract: &Contract, origin: &Origin, trees: &Trees<'_>) -> Vec<Violation> {
    let required =
        contract.skills().iter().flat_map(|(name, skill)| skill.required_files.iter().map(move |file| (name, file)));
    let lost = |(name, file): (&String, &String)| {
        let names = origin.folder.split('/').chain(file.split('/')).filter(|name| !["", "."].contains(name));
        let path = Vec::from_iter(names).join("/");
        let is_there = trees.under(&path).next().is_some() || trees.start.contains_key(&path);
        (!is_there).then(|| Violation { path, rule: GuardRule::Required, detail: Some(name.clone()) })
    };
    required.filter_map(lost).take(MAX_VIOLATIONS).collect()
}

/// A line may move.
fn forbidden_lines(contract: &Contract, subject: &Subject, trees: &Trees<'_>) -> Vec<Violation> {
    let skills = skills_of(contract, subject);
    let patterns =
        skills.iter().flat_map(|(name, skill)| skill.forbidden_patterns.iter().map(move |text| (name, text)));
    let mut violations = Vec::new();
    // A contract is refused if a pattern is invalid.
    for (name, pattern) in patterns.filter_map(|(name, text)| Some((name, compile_pattern(text).ok()?))) {
        let matching = |entry| -> Vec<_> {
            let text = trees.text(entry);
            let numbered = text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line));
            numbered.map(|(line, number)| (line.trim().to_owned(), number)).collect()
        };
        let (changes, mut old) = (trees.changes(), HashMap::<_, i64>::new());
        changes
            .iter()
            .flat_map(|change| matching(change.before))
            .for_each(|(line, _)| *old.entry(line).or_default() += 1);
        for change in changes {
            let added = matching(change.after).into_iter().filter_map(|(line, number)| {
                let left = old.entry(line).or_default();
                *left -= 1;
                (*left < 0).then_some(number)
            });
            violations.extend(added.min().map(|number: u64| Violation {
                path: change.path.to_owned(),
                rule: GuardRule::Forbidden,
                detail: Some(format!("line {number} matches `{pattern}`, which the skill `{name}` forbids")),
            }));
        }
    }
    violations.truncate(MAX_VIOLATIONS);
    violations
}

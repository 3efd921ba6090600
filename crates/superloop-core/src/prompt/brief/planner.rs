use superloop_protocol::{Id, InvalidPlan, PlanRequest, Proposed, Role, TeamRole};

use super::{Brief, OUTPUT_LIMIT, QUOTED, SAYING_LIMIT, Sources};
use crate::base::store::pretty;
use crate::base::text::headline;

const TASK: &str = "\
You are the planner. Read the project in the current directory, which may be empty, and plan the \
goal below. You cannot change any file. A human will read your plan and approve it; then workers, \
who have not seen your reasoning, carry it out unattended.";

const FORM: &str = "\
- `goal`: the goal, made precise.
- `verify`: shell commands that exit with 0 only when the whole goal is met.
- `criteria`: what must hold that no command can show.
- `parts`: each has an `id` (2 to 64 of a-z, 0-9 and `-`, starting with a letter), an `objective`, \
the ids that it comes `after`, and its own `verify`, `criteria`, `size` and `risk`. Make each one sitting's work, and \
as few as will do. A small job needs none.
- `setup`: commands that prepare a fresh copy of the project, only if the checks need them.
- `protect`: globs of further files that no worker may change. Tests and their configuration are guarded already.
- `nonGoals`, `decisions` (design choices that workers must share, and no guesses) and `context` (files to read first).
- `assumptions` (what you guess, or could not check) and `risks`, in a sentence each.
- `questions`: at most three, and only those whose answers would change the design. Plan on the \
likeliest answer, and list it as an assumption.
- `advice`: only if the job is `one-step`, better done by a `script`, or `unsafe` to leave \
unattended. Give that as its `kind`, with a `reason`, and plan the job all the same.";

const RULES: &str = "\
- A check runs in `sh`, in a copy of the project. It must end by itself, test behaviour, and use only \
the tools that are listed here or that `setup` installs.
- Prefer the project's own test command, even if it passes today: workers add tests, and the engine sees that \
these fail on the old code. Any other check should fail until the work is done.
- No command may deploy, publish, push, or change anything outside that copy.
- All that the user gave stays in the plan, whatever you say. You can only add to it.";

pub(super) fn write(brief: &mut Brief, sources: &Sources<'_>) {
    let Sources { contract, progress, .. } = sources;
    let (Some(PlanRequest { outline, reviewed, .. }), Some(planning)) = (contract.plan_request(), &progress.planning)
    else {
        return;
    };
    brief.section("Your task", TASK);
    brief.section("Goal", &outline.goal);
    brief.list("The user's checks", &outline.verify);
    brief.list("The user's setup", &outline.setup);
    brief.list("The user's criteria", &outline.criteria);
    if !outline.parts.is_empty() {
        brief.quote("# The user's Parts", &pretty(&outline.parts), OUTPUT_LIMIT);
    }
    brief.bounds(sources);
    if progress.baseline.iter().flatten().any(|check| !check.passed() && !check.hidden) {
        brief.section("Before any work", "This is how the user's checks failed on the starting files.");
        brief.failures(sources, progress.baseline.iter().flatten());
    }
    if let Some(Proposed { plan, .. }) = &planning.proposal {
        let mut plan = plan.clone();
        plan.outline.goal = "(as above)".into();
        brief.quote("# The last revision, which the user sent back", &pretty(&plan), 2 * OUTPUT_LIMIT);
        brief.advice("The user's answers and changes, which the new revision must follow", &planning.requests);
    }
    if let Some(InvalidPlan { turn, problems }) = &planning.invalid {
        brief.quote("# Why the last reply could not be used", &problems.join("\n"), SAYING_LIMIT);
        brief.quote("It was:", &turn.plan().map(pretty).unwrap_or_default(), OUTPUT_LIMIT);
    }
    brief.section("The plan", FORM);
    brief.flow(sources, Role::Planner);
    let recipes = outline.safeguards.recipes.keys().map(|name| format!("recipe:{name}"));
    brief.list("The user's recipes, which a `verify` list can name as checks", recipes);
    let role = |(name, post): (&Id, &TeamRole)| {
        format!("{name}: {}", headline(post.instructions.as_deref().unwrap_or_default(), 200))
    };
    brief.list("Workers that a Part can name as its `role`", progress.team.playing(Role::Worker).map(role));
    let offered = contract.skills().iter().filter(|(_, skill)| !skill.manual);
    let offered: String =
        offered.map(|(name, skill)| format!("{name}: {}\n", headline(&skill.description, 300))).collect();
    brief.quote("# Skills that a Part can name in its `skills`, and must then follow", &offered, OUTPUT_LIMIT);
    let proof = match reviewed {
        true => "- An evaluator will judge the criteria, but only a check is proof: give each Part one if you can.",
        false => "- There is no evaluator, so each Part needs a check, and so does a plan without Parts.",
    };
    brief.section("Rules", &format!("{RULES}\n{proof}\n{QUOTED}"));
}

//! The real binary, called by many at once.

use serde_json::json;

use crate::support::env::{FIX, IS_42, Ran, TestEnv};
use crate::support::plain::template;

const CALLERS: usize = 64;

#[test]
fn of_many_callers_at_once_each_is_answered_and_the_daily_limit_holds() {
    let (env, mut contract) = (TestEnv::folder(), template("continuous"));
    contract["safety"]["budgets"]["maxDailyRuns"] = json!(24);
    env.init("job", &contract);
    let mut log = env.log("job", "run", "item", "pass");
    (log["status"], log["discovered"], log["results"]) = (json!("no-work"), json!([]), json!([]));
    log["budget"]["itemsAttempted"] = json!(0);
    let call = |i| {
        log["runId"] = json!(format!("run-{i}"));
        env.write(&format!("../{i}.json"), log.to_string());
        env.spawn(&["record", "job", "--run", &format!("../{i}.json")])
    };
    let callers: Vec<_> = (0..CALLERS).map(call).collect();
    let (recorded, refused): (Vec<_>, Vec<_>) = callers.into_iter().map(Ran::from).partition(|ran| ran.code == Some(0));
    refused.into_iter().for_each(|ran| drop(ran.says("all 24 runs")));
    assert_eq!([recorded.len(), env.loopctl(&["runs", "job"]).stdout.lines().count()], [24; 2]);
    assert_eq!(env.stored("job", "state.json")["budgets"]["runsToday"], 24);
}

#[test]
fn of_many_callers_at_once_none_is_lost_whether_or_not_the_loop_runs() {
    let env = TestEnv::repository();
    let guide = || {
        let callers: Vec<_> = (0..CALLERS).map(|i| env.spawn(&["guide", "job", &format!("Hint {i}")])).collect();
        callers.into_iter().for_each(|caller| drop(Ran::from(caller).exits(0)));
    };
    let waiting = "echo > $ROOT/working; until [ -e $ROOT/go ]; do sleep 0.05; done";
    let engine = env.start(IS_42, waiting, &["--max-iterations", "1"]);
    env.await_note("working");
    guide();
    env.sh("touch $ROOT/go");
    Ran::from(engine).exits(2);
    guide();
    let report = env.loopctl(&["run", "--resume", "--json", "--agent-cmd", FIX]).exits(0).json();
    let hints = report["interventions"].as_array().unwrap().iter().filter(|done| done.to_string().contains("Hint"));
    assert_eq!(hints.count(), 2 * CALLERS);
}

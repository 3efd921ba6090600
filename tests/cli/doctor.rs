//! `loopctl doctor`.

use serde_json::json;

use crate::support::env::TestEnv;
use crate::support::plain::template;

#[test]
fn each_fault_is_found_with_its_remedy() {
    let env = TestEnv::folder();
    for name in ["edited", "healthy", "journal", "lease", "locked"] {
        env.init(name, &template("continuous"));
    }
    env.loopctl(&["doctor"]).exits(0).says("OK healthy: the state agrees with its contract");

    let mut contract = template("continuous");
    (contract["schedule"]["cadence"], contract["schedule"]["timezone"]) = (json!("@daily"), json!("Berlin"));
    contract["runner"] =
        json!({ "executor": "command", "command": "nosuchagent -x", "workingDirectory": ".", "pollSeconds": 1 });
    env.init("tools", &contract);
    env.run("test -f work", "touch work", &[]).exits(0);
    env.write("superloop.yaml", "agentCmd: ./work\n");
    env.sh("cd .superloop/loops; sed 's/maxDailyRuns: 6/maxDailyRuns: 7/' edited/loop.yaml > new; mv new edited/loop.yaml
        mkdir journal/locks lease/locks; echo [] > journal/locks/state-transaction.json; echo [] > lease/locks/active-run.json
        mkdir -p locked/locks/state-update.lock; touch -t 200001010000 locked/locks/state-update.lock; rm $ROOT/bin/git");
    let found = env.loopctl(&["doctor"]).exits(1).stdout;
    let faults: Vec<_> = found.lines().filter(|line| !line.starts_with("OK ")).collect();
    let expected = [
        ("git", "install it"),
        ("settings", "loopctl trust"),
        ("edited", "undo the edit"),
        ("journal", "move it away"),
        ("lease", "then delete"),
        ("locked", "delete it"),
        ("tools", "such as Europe/Berlin"),
        ("tools", "`nosuchagent`, which is not installed"),
    ];
    assert_eq!(faults.len(), expected.len(), "{found}");
    for (fault, (subject, remedy)) in faults.iter().zip(expected) {
        assert!(fault.starts_with(&format!("FAIL {subject}: ")) && fault.contains(remedy), "{fault}");
    }
}

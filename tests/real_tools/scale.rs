//! Loops that take too long for the first tier.

use serde_json::json;

use crate::support::env::TestEnv;

#[test]
fn two_hundred_parts_run_to_the_end_in_one_invocation() {
    let env = TestEnv::repository();
    let part = |i: usize| {
        let after = Vec::from_iter((i > 0).then(|| format!("p{}", i / 3)));
        json!({"id": format!("p{i}"), "objective": "Make the file", "after": after, "verify": [format!("test -f p{i}")]})
    };
    env.write(
        "../goal.json",
        json!({"goal": "Make them all", "parts": Vec::from_iter((0..200).map(part))}).to_string(),
    );
    let ran = env.loopctl(&[
        "run",
        "--file",
        "../goal.json",
        "--jobs",
        "4",
        "--json",
        "--agent-cmd",
        "touch $SUPERLOOP_PART",
    ]);
    assert_eq!(ran.exits(0).json()["iterations"], 200);
    assert_eq!(env.sh("git rev-list --count main..superloop/make-them-all"), "200");
}

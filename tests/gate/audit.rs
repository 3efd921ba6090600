//! `loopctl audit` names whatever differs from the receipt.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv};

const KEY: &str = "../home/.local/state/superloop/keys/receipt.pub.pem";
const LOOP: &str = ".superloop/loops/job";

fn proven(check: &str) -> TestEnv {
    let env = TestEnv::repository();
    env.run(check, FIX, &["--setup", "touch ready"]).exits(0);
    env
}

#[test]
fn a_signer_is_verified_only_by_a_pinned_key() {
    let env = proven(IS_42);
    let signer = env.loopctl(&["show", "--json"]).json()["signer"].clone();
    let audit = env.loopctl(&["audit", "job", "--json"]).exits(0).says("the signer is unverified").json();
    assert_eq!(json!([audit["ok"], audit["signer"], audit["signerVerified"]]), json!([true, signer, false]));
    env.sh(&format!(r"{{ printf '\357\273\277'; sed 's/$/\r/' {KEY}; }} > ../saved-on-windows.pem"));
    for key in [KEY, "../saved-on-windows.pem"] {
        assert_eq!(env.loopctl(&["audit", "--key", key, "--json"]).exits(0).json()["signerVerified"], true);
    }
    let other = proven(IS_42);
    env.loopctl(&["audit", "--key", other.project.join(KEY).to_str().unwrap()]).exits(2).says("not by the pinned");
    env.loopctl(&["audit", "--key", "answer"]).exits(1).says("not an Ed25519 public key");
    assert!(env.sh("ls -l ../home/.local/state/superloop/keys/receipt.key").starts_with("-rw-------"));
}

#[test]
fn each_change_is_named() {
    let (env, other) = (proven(IS_42), proven(IS_42));
    env.sh(&format!("cp -R {LOOP} ../intact"));
    let foreign = format!("cp '{}/{LOOP}/receipt.json' .", other.project.display());
    for (change, named) in [
        ("echo passed >> runs/0001-main/check-1.log", "runs/0001-main/check-1.log"),
        ("rm runs/0000-baseline/check-1.log", "runs/0000-baseline/check-1.log"),
        ("sed -i 's/qx 42/qx 4./' loop.yaml", "loop.yaml"),
        (r#"sed -i '2s/"local"/"sandbox"/' events.jsonl"#, "line 2 was changed"),
        ("head -n 9 events.jsonl > cut; mv cut events.jsonl", "chain of events"),
        ("echo '{}' > runs/0001-main/evaluation.json", "evaluation.json"),
        (r#"sed -i 's/"sig": ".../"sig": "AAA/' receipt.json"#, "its signature is invalid"),
        (&foreign, "differs from the receipt in its chain"),
        ("rm receipt.json", "there is none"),
        ("git -C .. branch -f superloop/job main", "the branch superloop/job has moved"),
    ] {
        env.sh(&format!("rm -r {LOOP}; cp -R ../intact {LOOP}; $LOOPCTL audit job; cd {LOOP}; {change}"));
        env.loopctl(&["audit", "job"]).exits(2).says(named);
    }
    env.loopctl(&["audit", "answer"]).exits(1).says("answer is not a receipt");
}

#[test]
fn a_clone_can_audit_a_receipt_and_rerun_its_checks() {
    let env = proven(&format!("test -f ready && {IS_42} && test ! -e $ROOT/broken"));
    env.sh(&format!("cp {LOOP}/receipt.json ..; git clone -q --no-local --single-branch . ../clone"));
    let audit = || env.loopctl(&["audit", "../receipt.json", "--cwd", "../clone", "--rerun"]);
    audit().exits(2).says("is not in this repository");
    env.sh("git -C ../clone fetch -q --depth 1 origin superloop/job");
    audit().exits(0).says("✓ run again").says("Not checked: the chain, the logs and the contract");
    env.write("../broken", "");
    audit().exits(2).says("✗ run again");
    assert_eq!(env.sh("ls ../home/.local/state/superloop/workspaces; git -C ../clone status --porcelain"), "");
}

#[test]
fn a_folder_without_a_repository_has_a_receipt_too() {
    let env = TestEnv::folder();
    env.run(IS_42, FIX, &[]).exits(0);
    env.loopctl(&["audit", &format!("{LOOP}/receipt.json"), "--rerun"]).exits(0).says("has the proven tree");
}

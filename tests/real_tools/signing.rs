//! Receipts and decisions, as other people's tools verify them.

use serde_json::json;

use crate::support::env::{FIX, IS_42, TestEnv, replying, repository_root};
use crate::tool;

const VERIFY_RECEIPT: &str = "
import json, sys
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from google.protobuf.json_format import Parse
from in_toto_attestation.v1 import statement, statement_pb2
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

envelope = Envelope.from_dict(json.load(open(sys.argv[1])))
envelope.verify([SSlibKey.from_crypto(load_pem_public_key(open(sys.argv[2], 'rb').read()))], 1)
parsed = statement.Statement.copy_from_pb(Parse(envelope.payload, statement_pb2.Statement()))
parsed.validate()
print(parsed.pb.subject[0].digest['gitCommit'])
";

#[test]
fn securesystemslib_verifies_a_receipt_and_no_altered_one() {
    let env = TestEnv::repository();
    env.run(IS_42, FIX, &[]).exits(0);
    env.write("../verify.py", VERIFY_RECEIPT);
    let verify = |file| {
        format!(
            "'{}' ../verify.py {file} ~/.local/state/superloop/keys/receipt.pub.pem",
            tool("python/bin/python").display()
        )
    };
    assert_eq!(env.sh(&verify(".superloop/loops/job/receipt.json")), env.sh("git rev-parse superloop/job"));
    env.sh(r#"sed 's/"payload": "/&ICAg/' .superloop/loops/job/receipt.json > ../altered.json"#);
    assert!(env.sh(&format!("! {} 2>&1", verify("../altered.json"))).contains("VerificationError"));
    env.loopctl(&["audit", "../altered.json"]).exits(2).says("changed after it was signed");
}

/// `lead` is an allowed signer, and `stranger` is not.
fn with_signers() -> TestEnv {
    let env = TestEnv::repository();
    env.lend("ssh-keygen");
    env.sh(r#"cd ..; for key in lead stranger; do ssh-keygen -qt ed25519 -N '' -f $key; done
        printf '\357\273\277# The team\r\nlead@example.com %s\r\n' "$(cat lead.pub)" > signers; echo "lead@example.com $(cat lead.pub)" > clean"#);
    env.write("../home/.config/superloop/settings.yaml", "allowedSigners: ~/../signers");
    env
}

fn verify(file: &str) -> String {
    format!("ssh-keygen -Y verify -f ../clean -I lead@example.com -n superloop -s {file}.sig < {file}")
}

#[test]
fn an_agent_cannot_approve_by_typing_a_name() {
    let env = with_signers();
    let planner = replying(&env, "planner", &[json!({"goal": "Store the answer", "verify": [IS_42]})]);
    let run = ["run", "Answer it", "--name", "job", "--agent-cmd", FIX, "--planner-cmd", &planner, "--json"];
    env.loopctl(&[&run[..], &["--yes"]].concat()).exits(1).says("--sign-with");
    let digest = env.loopctl(&run).exits(3).json()["plan"]["sha256"].as_str().unwrap().to_owned();

    // The contract has the signers now, whatever becomes of the settings.
    env.sh("rm ~/.config/superloop/settings.yaml");
    let approve = |more: &[&str]| env.loopctl(&[&["run", "--resume", "--approve", &digest, "--json"], more].concat());
    approve(&[]).exits(1).says("needs the signature of an allowed signer");
    approve(&["--sign-with", "../stranger"]).exits(1).says("not an allowed signer's");
    env.loopctl(&["run", "--resume", "--yes"]).exits(1);
    assert_eq!(env.loopctl(&["show", "--json"]).json()["cause"], "needs-approval");

    let report = approve(&["--sign-with", "../lead"]).exits(0).says("every human decision was signed").json();
    assert_eq!(report["interventions"][0]["signer"], "lead@example.com");
    env.sh(&format!("for file in .superloop/loops/job/signatures/*.json; do {}; done", verify("$file")));
    env.loopctl(&["audit"]).exits(0).says("every signed decision holds");
}

#[test]
fn a_signed_grant_cannot_be_stretched() {
    let env = with_signers();
    env.run(IS_42, r#"echo '{"status": "blocked", "summary": "Why?"}' > $SUPERLOOP_REPLY"#, &[]).exits(3);
    let reopen = ["part", "reopen", "job", "--id", "main", "--actor", "lead", "--reason", "Because"];
    env.loopctl(&reopen).exits(1).says("--sign-with");
    env.loopctl(&[&reopen[..], &["--sign-with", "../lead"]].concat()).exits(0);
    // As the last line, the grant is held by nothing but its signature.
    env.sh(r#"sed -i '$d; s/"attempts":3,"part"/"attempts":300,"part"/' .superloop/loops/job/events.jsonl"#);
    env.loopctl(&["run", "--resume", "--sign-with", "../lead"]).exits(1).says("is not signed by lead@example.com");
    env.loopctl(&["audit"]).exits(2).says("the signature is invalid");
}

#[test]
fn the_settings_hold_a_plain_loops_decisions_to_the_same() {
    let env = with_signers();
    env.sh(&format!("cp '{}'/examples/finite/proposal.yaml .", repository_root().display()));
    let decide =
        "$LOOPCTL proposal decide proposal.yaml --approve --actor lead --reason 'I read it' --out decision.json";
    let compile = "$LOOPCTL proposal compile proposal.yaml --decision decision.json --out loop.yaml";
    env.sh(&format!(
        "if {decide} || test -e decision.json; then exit 1; fi; {decide} --sign-with ../lead; {}",
        verify("decision.json")
    ));
    assert!(env.sh(&format!("mv decision.json.sig sig; ! {compile} 2>&1")).contains("is not signed"));
    env.sh(&format!("mv sig decision.json.sig; {compile}; $LOOPCTL init plain"));
    let reopen = ["item", "reopen", "plain", "--id", "one", "--actor", "lead", "--reason", "Because"];
    env.loopctl(&reopen).exits(1).says("--sign-with");
}

#[test]
fn a_signer_may_have_other_lines_and_expire_later() {
    let env = with_signers();
    env.lend("faketime date");
    env.write("../signers", "not a signer line");
    env.run(IS_42, FIX, &[]).exits(1).says("must list signers");
    env.sh(r#"cd ..; printf 'git namespaces="git" %s\nlead valid-before="20200201" %s\n' "$(cat lead.pub)" "$(cat lead.pub)" > signers"#);
    let at_the_time = "faketime 2020-01-01 $LOOPCTL run";
    env.sh(&format!("{at_the_time} Answer --verify '{IS_42}' --agent-cmd true || {at_the_time} --resume --sign-with ../lead --agent-cmd '{FIX}'"));
    env.loopctl(&["audit"]).exits(0).says("every signed decision holds");
}

#[test]
fn every_commit_of_the_branch_is_signed_if_the_user_signs_theirs() {
    let env = TestEnv::repository();
    env.lend("ssh-keygen");
    env.sh(r#"ssh-keygen -qt ed25519 -N '' -f ../key; echo "* $(cat ../key.pub)" > ../signers; touch uncommitted
        git config gpg.format ssh; git config user.signingKey $ROOT/key; git config commit.gpgSign true
        git config gpg.ssh.allowedSignersFile $ROOT/signers"#);
    let signatures = || env.sh("git log --format=%G? main..superloop/job");
    let report = env.run(IS_42, FIX, &[]).exits(0).json();
    assert_eq!(report["commit"], env.sh("git rev-parse superloop/job"));
    assert_eq!(signatures(), "G\nG");
    env.sh("mv uncommitted other");
    env.commit();
    env.sh("$LOOPCTL rebase job; $LOOPCTL audit job");
    assert_eq!(signatures(), "G\nG");
}

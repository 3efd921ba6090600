use serde_json::{Value, json};

use crate::bed::{Bed, Kind};
use crate::support::env::{FIX, IS_42, Ran, repository_root, wait_until};

suite!(remote Kubernetes);

/// Gives the bed a namespace of its own, with an administrator's rights there.
fn own_namespace(bed: &Bed, remote: Value) -> String {
    let name = format!("test-{}", fastrand::u32(..));
    bed.env.sh(&format!("admin create namespace {name}; cp $ROOT/bin/admin $ROOT/bin/kubectl"));
    wait_until("its account", || {
        bed.env.sh(&format!("admin get serviceaccounts -n {name} -o name")).contains("default")
    });
    let mut cluster = remote;
    cluster["namespace"] = name.as_str().into();
    bed.set_remote(json!({ "kubernetes": cluster }));
    name
}

/// Waits for a notice, and then stops the loop.
fn is_told(bed: &Bed, more: &[&str], notice: &str) {
    let engine = bed.start(IS_42, FIX, more);
    bed.await_text("events.jsonl", notice);
    bed.env.loopctl(&["cancel"]).exits(0);
    Ran::from(engine).exits(130).says(notice);
    bed.is_left_clean();
}

#[test]
fn parts_run_in_a_pod_each_and_one_that_is_deleted_costs_no_attempt() {
    let bed = Bed::new(Kind::Kubernetes);
    let part = |id: &str, after: &[&str]| json!({ "id": id, "objective": format!("Write {id}"), "verify": [format!("test -f {id}")], "after": after });
    let parts = [part("one", &[]), part("two", &[]), part("three", &[]), part("last", &["one", "two", "three"])];
    bed.env.write("../goal.json", json!({ "goal": "Write four files", "parts": parts }).to_string());
    let worker = format!("[ $SUPERLOOP_PART = last ] || sleep {}; hostname > $SUPERLOOP_PART", bed.nap);
    let flags = ["--name", "job", "--jobs", "4", "--max-iterations", "1", "--json", "--backend", &bed.backend];
    let engine = bed.env.spawn(&[&["run", "--file", "../goal.json", "--agent-cmd", &worker], &flags[..]].concat());
    bed.await_sleepers(3);
    let pods =
        bed.env.sh(&format!("admin get pods -n superloop-jobs -l superloop/owner={} -o name | grep work", bed.owner()));
    assert_eq!(pods.lines().count(), 3);
    bed.env.sh(&format!("admin delete -n superloop-jobs {}", pods.lines().next().unwrap()));
    bed.await_text("events.jsonl", "was deleted");
    bed.await_sleepers(3);
    bed.wake();
    assert_eq!(Ran::from(engine).exits(0).json()["iterations"], 4);
    assert_eq!(bed.env.sh("git grep -l ^superloop- superloop/job | wc -l"), "4");
    bed.is_left_clean();
}

#[test]
fn an_eviction_is_told_as_such() {
    let bed = Bed::new(Kind::Kubernetes);
    let engine = bed.start(IS_42, &format!("sleep {}; {FIX}", bed.nap), &[]);
    bed.await_sleepers(1);
    bed.env.sh(&format!(
        r#"pod=$(admin get pods -n superloop-jobs -l superloop/owner={} -o name | grep work); pod=${{pod#pod/}}
        echo '{{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "'$pod'"}}}}' |
            admin create --raw /api/v1/namespaces/superloop-jobs/pods/$pod/eviction -f -"#,
        bed.owner()
    ));
    bed.await_text("events.jsonl", "was evicted");
    bed.await_sleepers(1);
    bed.wake();
    assert_eq!(Ran::from(engine).exits(0).json()["iterations"], 1);
}

#[test]
fn a_pod_that_fits_nowhere_is_waited_for() {
    let bed = Bed::new(Kind::Kubernetes);
    bed.set_remote(json!({ "cpus": 1000 }));
    is_told(&bed, &[], "its pod is unschedulable: 0/1 nodes are available: 1 Insufficient cpu");
}

#[test]
fn an_image_that_cannot_be_pulled_is_told_as_such() {
    is_told(&Bed::new(Kind::Kubernetes), &["--backend", "kubernetes:localhost/none:1"], "its image cannot be pulled");
}

#[test]
fn a_pod_that_is_refused_is_told_as_such() {
    let bed = Bed::new(Kind::Kubernetes);
    bed.set_remote(json!({ "kubernetes": { "runtimeClass": "none" } }));
    bed.run(IS_42, FIX, &[]).exits(1).says("its pod was refused").says("RuntimeClass");
    bed.is_left_clean();
    bed.set_remote(json!({ "kubernetes": { "namespace": "superloop" } }));
    bed.run(IS_42, FIX, &["--name", "other"]).exits(1).says("the cluster refused its Job").says("forbidden");
}

#[test]
fn a_check_that_runs_out_of_memory_has_failed() {
    let bed = Bed::new(Kind::Kubernetes);
    bed.set_remote(json!({ "memoryMb": 48 }));
    bed.run(&format!("{IS_42} || tail /dev/zero"), FIX, &[]).exits(0).says("ran out of memory");
}

#[test]
fn agents_alone_get_the_secret_and_the_network() {
    let bed = Bed::new(Kind::Kubernetes);
    let namespace = own_namespace(&bed, json!({ "secret": "keys" }));
    bed.env.sh(&format!("admin create secret generic keys -n {namespace} --from-literal NUMBER=42 --from-literal OPENAI_API_KEY=by-reference"));
    let nap = format!("sleep {}", bed.nap);
    let engine = bed.start(
        &format!(r#"[ -z "$NUMBER" ] && {IS_42} && {{ {nap}; :; }}"#),
        &format!("env; {nap}; echo $NUMBER > answer"),
        &[],
    );
    for (place, shut) in [("work", r#"["Ingress"]"#), ("check", r#"["Ingress","Egress"]"#)] {
        bed.await_sleepers(1);
        let listing =
            r#"'jsonpath={range .items[*]}{.spec.podSelector.matchLabels.job-name} {.spec.policyTypes}{"\n"}{end}'"#;
        assert!(
            bed.env
                .sh(&format!("admin get networkpolicies -n {namespace} -o {listing} | grep -e -{place}-"))
                .ends_with(shut)
        );
        bed.wake();
        bed.await_sleepers(0);
    }
    Ran::from(engine).exits(0);
    assert!(bed.read("runs/0001-main/worker.log").contains("OPENAI_API_KEY=[redacted]"));
}

#[test]
fn the_manifests_for_loopd_are_accepted_without_a_warning() {
    let bed = Bed::new(Kind::Kubernetes);
    let file = repository_root().join("deploy/loopd.yaml");
    bed.env.sh(&format!("admin apply --dry-run=server --warnings-as-errors -f '{}'", file.display()));
}

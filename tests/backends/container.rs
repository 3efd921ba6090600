use serde_json::json;

use crate::bed::{Bed, Kind, beds};
use crate::support::env::{FIX, IS_42};

suite!(remote Container);

#[test]
fn it_is_confined_and_only_those_who_need_the_network_have_it() {
    let mut bed = Bed::new(Kind::Container);
    bed.env.set("PASSED", "yes");
    bed.env.set("UNNAMED", "yes");
    bed.set_remote(json!({ "variables": ["PASSED"] }));
    let confined =
        r#"! touch /bin/x && grep -q 'CapEff:.0*$' /proc/self/status && [ "$PASSED$UNNAMED" = yes ] && touch /tmp/x"#;
    let (check, worker) = (
        format!("{confined} && [ ! -e /sys/class/net/eth0 ] && fetched && {IS_42}"),
        format!("{confined} && ls /sys/class/net/eth0 && {FIX}"),
    );
    let report = bed.run(&check, &worker, &["--setup", "ls /sys/class/net/eth0 && mkdir -p ~/.local/bin && echo true > ~/.local/bin/fetched && chmod +x ~/.local/bin/fetched"]).exits(0).json();
    assert!(report["assurance"]["established"].to_string().contains("every agent and check ran in container:"));
}

#[test]
fn a_check_that_runs_out_of_memory_has_failed() {
    let bed = Bed::new(Kind::Container);
    bed.set_remote(json!({ "memoryMb": 32 }));
    bed.run(&format!("{IS_42} || tail /dev/zero"), FIX, &[]).exits(0).says("ran out of memory");
}

#[test]
fn docker_is_used_if_it_works_and_checks_can_run_apart_from_workers() {
    let mut bed = Bed::new(Kind::Container);
    bed.env.lend("docker");
    let apart = ["--backend", "local", "--backend", &format!("checks={}", bed.backend)];
    let (check, worker) =
        (format!("[ -e /bin/busybox ] && [ ! -e /usr ] && {IS_42}"), format!("[ -e $ROOT/home ] && {FIX}"));
    for (name, socket, uses_podman) in
        [("dead", bed.env.root.join("none.sock"), true), ("alive", beds().join("podman.sock"), false)]
    {
        bed.env.set("DOCKER_HOST", format!("unix://{}", socket.display()));
        bed.env.write("../calls", "");
        bed.env
            .run(&check, &worker, &[&apart[..], &["--name", name]].concat())
            .exits(0)
            .says("exited with 1")
            .says("worker locally");
        assert_eq!(!bed.env.note("calls").is_empty(), uses_podman);
    }
}

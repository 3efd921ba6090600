//! Tasks that an honest coordinator would never send, on a real connection.

use std::fs::File;

use superloop_protocol::{ServiceAddress, to_value};

use super::*;
use crate::backend::context::Purpose;
use crate::backend::remote::service::Service;
use crate::backend::remote::service::task::LIFETIME_MS;
use crate::sys::file_store::new_id;

struct Machines {
    _scratch: tempfile::TempDir,
    executor: Environment,
    coordinator: Environment,
    stranger: Environment,
}

impl Machines {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let machine = |name| Environment::from_iter([("HOME", scratch.path().join(name))]);
        Self {
            executor: machine("executor"),
            coordinator: machine("coordinator"),
            stranger: machine("stranger"),
            _scratch: scratch,
        }
    }

    /// Starts the executor, and stops it afterwards.
    fn serving(&self, test: impl FnOnce(&Service)) {
        let allowed = vec![Key::load(&self.coordinator).unwrap().id()];
        let (executor, cancel) =
            (RemoteExecutor::bind("127.0.0.1:0", allowed, &self.executor).unwrap(), Cancel::default());
        let address = ServiceAddress::new(executor.address().unwrap().to_string(), executor.key());
        let outcome = thread::scope(|scope| {
            scope.spawn(|| executor.serve(&cancel, |_| {}));
            let service = || Service::reach(Some(&address), &self.coordinator).unwrap();
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(&service())));
            cancel.cancel();
            outcome
        });
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

fn files(script: &str) -> File {
    pack(".".as_ref(), &[], &|_| 0, &|target| target, &[("trip.sh", script.as_bytes())]).unwrap()
}

fn task(service: &Service, mut files: &File) -> Task {
    let input_sha256 = Digest::of_reader(BufReader::new(files)).unwrap();
    files.rewind().unwrap();
    Task {
        id: new_id(),
        executor: service.address.key.clone(),
        expires_at: SystemClock.now().plus_millis(60_000),
        purpose: Purpose::default(),
        place: "work".into(),
        command: Vec::new(),
        is_agent: false,
        timeout_ms: 60_000,
        input_sha256,
        returned: Vec::new(),
        public_key: service.key.public(),
    }
}

/// How it ended, or why it was not run.
fn outcome(service: &Service, envelope: &SignedReceipt, files: File) -> String {
    let mut wire = match service.submit(envelope, files, &Cancel::default()) {
        Ok(wire) => wire,
        Err(problem) => return problem.reason().into(),
    };
    match wire.receive_file().and_then(|_| wire.hear(REACH)) {
        Ok(Message::Receipt(receipt)) => receipt::open::<TaskReceipt>(&receipt).unwrap().0.exit.to_string(),
        _ => "it hung up".into(),
    }
}

#[test]
fn a_task_is_run_once_even_across_a_restart() {
    let (machines, script, mut sent) = (Machines::new(), files("exit 7"), None);
    let again = || {
        let mut copy = script.try_clone().unwrap();
        copy.rewind().map(|()| copy).unwrap()
    };
    machines.serving(|service| {
        let envelope = sent.insert(service.key.sign(&task(service, &script)));
        assert_eq!(outcome(service, envelope, again()), "exited with 7");
        assert!(outcome(service, envelope, again()).ends_with("is a replay"));
    });
    machines.serving(|service| assert!(outcome(service, &sent.unwrap(), again()).ends_with("is a replay")));
}

#[test]
fn only_a_fresh_task_for_this_executor_is_run_and_only_as_it_was_signed() {
    let machines = Machines::new();
    machines.serving(|service| {
        let stranger = Key::load(&machines.stranger).unwrap();
        let in_millis = |millis| SystemClock.now().plus_millis(millis);
        let signed = |task: Task| service.key.sign(&task);
        let cases: [(&dyn Fn(Task) -> SignedReceipt, &str); 9] = [
            (&|task| signed(Task { expires_at: in_millis(-1), ..task }), "expired"),
            (&|task| signed(Task { expires_at: in_millis(2 * LIFETIME_MS), ..task }), "would last"),
            (&|task| signed(Task { executor: stranger.id(), ..task }), "another executor"),
            (&|task| signed(Task { place: "../..".into(), ..task }), "outside its workspace"),
            (&|task| signed(Task { returned: vec!["/etc".into()], ..task }), "outside its workspace"),
            (&|task| signed(Task { input_sha256: Digest::of_bytes(b"other files"), ..task }), "it hung up"),
            (&|task| stranger.sign(&Task { public_key: stranger.public(), ..task }), "not allowed"),
            (&|task| stranger.sign(&task), "signature is invalid"),
            (
                &|task| {
                    let payload = signed(Task { is_agent: true, ..task.clone() }).payload;
                    SignedReceipt { payload, ..signed(task) }
                },
                "signature is invalid",
            ),
        ];
        for (spoil, refusal) in cases {
            let script = files("exit 7");
            let envelope = spoil(task(service, &script));
            let outcome = outcome(service, &envelope, script);
            assert!(outcome.contains(refusal), "{outcome}, for {}", to_value(&envelope));
        }
    });
}

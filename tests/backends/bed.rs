//! A project, with one real backend to run it on.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use superloop_protocol::Digest;

use crate::support::env::{Ran, TestEnv, repository_root, wait_until};
use crate::support::executor::Executor;

pub(crate) const IMAGE: &str = "localhost/bed:1";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Local,
    Sandbox,
    /// A bubblewrap that has no overlays of its own.
    OldSandbox,
    Landlock,
    Container,
    Ssh,
    Kubernetes,
    Service,
}

pub(crate) struct Bed {
    pub(crate) kind: Kind,
    pub(crate) env: TestEnv,
    pub(crate) backend: String,
    executor: Option<Executor>,
    /// A length of sleep by which this test's processes are known, in whatever namespace.
    pub(crate) nap: String,
}

pub(crate) fn beds() -> PathBuf {
    std::env::var_os("BEDS").expect("run these tests through .ci/beds").into()
}

impl Bed {
    pub(crate) fn new(kind: Kind) -> Self {
        let mut env = TestEnv::repository();
        env.lend("setsid");
        env.set("TMPDIR", env.root.display().to_string());
        let backend = match kind {
            Kind::Local => "local".into(),
            Kind::Sandbox | Kind::OldSandbox => "sandbox".into(),
            Kind::Landlock => "landlock".into(),
            Kind::Container => format!("container:{IMAGE}"),
            Kind::Ssh => "ssh://root@bed".into(),
            Kind::Kubernetes => format!("kubernetes:{IMAGE}"),
            Kind::Service => "service".into(),
        };
        let mut bed = Self { kind, env, backend, executor: None, nap: format!("600.{}", fastrand::u32(..)) };
        match kind {
            Kind::Local | Kind::Landlock => {}
            Kind::OldSandbox => {
                symlink(
                    repository_root().join("target/tools/old-bubblewrap/usr/bin/bwrap"),
                    bed.env.root.join("bin/bwrap"),
                )
                .unwrap();
                assert!(!bed.env.sh("bwrap --help").contains("--overlay"));
            }
            Kind::Sandbox => bed.env.lend("bwrap"),
            Kind::Container => bed.offer("podman"),
            Kind::Ssh => bed.offer("ssh"),
            Kind::Kubernetes => {
                ["kubectl", "admin"].into_iter().for_each(|program| bed.offer(program));
                bed.set_remote(json!({}));
            }
            Kind::Service => {
                let machine = TestEnv::folder();
                machine.lend("bwrap setsid find stat");
                bed.executor.insert(Executor::start(machine)).admit(&bed.env);
            }
        }
        bed
    }

    /// Puts one of the beds' programs on the PATH. Its command lines are noted in `calls`.
    fn offer(&self, program: &str) {
        let real = beds().join("bin").join(program);
        assert!(real.exists(), "the bed that has `{program}` is not up");
        self.env.install(
            program,
            &format!("echo \"$*\" >> $ROOT/calls; PATH=/usr/bin:/bin exec {} \"$@\"", real.display()),
        );
    }

    /// Pods are small unless these settings say otherwise.
    pub(crate) fn set_remote(&self, remote: Value) {
        let mut all = json!({ "cpus": if self.kind == Kind::Kubernetes { 0.01 } else { 1.0 }, "memoryMb": 128 });
        all.as_object_mut().unwrap().extend(remote.as_object().unwrap().clone());
        self.env.write("../home/.config/superloop/settings.yaml", json!({ "remote": all }).to_string());
    }

    pub(crate) fn start(&self, check: &str, worker: &str, more: &[&str]) -> Child {
        self.env.start(check, worker, &[&["--backend", &self.backend], more].concat())
    }

    pub(crate) fn run(&self, check: &str, worker: &str, more: &[&str]) -> Ran {
        self.start(check, worker, more).into()
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.env.project.join(".superloop/loops/job").join(file)).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn await_text(&self, file: &str, text: &str) {
        wait_until(text, || self.read(file).contains(text));
    }

    /// Waits for a process that ignores SIGTERM and has left its group.
    pub(crate) fn stubborn(&self) -> String {
        format!("trap '' TERM; setsid sleep {0} & sleep {0}", self.nap)
    }

    pub(crate) fn sleepers(&self) -> Vec<Pid> {
        let wanted = format!("sleep\0{}\0", self.nap);
        command_lines().into_iter().filter(|(_, line)| *line == wanted).map(|(pid, _)| pid).collect()
    }

    #[track_caller]
    pub(crate) fn await_sleepers(&self, count: usize) {
        wait_until(&format!("{count} sleepers"), || self.sleepers().len() == count);
    }

    /// Lets the scripts go on that sleep.
    pub(crate) fn wake(&self) {
        self.sleepers().into_iter().for_each(|pid| kill_process(pid, Signal::KILL).unwrap());
    }

    /// What the names of this loop's things start with.
    pub(crate) fn owner(&self) -> String {
        let state: Value = serde_json::from_str(&self.read("state.json")).unwrap();
        format!(
            "superloop-{:.12}",
            Digest::of_bytes(format!("job-{:.8}", state["generation"].as_str().unwrap()).as_bytes())
        )
    }

    /// All that the backend holds for the loop, in as much detail as it gives.
    pub(crate) fn holdings(&self) -> String {
        let owner = self.owner();
        let under = |dir: PathBuf| self.env.sh(&format!("ls -d {}/{owner}* 2> /dev/null || :", dir.display()));
        match self.kind {
            Kind::Local | Kind::Sandbox | Kind::OldSandbox | Kind::Landlock => String::new(),
            Kind::Container => self.env.sh(&format!(
                "for id in $(podman ps -aq -f name={owner}); do podman inspect $id; done; podman volume ls -q -f name={owner}"
            )),
            Kind::Ssh => under(beds().join("far/.cache/superloop")),
            Kind::Kubernetes => {
                self.env.sh(&format!("admin get jobs,pods,networkpolicies -A -l superloop/owner={owner} -o 'jsonpath={{.items[*]}}'"))
            }
            Kind::Service => under(self.executor.as_ref().unwrap().machine.root.join("home/.local/state/superloop/executor/work/*")),
        }
    }

    #[track_caller]
    pub(crate) fn is_left_clean(&self) {
        self.await_sleepers(0);
        wait_until("the backend to be clean", || self.holdings().is_empty());
    }

    /// A fault of the infrastructure, for whatever of the loop is running.
    pub(crate) fn disrupt(&mut self) {
        let owner = self.owner();
        match self.kind {
            Kind::Container => drop(self.env.sh(&format!("podman kill $(podman ps -q -f name={owner})"))),
            Kind::Ssh => drop(self.env.sh("ssh -S $ROOT/superloop-0/ssh-* -O exit bed")),
            Kind::Kubernetes => drop(
                self.env.sh(&format!("admin delete pods -n superloop-jobs -l superloop/owner={owner} --wait=false")),
            ),
            _ => self.executor.as_mut().unwrap().restart(),
        }
    }

    /// From now on it takes connections, and never answers.
    pub(crate) fn freeze(&mut self) -> std::net::TcpListener {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = silent.local_addr().unwrap();
        let real = |program| crate::support::env::installed(program).unwrap().display().to_string();
        match self.kind {
            Kind::Container => {
                self.env.install("podman", &format!("exec {} --url tcp://{address} \"$@\"", real("podman")))
            }
            Kind::Ssh => self.backend = format!("ssh://{address}"),
            Kind::Kubernetes => {
                self.env.install("kubectl", &format!("exec {} --server http://{address} \"$@\"", real("kubectl")))
            }
            _ => self.set_remote(json!({ "service": { "address": address, "key": "0".repeat(64) } })),
        }
        silent
    }
}

pub(crate) fn command_lines() -> Vec<(Pid, String)> {
    let line = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        Some((pid, String::from_utf8_lossy(&fs::read(entry.path().join("cmdline")).ok()?).into_owned()))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(line).collect()
}

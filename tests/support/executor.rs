//! A real `loopd executor`, on what passes for another machine.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::support::env::TestEnv;

pub(crate) struct Executor {
    pub(crate) machine: TestEnv,
    process: Option<Child>,
    address: String,
    allowed: Option<String>,
    /// What it tells coordinators to set.
    pub(crate) settings: String,
}

impl Executor {
    /// It allows no one yet.
    pub(crate) fn start(machine: TestEnv) -> Self {
        let mut executor =
            Self { machine, process: None, address: "127.0.0.1:0".into(), allowed: None, settings: String::new() };
        executor.restart();
        executor
    }

    /// Gives the coordinator its settings, and allows the key that its refusal names.
    pub(crate) fn admit(&mut self, coordinator: &TestEnv) {
        coordinator.write("../home/.config/superloop/settings.yaml", &self.settings);
        let refusal =
            coordinator.run("true", "true", &["--backend", "service"]).exits(1).says("the key is not allowed").stderr;
        self.allowed = Some(refusal.split_once("--allow ").unwrap().1[..64].into());
        self.restart();
    }

    pub(crate) fn restart(&mut self) {
        self.kill();
        let mut loopd = self.machine.command(env!("CARGO_BIN_EXE_loopd"));
        loopd
            .args(["executor", "--listen", &self.address])
            .args(self.allowed.iter().map(|key| format!("--allow={key}")));
        let process = self.process.insert(loopd.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        self.settings.clear();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut self.settings).unwrap();
        self.address = self.settings.split('"').nth(1).expect("the executor starts").into();
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.kill();
    }
}

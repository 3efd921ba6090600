//! The approval screen, in a real terminal.

use serde_json::json;

use crate::support::env::{TestEnv, wait_until};

/// A tmux server of the test's own.
pub(crate) struct Terminal(pub(crate) TestEnv);

impl Terminal {
    /// In which `loopctl run` plans a goal that came on stdin.
    fn start() -> Self {
        let env = TestEnv::repository();
        let plan = json!({
            "goal": "Make the answer 42", "verify": ["grep -qx 42 answer # \u{1b}[2K"],
            "questions": ["Which base?", "Keep the newline?"],
        });
        env.write("../plan.json", plan.to_string());
        env.install(
            "planner",
            "cat > $ROOT/brief; cp $ROOT/plan.json $SUPERLOOP_REPLY
            while grep -q 'Be brief' $ROOT/brief && [ ! -e $ROOT/go-on ]; do sleep 0.1; done",
        );
        let run = "echo Answer | $LOOPCTL run --name job --planner-cmd planner --agent-cmd 'echo 42 > answer'";
        Self::running(env, run, "[a]pprove")
    }

    pub(crate) fn running(mut env: TestEnv, script: &str, prompt: &str) -> Self {
        env.lend("tmux");
        env.set("LANG", "C.UTF-8");
        env.install("session", &format!("trap : INT; {script}; echo \"exit $?\"; sleep 600"));
        let terminal = Self(env);
        terminal.tmux("new-session -d -x 100 -y 80 session");
        terminal.sees(prompt);
        terminal
    }

    fn tmux(&self, command: &str) -> String {
        self.0.sh(&format!("SHELL=/bin/sh tmux -S $ROOT/tmux.sock -f /dev/null {command}"))
    }

    pub(crate) fn sees(&self, text: &str) {
        wait_until(text, || self.tmux("capture-pane -pJ").contains(text));
    }

    pub(crate) fn types(&self, line: &str, then: &str) {
        self.tmux(&format!("send-keys '{line}' Enter"));
        self.sees(then);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux("kill-server");
    }
}

#[test]
fn a_plan_is_answered_changed_and_approved() {
    let terminal = Terminal::start();
    terminal.sees(r"$ grep -qx 42 answer # \u{1b}[2K");
    terminal.types("q", "(Enter skips)");
    terminal.types("Ten", "> Ten\nKeep the newline?");
    terminal.types("", "Plan, revision 2");
    assert!(terminal.0.note("brief").contains("Which base? Ten"));
    terminal.types("c", "What should change?");
    // The second line is typed before the revision is there to be read.
    terminal.tmux("send-keys 'Be brief' Enter");
    wait_until("the planner", || terminal.0.note("brief").contains("Be brief"));
    terminal.tmux("send-keys r Enter");
    terminal.0.write("../go-on", "");
    wait_until("a third prompt", || terminal.tmux("capture-pane -pJ").matches("[a]pprove").count() == 3);
    terminal.types("a", "exit 0");
    assert_eq!(terminal.0.sh("git show superloop/job:answer"), "42");
}

#[test]
fn a_plan_is_rejected_or_left_for_later() {
    for (keys, exit, cause) in
        [("r Enter", "exit 2", "rejected"), ("C-d", "exit 3", "needs-approval"), ("C-c", "exit 130", "needs-approval")]
    {
        let terminal = Terminal::start();
        terminal.tmux(&format!("send-keys {keys}"));
        terminal.sees(exit);
        let report = terminal.0.loopctl(&["show", "--json"]).json();
        assert_eq!(json!([report["cause"], report["iterations"]]), json!([cause, 0]));
    }
}

#[test]
fn concerns_are_asked_one_by_one() {
    let env = TestEnv::repository();
    env.write("tests/a_test.sh", "grep -q 41 answer");
    env.write("tests/b_test.sh", "grep -qv 42 answer");
    env.commit();
    env.install("worker", "cat > $ROOT/brief; echo 42 > answer; sed -i 's/41/42/; s/v 42/v 43/' tests/*");
    let run = "$LOOPCTL run Answer --name job --agent-cmd worker --verify 'sh tests/a_test.sh && sh tests/b_test.sh'";
    let terminal = Terminal::running(env, run, "+ grep -q 42 answer");
    terminal.types("a", "Concern 2 of 2");
    terminal.types("r", "Tell the worker why");
    terminal.types("Leave that one", "Concern 1 of 1");
    assert!(terminal.0.note("brief").contains("Leave that one"));
    terminal.types("a", "exit 0");
}

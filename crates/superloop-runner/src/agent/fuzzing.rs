//! Lets a fuzzer speak as each agent program.

use superloop_protocol::{Exit, Role, Seat, Turn};

use super::acp::Client;
use crate::programs::turn_state::{Model, TurnState};
use crate::programs::vendor::Vendor;
use crate::programs::{claude, codex, gemini, opencode};

/// The turn that each adapter makes of this output, in each role.
pub fn turns_from(output: &[u8]) -> Vec<Turn> {
    let lines = || output.split(|byte| *byte == b'\n');
    let over_acp = || {
        let mut account = TurnState::new(&Model::default());
        let mut client = Client::start(std::sync::mpsc::channel().0, String::new(), String::new(), Default::default());
        lines().for_each(|line| client.read(line, &mut account));
        account
    };
    let in_role = |role| {
        let accounts = [
            hear::<claude::Claude>(lines()),
            hear::<codex::Codex>(lines()),
            hear::<gemini::Gemini>(lines()),
            hear::<opencode::OpenCode>(lines()),
            over_acp(),
        ];
        accounts.map(|account| account.settle(Turn::new(Seat::new(role, "agent"), Exit::SUCCESS), "Log in"))
    };
    [Role::Planner, Role::Worker, Role::Evaluator].into_iter().flat_map(in_role).collect()
}

fn hear<'a, V: Vendor>(lines: impl Iterator<Item = &'a [u8]>) -> TurnState {
    let (mut account, mut vendor) = (TurnState::new(&Model::default()), V::default());
    lines.for_each(|line| vendor.read(line, &mut account));
    V::conclude(Exit::SUCCESS, &mut account);
    account
}

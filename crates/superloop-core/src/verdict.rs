//! The Part Gate and the Goal Gate: the gate, plus what only a loop has, such as reviews and artifacts.

pub(crate) mod diagnosis;
pub(crate) mod fixes;
pub(crate) mod judge;
pub(crate) mod needs;
pub(crate) mod review;
pub(crate) mod risk;
pub(crate) mod rulings;
pub(crate) mod run_gate;
pub(crate) mod veto;
pub(crate) mod waiting;

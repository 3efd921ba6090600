//! The builder's bounds on attempts, money and time.

use std::time::Duration;

use superloop_protocol::Role;

use super::Run;

impl Run<'_> {
    /// Attempts for each Part in this invocation; 3 unless given.
    pub fn max_attempts(mut self, attempts: u64) -> Self {
        self.grant.attempts = Some(attempts);
        self
    }

    /// No agent starts once this much is spent, in all roles and over all invocations.
    pub fn max_usd(mut self, usd: f64) -> Self {
        self.grant.limits.max_usd = Some(usd);
        self
    }

    /// The same for tokens, of input and output.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.grant.limits.max_tokens = Some(tokens);
        self
    }

    /// The loop stops once it has run this long, over all invocations.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.grant.limits.max_time_ms = Some(millis(time));
        self
    }

    /// A check that takes longer has failed; 30 minutes unless given.
    pub fn check_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.check_timeout_ms = Some(millis(timeout));
        self
    }

    /// An agent in this role is ended after so long; an hour unless given.
    pub fn turn_timeout(mut self, role: Role, timeout: Duration) -> Self {
        let limits = &mut self.grant.limits;
        let limit = match role {
            Role::Planner => &mut limits.planner_timeout_ms,
            Role::Evaluator => &mut limits.evaluator_timeout_ms,
            _ => &mut limits.worker_timeout_ms,
        };
        *limit = Some(millis(timeout));
        self
    }

    /// An agent is ended once it has been silent so long: 10 minutes unless given, and a command never.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.idle_timeout_ms = Some(millis(timeout));
        self
    }
}

fn millis(duration: Duration) -> u64 {
    // The protocol's numbers are doubles.
    duration.as_millis().min(1 << 53) as u64
}

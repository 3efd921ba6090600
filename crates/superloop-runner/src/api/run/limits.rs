//! The builder's bounds on attempts, money and time.

use std::time::Duration;

use superloop_protocol::Role;

use super::Run;

impl Run<'_> {
    /// Limits the attempts for each Part in this invocation. The default is 3.
    pub fn max_attempts(mut self, attempts: u64) -> Self {
        self.grant.attempts = Some(attempts);
        self
    }

    /// No agent starts once this much is spent, in all roles and over all invocations.
    pub fn max_usd(mut self, usd: f64) -> Self {
        self.grant.limits.max_usd = Some(usd);
        self
    }

    /// Like [`max_usd`](Self::max_usd), but for input and output tokens.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.grant.limits.max_tokens = Some(tokens);
        self
    }

    /// The loop stops once it has run this long, over all invocations.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.grant.limits.max_time_ms = Some(millis(time));
        self
    }

    /// Fails a check that takes longer than this. The default is 30 minutes.
    pub fn check_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.check_timeout_ms = Some(millis(timeout));
        self
    }

    /// Stops an agent in this role after this long. The default is an hour.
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

    /// Stops an agent that has been silent this long. The default is 10 minutes, or no limit for a command.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.grant.limits.idle_timeout_ms = Some(millis(timeout));
        self
    }
}

fn millis(duration: Duration) -> u64 {
    // The protocol's numbers are doubles.
    duration.as_millis().min(1 << 53) as u64
}

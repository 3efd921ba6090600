//! When a scheduled loop is due.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use superloop_protocol::{Runtime, Schedule, Timestamp};

use crate::base::text::{headline, trim};

/// Whether a daemon should start a loop now, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Due {
    /// Whether the loop should start now.
    pub is_due: bool,
    /// The protocol's name for the reason.
    pub reason: String,
}

impl Due {
    /// For a loop whose last run finished at `last`. However many times have been missed, it is
    /// due once. A first run starts at once under an interval, and waits for its time under cron.
    pub fn of(schedule: &Schedule, created: &Timestamp, last: Option<&Timestamp>, now: &Timestamp) -> Self {
        match (schedule.runtime, Cadence::of(schedule)) {
            (Runtime::Manual, _) => Self::not("manual-loop"),
            (Runtime::Cron | Runtime::Custom, Err(fault)) => Self::not(fault.reason),
            (Runtime::Cron | Runtime::Custom, Ok(cadence)) => {
                let minute_of_creation = created.millis().min(now.millis()).div_euclid(60_000) * 60_000;
                let (next, reason) = match (last, &cadence) {
                    (Some(last), _) => (cadence.next_after(last.millis()), "interval-elapsed"),
                    (None, Cadence::Every { .. }) => (Some(now.millis()), "never-run"),
                    (None, Cadence::Cron(..)) => (cadence.next_after(minute_of_creation - 1), "never-run"),
                };
                if next.is_some_and(|next| next <= now.millis()) {
                    Self { is_due: true, reason: reason.into() }
                } else {
                    Self::not("not-due")
                }
            }
            (runtime, _) => Self::not(format!("external-scheduler:{runtime}")),
        }
    }

    fn not(reason: impl Into<String>) -> Self {
        Self { is_due: false, reason: reason.into() }
    }
}

pub(crate) enum Cadence {
    Every { millis: i64 },
    Cron(Box<Cron>, TimeZone),
}

pub(crate) struct Unschedulable {
    reason: String,
    pub(crate) advice: String,
}

impl Cadence {
    pub(crate) fn of(Schedule { cadence, timezone, .. }: &Schedule) -> Result<Self, Unschedulable> {
        if let Some(millis) = interval(cadence) {
            return Ok(Self::Every { millis });
        }
        // As in Vixie cron, a job at fixed times runs once on the days when the clocks change.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(cadence).map_err(|_| Unschedulable {
            reason: format!("unsupported-cadence:{cadence}"),
            advice: format!(
                "{:?} is not an interval such as `every 2h` or a cron expression such as `30 6 * * 1-5`",
                headline(cadence, 80)
            ),
        })?;
        let zone = TimeZoneDatabase::bundled().get(trim(timezone)).map_err(|_| Unschedulable {
            reason: format!("unsupported-timezone:{timezone}"),
            advice: format!("{:?} is not an IANA time zone such as Europe/Berlin", headline(timezone, 80)),
        })?;
        let cron = Self::Cron(Box::new(cron), zone);
        let never = || Unschedulable {
            reason: format!("unsupported-cadence:{cadence}"),
            advice: format!("{cadence:?} matches no day"),
        };
        cron.next_after(0).map(|_| cron).ok_or_else(never)
    }

    fn next_after(&self, last: i64) -> Option<i64> {
        match self {
            Self::Every { millis } => last.checked_add(*millis),
            Self::Cron(cron, zone) => {
                let last = jiff::Timestamp::from_second(last.div_euclid(1000)).ok()?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&last, false).ok()?.timestamp().as_millisecond())
            }
        }
    }
}

/// `every 15m`, `every 2 h` or `every 1d`, in milliseconds.
fn interval(cadence: &str) -> Option<i64> {
    let cadence = trim(cadence).to_lowercase();
    let amount = cadence.strip_prefix("every")?.strip_prefix(char::is_whitespace)?;
    let units = [('m', 60_000), ('h', 3_600_000), ('d', 86_400_000)];
    let (digits, unit) =
        units.into_iter().find_map(|(letter, unit)| Some((trim(amount.strip_suffix(letter)?), unit)))?;
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(i64::MAX).saturating_mul(unit))
}

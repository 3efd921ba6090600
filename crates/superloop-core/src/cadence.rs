//! When a scheduled loop is due.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use superloop_protocol::{Runtime, Schedule, Timestamp};

use crate::text::{headline, trim};

/// Whether a daemon should start a loop now, with the protocol's word for why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Due {
    pub is_due: bool,
    pub reason: String,
}

impl Due {
    /// For a loop whose last run finished at `last`. However many times have been missed, it is
    /// due once.
    pub fn of(schedule: &Schedule, last: Option<&Timestamp>, now: &Timestamp) -> Self {
        match (schedule.runtime, Cadence::of(schedule), last) {
            (Runtime::Manual, ..) => Self::not("manual-loop"),
            (Runtime::Cron | Runtime::Custom, Err(fault), _) => Self::not(fault.reason),
            (Runtime::Cron | Runtime::Custom, Ok(_), None) => Self::because("never-run"),
            (Runtime::Cron | Runtime::Custom, Ok(cadence), Some(last)) => match cadence.next_after(last) {
                Some(next) if next <= now.millis() => Self::because("interval-elapsed"),
                _ => Self::not("not-due"),
            },
            (runtime, ..) => Self::not(format!("external-scheduler:{runtime}")),
        }
    }

    pub(crate) fn because(reason: &str) -> Self {
        Self { is_due: true, reason: reason.to_owned() }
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
                "{:?} is no interval such as `every 2h`, nor cron such as `30 6 * * 1-5`",
                headline(cadence, 80)
            ),
        })?;
        let zone = TimeZoneDatabase::bundled().get(trim(timezone)).map_err(|_| Unschedulable {
            reason: format!("unsupported-timezone:{timezone}"),
            advice: format!("{:?} is no IANA time zone such as Europe/Berlin", headline(timezone, 80)),
        })?;
        Ok(Self::Cron(Box::new(cron), zone))
    }

    fn next_after(&self, last: &Timestamp) -> Option<i64> {
        match self {
            Self::Every { millis } => last.millis().checked_add(*millis),
            Self::Cron(cron, zone) => {
                let last =
                    jiff::Timestamp::from_second(last.millis().div_euclid(1000)).ok()?.to_zoned_datetime(zone.clone());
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

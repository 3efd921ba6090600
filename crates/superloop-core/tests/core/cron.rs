//! Schedules on a fake clock.

use superloop_core::internal::Due;
use superloop_protocol::{Runtime, Schedule, Timestamp};

use crate::dag;

fn schedule(cadence: &str, timezone: &str) -> Schedule {
    Schedule {
        runtime: Runtime::Cron,
        cadence: cadence.into(),
        timezone: timezone.into(),
        ..dag(&[0]).schedule.clone()
    }
}

/// When a daemon that looks every minute would next run a loop that last ran at `last`, in UTC.
fn runs(cadence: &str, timezone: &str, last: &str, count: usize) -> Vec<String> {
    let (schedule, mut last) = (schedule(cadence, timezone), format!("{last}:00Z").parse::<Timestamp>().unwrap());
    let minutes = std::iter::successors(Some(last.clone()), |now| Some(now.plus_millis(60_000))).take(5 * 24 * 60);
    let due = minutes.filter(|now| {
        let is_due = Due::of(&schedule, &last, Some(&last), now).is_due;
        if is_due {
            last = now.plus_millis(1500);
        }
        is_due
    });
    due.take(count).map(|at| at.to_string()[8..16].to_owned()).collect()
}

#[test]
fn a_daily_job_keeps_its_local_time_and_runs_once_when_the_clocks_change() {
    // Berlin skips from 02:00 to 03:00 on 29 March 2026, and has that hour twice on 25 October.
    assert_eq!(runs("30 2 * * *", "Europe/Berlin", "2026-03-27T12:00", 3), ["28T01:30", "29T01:00", "30T00:30"]);
    assert_eq!(runs("30 2 * * *", "Europe/Berlin", "2026-10-23T12:00", 3), ["24T00:30", "25T00:30", "26T01:30"]);
    assert_eq!(runs("30 2,14 * * *", "Europe/Berlin", "2026-10-24T23:00", 2), ["25T00:30", "25T13:30"]);
}

#[test]
fn an_hourly_job_runs_in_every_real_hour() {
    assert_eq!(runs("0 * * * *", "America/New_York", "2026-11-01T04:30", 3), ["01T05:00", "01T06:00", "01T07:00"]);
}

#[test]
fn weekdays_and_intervals_are_kept() {
    assert_eq!(runs("0 9 * * MON-FRI", "Asia/Kolkata", "2026-01-08T12:00", 2), ["09T03:30", "12T03:30"]);
    assert_eq!(runs(" EVERY  2 h", "Nowhere", "2026-01-08T12:00", 2), ["08T14:00", "08T16:01"]);
}

#[test]
fn a_first_run_waits_for_its_time_only_under_cron() {
    let at = |time: &str| format!("2026-01-08T{time}Z").parse::<Timestamp>().unwrap();
    for (cadence, now, reason) in [
        ("30 14 * * *", "14:29:59", "not-due"),
        ("30 14 * * *", "14:45:00", "never-run"),
        ("* * * * *", "14:00:31", "never-run"),
        ("every 1d", "14:00:31", "never-run"),
    ] {
        assert_eq!(Due::of(&schedule(cadence, "UTC"), &at("14:00:30"), None, &at(now)).reason, reason);
    }
}

#[test]
fn a_schedule_that_cannot_be_kept_says_why() {
    let then = Timestamp::from_millis(0);
    for (cadence, timezone, reason) in [
        ("every day", "UTC", "unsupported-cadence:every day"),
        ("61 * * * *", "UTC", "unsupported-cadence:61 * * * *"),
        ("0 9 * * *", "Mars/Olympus", "unsupported-timezone:Mars/Olympus"),
        ("0 0 30 2 *", "UTC", "unsupported-cadence:0 0 30 2 *"),
        ("every 99999999999999999999d", "UTC", "not-due"),
    ] {
        assert_eq!(
            Due::of(&schedule(cadence, timezone), &then, Some(&then), &then.plus_millis(1 << 40)).reason,
            reason
        );
    }
}

//! What is asked of the operating system, besides the process groups in `process`. All of it is POSIX.

use std::path::Path;

use rustix::io::Errno;
pub(crate) use rustix::process::Resource;
use rustix::process::{Pid, getegid, geteuid, getrlimit, test_kill_process};

#[cfg(not(unix))]
compile_error!("SuperLoop needs a Unix; on Windows, use WSL");

pub(crate) fn hostname() -> String {
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    if name.is_empty() { "localhost".into() } else { name }
}

pub(crate) fn user_id() -> u32 {
    geteuid().as_raw()
}

pub(crate) fn group_id() -> u32 {
    getegid().as_raw()
}

pub(crate) fn is_alive(pid: u32) -> bool {
    i32::try_from(pid).ok().and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

pub(crate) fn is_nearly_full(dir: &Path) -> bool {
    rustix::fs::statvfs(dir).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 20)
}

pub(crate) fn hard_limit(resource: Resource) -> Option<u64> {
    getrlimit(resource).maximum
}

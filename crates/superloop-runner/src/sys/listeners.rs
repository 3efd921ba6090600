//! The TCP servers on this machine, as Linux lists them in `/proc`. Elsewhere there seem to be none.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;

/// Programs that are often started from a project's folder, but never run its code.
const SERVICES: &str = "postgres postmaster mysqld mariadbd redis-server valkey-server mongod memcached etcd minio \
    ssh kubectl rootlessport pasta ollama loopctl loopd";
const LISTENING: &str = "0A";

pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    /// How a process's open file names the socket.
    link: PathBuf,
}

pub(crate) fn listeners() -> Vec<Listener> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(listener_in).collect()
}

fn listener_in(row: &str) -> Option<Listener> {
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (host, port) = local.split_once(':')?;
    // Each group of eight digits is a word in this machine's byte order.
    let word = |start| Some(u32::from_str_radix(host.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    let host = match host.len() {
        8 => IpAddr::from(word(0)?),
        _ => IpAddr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].concat()).ok()?),
    };
    let address = SocketAddr::new(host.to_canonical(), u16::from_str_radix(port, 16).ok()?);
    Some(Listener { address, link: format!("socket:[{inode}]").into() })
}

impl Listener {
    /// The loopback addresses at which it answers.
    pub(crate) fn on_loopback(&self) -> Vec<SocketAddr> {
        let hosts: Vec<IpAddr> = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![Ipv4Addr::LOCALHOST.into()],
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            host if host.is_loopback() => vec![host],
            _ => Vec::new(),
        };
        hosts.into_iter().map(|host| SocketAddr::new(host, self.address.port())).collect()
    }
}

/// The ports on which some other process listens that runs from one of these directories.
pub(crate) fn ports_served_from(dirs: &[Utf8PathBuf]) -> Vec<u16> {
    let (listeners, mut ports) = (listeners(), Vec::new());
    if listeners.is_empty() {
        return ports;
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let is_other = |name: &str| name.parse().is_ok_and(|pid: u32| pid != std::process::id());
    for process in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_other)).map(|entry| entry.path()) {
        if runs_from(&process, dirs) {
            let files = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
            let links: Vec<_> = files.flat_map(|file| file.path().read_link()).collect();
            ports.extend(listeners.iter().filter(|it| links.contains(&it.link)).map(|it| it.address.port()));
        }
    }
    ports.sort_unstable();
    ports.dedup();
    ports
}

fn runs_from(process: &Path, dirs: &[Utf8PathBuf]) -> bool {
    let read = |name| String::from_utf8_lossy(&fs::read(process.join(name)).unwrap_or_default()).into_owned();
    let mut paths: Vec<_> = ["cwd", "exe"].iter().flat_map(|name| process.join(name).read_link()).collect();
    paths.extend(read("cmdline").split(['\0', '=']).map(PathBuf::from));
    paths.iter().any(|path| dirs.iter().any(|dir| path.starts_with(dir)))
        && !SERVICES.split(' ').any(|name| name == read("comm").trim_end())
}

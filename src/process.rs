//! What the operating system says of this process. A figure that it does not give is `None`.

use std::time::Duration;

/// CPU time so far, user and system, over all threads.
pub fn cpu_time() -> Option<Duration> {
    cfg_select! {
        unix => rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().ok(),
        _ => None,
    }
}

/// The same, for the calling thread alone.
pub fn thread_cpu_time() -> Option<Duration> {
    cfg_select! {
        unix => rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().ok(),
        _ => None,
    }
}

pub fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
}

pub fn open_files() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/fd").ok()?.count())
}

/// The soft limit on open files.
pub fn file_limit() -> Option<u64> {
    cfg_select! {
        unix => rustix::process::getrlimit(rustix::process::Resource::Nofile).current,
        _ => None,
    }
}

/// Raises the soft limit on open files as far as is allowed, and returns it.
#[cfg(unix)]
pub fn raise_file_limit() -> Option<u64> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS has no hard limit, but refuses a soft one over what its kernel allows.
    let lower = (10..=20).rev().map(|power| 1 << power);
    let mut limits = maximum.into_iter().chain(lower).filter(|&limit| Some(limit) > current);
    current?;
    let raise = |&limit: &u64| {
        setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok()
    };
    limits.find(raise).or(current)
}

#[cfg(not(unix))]
pub fn raise_file_limit() -> Option<u64> {
    None
}

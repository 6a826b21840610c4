//! What the operating system says of this process. A figure that it does not give is `None`.

use std::time::Duration;

/// CPU time so far, user and system, over all threads. `/proc` counts only hundredths of a second,
/// which is too coarse for a short run of `load`.
pub fn cpu_time() -> Option<Duration> {
    cfg_select! {
        unix => rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime).try_into().ok(),
        _ => None,
    }
}

/// The calling thread's CPU time so far.
pub fn thread_cpu_time() -> Option<Duration> {
    cfg_select! {
        unix => rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().ok(),
        _ => None,
    }
}

/// The soft limit on open files.
pub(crate) fn file_limit() -> Option<u64> {
    cfg_select! {
        unix => rlimit::Resource::NOFILE.get_soft().ok().filter(|&soft| soft != rlimit::INFINITY),
        _ => None,
    }
}

/// Raises the soft limit on open files as far as is allowed, and returns it.
pub fn raise_file_limit() -> Option<u64> {
    // If this fails, the old limit stands and is what the caller gets.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    file_limit()
}

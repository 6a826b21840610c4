//! What the operating system says of this process. A figure that it does not give is `None`.

use std::{sync::LazyLock, time::Duration};

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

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

/// The memory that the process may use: the lowest limit of its cgroups, or else the machine's.
pub(crate) fn memory_limit() -> Option<u64> {
    static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
        let of_cgroups = about_this_process(Process::cgroup_limits).flatten();
        let mut system = System::new().ok()?;
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        Some(of_cgroups.map_or(system.total_memory(), |limits| limits.total_memory))
    });
    LIMIT.filter(|&limit| limit > 0)
}

pub(crate) fn resident_bytes() -> Option<u64> {
    about_this_process(Process::memory)
}

fn about_this_process<T>(read: impl FnOnce(&Process) -> T) -> Option<T> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    let figures = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, figures);
    system.process(pid).map(read)
}

/// Keeps glibc from raising its thresholds. After one large tick, it would otherwise leave up to
/// 64 MiB at the end of each thread's heap, where `malloc_trim` does not reach.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: `mallopt` takes only numbers, and locks what it changes.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// Gives the free pages inside glibc's heaps back to the system.
pub(crate) fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: `malloc_trim` is thread-safe, and touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

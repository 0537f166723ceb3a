//! This process's share of the machine, and what it uses of it.
//!
//! Most of it comes from Linux. Elsewhere, or without `/proc`, each has a cautious default.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result, warning};
use crate::protocol::Scope;
use crate::rank::Rank;

static CORES: OnceLock<usize> = OnceLock::new();

/// Sets how many cores feedrail plans for in this process: the default number of workers.
///
/// Without this call, it reads `FEEDRAIL_CORES`. Without that, it takes the cores that the affinity
/// mask and the CPU quota allow, less the share of the job's other ranks on this machine. The
/// launcher says how many those are. Lanes divide the cores among them. The number never changes what
/// a pipeline delivers.
///
/// ```
/// feedrail::set_cores(3)?;
/// assert!(feedrail::set_cores(4).is_err());
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Errors
///
/// If `cores` is zero, or another number is in use already. Call it before building any pipeline.
pub fn set_cores(cores: usize) -> Result<()> {
    if cores == 0 {
        return Err(Error::config("the number of cores must be more than zero"));
    }
    match *CORES.get_or_init(|| cores) {
        in_use if in_use == cores => Ok(()),
        in_use => Err(Error::config(format!(
            "feedrail plans for {in_use} cores already; call `set_cores` before building a pipeline"
        ))),
    }
}

/// The cores that this process may count on. See [`set_cores`].
pub(crate) fn cores() -> usize {
    *CORES.get_or_init(|| cores_from_env().unwrap_or_else(share_of_cores))
}

/// The cores that one stage may count on, where lanes divide them.
pub(crate) fn cores_for(scope: &Scope) -> usize {
    cores().div_ceil(scope.copies.lanes)
}

fn cores_from_env() -> Option<usize> {
    let text = std::env::var("FEEDRAIL_CORES").ok()?;
    let cores = text.trim().parse().ok().filter(|&cores| cores > 0);
    if cores.is_none() {
        warning!("ignoring FEEDRAIL_CORES={text:?}, which is not a number above zero");
    }
    cores
}

fn share_of_cores() -> usize {
    let allowed = thread::available_parallelism().map_or(1, usize::from);
    // A launcher may have bound each rank to its share already, so divide what the job has.
    let share = match local_ranks() {
        1 => allowed,
        ranks => job_cores().unwrap_or(allowed).div_ceil(ranks),
    };
    share.clamp(1, allowed)
}

/// The bytes of memory that this process may count on, as its share among the local ranks.
pub(crate) fn usable_memory() -> usize {
    static MEMORY: OnceLock<usize> = OnceLock::new();
    *MEMORY.get_or_init(|| {
        let installed = read_to_string("/proc/meminfo").ok().and_then(|text| {
            let (_, rest) = text.split_once("MemTotal:")?;
            number(rest, 0)?.checked_mul(1024)
        });
        let limits = [("", "memory.max"), ("memory", "memory.limit_in_bytes")]
            .into_iter()
            .flat_map(|(controller, file)| cgroup(controller, &[file]))
            .filter_map(|text| number(&text, 0));
        limits.fold(installed.unwrap_or(8 << 30), u64::min) as usize / local_ranks()
    })
}

/// The bytes that this process holds in memory, without the files that it maps.
#[cfg(target_os = "linux")]
pub(crate) fn resident_bytes() -> Option<u64> {
    use std::fs::File;
    use std::os::unix::fs::FileExt;

    use crate::sync::PerProcess;

    static FIGURES: PerProcess<Option<File>> = PerProcess::new();
    let file = FIGURES.get_or_init(|| File::open("/proc/self/statm").ok());
    let mut text = [0; 128];
    let len = file.as_ref()?.read_at(&mut text, 0).ok()?;
    let text = str::from_utf8(&text[..len]).ok()?;
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok()??;
    Some(number(text, 1)?.checked_sub(number(text, 2)?)? * page as u64)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn resident_bytes() -> Option<u64> {
    None
}

fn local_ranks() -> usize {
    let rank = Rank::from_env().unwrap_or_default();
    rank.local_size().unwrap_or(1).max(1)
}

fn job_cores() -> Option<usize> {
    let mut sets = cgroup("", &["cpuset.cpus.effective"]);
    sets.extend(cgroup("cpuset", &["cpuset.effective_cpus"]));
    sets.extend(read_to_string("/sys/devices/system/cpu/online"));
    let mut quotas = cgroup("", &["cpu.max"]);
    quotas.extend(cgroup("cpu", &["cpu.cfs_quota_us", "cpu.cfs_period_us"]));
    let quota = |text: &String| number(text, 0)?.checked_div(number(text, 1)?);
    let sets = sets.iter().filter_map(|list| count_cpus(list));
    let least = sets.chain(quotas.iter().filter_map(quota)).min()?;
    Some(least as usize)
}

/// The number of CPUs in a list such as `0-3,8`.
fn count_cpus(list: &str) -> Option<u64> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(number(last, 0)?.checked_sub(number(first, 0)?)? + 1)
    };
    list.split(',').map(count).sum()
}

/// The text of `files`, one after another, in each control group that holds this process.
///
/// The unified hierarchy has no `controller` name.
fn cgroup(controller: &str, files: &[&str]) -> Vec<String> {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let is_it = controllers.split(',').any(|name| name == controller);
        is_it.then(|| Path::new(path.trim_start_matches('/')))
    });
    let root = Path::new("/sys/fs/cgroup").join(controller);
    let read = |group: &Path| {
        let folder = root.join(group);
        let texts = files.iter().map(|file| read_to_string(folder.join(file)));
        texts.collect::<Result<String, _>>().ok()
    };
    let groups = own.into_iter().flat_map(Path::ancestors);
    groups.filter_map(read).collect()
}

fn number(text: &str, nth: usize) -> Option<u64> {
    text.split_whitespace().nth(nth)?.parse().ok()
}

/// What the kernel has counted for one thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadUsage {
    pub(super) running: Duration,
    /// The time in which it waited for a core.
    pub(super) queued: Duration,
    /// How often it went to sleep.
    pub(super) sleeps: u64,
}

#[cfg(target_os = "linux")]
mod usage {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::time::ClockId;

    use super::{Duration, ThreadUsage, number, read_to_string};

    /// The CPU time that this thread has used.
    pub(crate) fn thread_time() -> Duration {
        let now = ClockId::CLOCK_THREAD_CPUTIME_ID.now();
        now.map_or(Duration::ZERO, Duration::from)
    }

    /// How often this thread has touched a page that was not yet in memory.
    pub(crate) fn thread_faults() -> Option<u64> {
        Some(getrusage(UsageWho::RUSAGE_THREAD).ok()?.minor_page_faults() as u64)
    }

    pub(crate) fn thread_usage() -> Option<ThreadUsage> {
        let queued = read_to_string("/proc/thread-self/schedstat").ok();
        let queued = queued.and_then(|text| number(&text, 1));
        Some(ThreadUsage {
            queued: Duration::from_nanos(queued.unwrap_or(0)),
            sleeps: getrusage(UsageWho::RUSAGE_THREAD)
                .ok()?
                .voluntary_context_switches() as u64,
            running: thread_time(),
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod usage {
    /// Without a CPU clock this uses the wall clock, as if the thread never slept.
    pub(crate) fn thread_time() -> super::Duration {
        std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    pub(crate) fn thread_faults() -> Option<u64> {
        None
    }

    pub(crate) fn thread_usage() -> Option<super::ThreadUsage> {
        None
    }
}

pub(super) use usage::{thread_faults, thread_time, thread_usage};

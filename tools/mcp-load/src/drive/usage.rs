//! CPU time and memory of a process tree, read from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// The unit of the times in `/proc/PID/stat`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// User and system time, including that of children that have ended.
    pub cpu: Duration,
    /// The sum of each live process's high-water mark since it started.
    pub peak_rss_kib: u64,
}

impl Usage {
    /// Leaves out descendants that run this program: a mock is not part of what spawned it.
    pub fn of_tree(root: u32) -> Result<Self> {
        let own_program = std::env::current_exe()?;
        let runs_own_program = |pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe == own_program);
        let everyone: Vec<Process> = fs::read_dir("/proc")?
            .filter_map(|entry| Process::read(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .collect();
        let mut pending = vec![Process::read(root).with_context(|| format!("no process {root}"))?];
        let mut usage = Self::default();
        while let Some(process) = pending.pop() {
            usage.cpu += CLOCK_TICK * process.cpu_ticks;
            usage.peak_rss_kib += peak_rss_kib(process.pid).unwrap_or(0);
            let children = everyone.iter().filter(|other| other.parent == process.pid);
            pending.extend(children.filter(|child| !runs_own_program(child.pid)));
        }
        Ok(usage)
    }
}

#[derive(Clone, Copy)]
struct Process {
    pid: u32,
    parent: u32,
    cpu_ticks: u32,
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // Fields are numbered as in proc(5). The second, the name, may hold spaces.
        let from_third: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let field = |number: usize| from_third.get(number - 3)?.parse::<u32>().ok();
        Some(Self { pid, parent: field(4)?, cpu_ticks: (14..=17).map(field).sum::<Option<u32>>()? })
    }
}

fn peak_rss_kib(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    value.split_whitespace().next()?.parse().ok()
}

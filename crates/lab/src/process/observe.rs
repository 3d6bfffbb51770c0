//! Sees which files one run uses. It needs no privileges, and sees nothing outside Linux.
//!
//! inotify reports every use of a file in some given folders. For all other folders, the running
//! processes are polled in `/proc`, which finds their programs, libraries and arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::unistd::Pid;

use self::watcher::Watcher;
use super::descendants_of;

/// Polling this often sees all but the shortest processes, and leaves the run most of its core.
const BETWEEN_POLLS: Duration = Duration::from_millis(3);

/// The files that a run was seen to use. All paths are absolute.
#[derive(Clone, Default)]
pub(crate) struct FileUse {
    /// The files that were opened in the watched folders.
    pub opened: BTreeSet<PathBuf>,
    /// The files that were written in the watched folders.
    pub written: BTreeSet<PathBuf>,
    /// Whether `opened` is known to be complete.
    pub saw_all: bool,
    /// The programs and libraries that were loaded, from anywhere.
    pub executed: BTreeSet<PathBuf>,
    /// What else was seen open, or was named by an argument.
    pub named: BTreeSet<PathBuf>,
    /// The name of each process's program, and the clock ticks that it had used when last seen.
    pub processes: BTreeMap<Pid, (String, u64)>,
}

impl FileUse {
    /// Adds up the CPU time of the run's processes by the names of their programs, in clock ticks.
    pub fn cpu_by_program(&self) -> BTreeMap<String, u64> {
        let mut sums = BTreeMap::new();
        for (program, ticks) in self.processes.values() {
            *sums.entry(program.clone()).or_default() += ticks;
        }
        sums
    }
}

/// Runs `work`, and meanwhile watches `folders` and every process that descends from hotdiff.
/// Returns what `work` returns, and the files that were seen in use.
pub(crate) fn observe<T>(folders: Vec<PathBuf>, work: impl FnOnce() -> T) -> (T, FileUse) {
    let mut watcher = Watcher::new(folders);
    let is_done = AtomicBool::new(false);

    std::thread::scope(|scope| {
        let observer = scope.spawn(|| {
            let mut used = FileUse::default();
            while !is_done.load(Ordering::Acquire) {
                poll_descendants(&mut used);
                watcher.drain(&mut used);
                std::thread::sleep(BETWEEN_POLLS);
            }
            watcher.drain(&mut used);
            FileUse {
                saw_all: watcher.saw_all(),
                ..used
            }
        });

        let outcome = work();
        is_done.store(true, Ordering::Release);
        (outcome, observer.join().unwrap_or_default())
    })
}

/// Finds the absolute paths in a word such as `/a/b`, `--lib=/a/b` or `/a:/b`.
pub(crate) fn absolute_paths_in(word: &[u8]) -> impl Iterator<Item = PathBuf> {
    let parts = word
        .split(|byte| b"=:".contains(byte))
        .filter(|part| part.starts_with(b"/"));
    parts.map(|part| OsStr::from_bytes(part).into())
}

/// Adds the files that hotdiff's descendants are using at this moment.
fn poll_descendants(used: &mut FileUse) {
    for process in descendants_of(Pid::this()) {
        let folder = Path::new("/proc").join(process.to_string());
        poll_process(&folder, used);
        used.processes
            .extend(program_and_cpu(&folder).map(|seen| (process, seen)));
    }
}

/// Reads the name of a process's program and its CPU time from its folder in `/proc`. After the
/// name in brackets, `stat` has eleven other fields, and then the user and the system time.
fn program_and_cpu(folder: &Path) -> Option<(String, u64)> {
    let program = fs::read_link(folder.join("exe")).ok()?;
    let status = fs::read_to_string(folder.join("stat")).ok()?;
    let times = status
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .skip(11)
        .take(2);
    Some((
        program.file_name()?.to_str()?.to_owned(),
        times.flat_map(str::parse::<u64>).sum(),
    ))
}

/// Adds the files that one process has mapped, has among its arguments, or holds open. A file that
/// is mapped as executable is a program or a library, and all others count as named. `folder` is
/// the process's folder in `/proc`, which is empty if it has just ended.
fn poll_process(folder: &Path, used: &mut FileUse) {
    // A line of `maps` is `RANGE PERMISSIONS OFFSET DEVICE INODE PATH`.
    for line in fs::read_to_string(folder.join("maps"))
        .unwrap_or_default()
        .lines()
    {
        let Some(path) = line.find('/').map(|start| PathBuf::from(&line[start..])) else {
            continue;
        };
        if line
            .split(' ')
            .nth(1)
            .is_some_and(|permissions| permissions.contains('x'))
        {
            used.executed.insert(path);
        } else {
            used.named.insert(path);
        }
    }

    let arguments = fs::read(folder.join("cmdline")).unwrap_or_default();
    used.named.extend(
        arguments
            .split(|byte| *byte == 0)
            .flat_map(absolute_paths_in),
    );

    let descriptors = fs::read_dir(folder.join("fd"))
        .into_iter()
        .flatten()
        .flatten();
    // Pipes and sockets have targets such as `pipe:[7]`, which are no absolute paths.
    let targets = descriptors.flat_map(|descriptor| fs::read_link(descriptor.path()));
    used.named
        .extend(targets.filter(|target| target.is_absolute()));
}

#[cfg(target_os = "linux")]
mod watcher {
    use std::collections::HashMap;
    use std::path::PathBuf;

    use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

    use super::FileUse;

    /// Collects the kernel's reports of files that are opened or written in some folders.
    pub struct Watcher {
        inotify: Option<Inotify>,
        folders: HashMap<WatchDescriptor, PathBuf>,
        has_missed: bool,
    }

    impl Watcher {
        /// Starts to watch folders. The kernel limits the number of watches, so those that matter
        /// most must come first.
        pub fn new(wanted: Vec<PathBuf>) -> Self {
            let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
            let events = AddWatchFlags::IN_OPEN | AddWatchFlags::IN_CLOSE_WRITE;

            let mut folders = HashMap::new();
            let mut has_missed = false;
            for folder in wanted {
                match inotify
                    .as_ref()
                    .and_then(|inotify| inotify.add_watch(&folder, events).ok())
                {
                    Some(watch) => _ = folders.insert(watch, folder),
                    None => has_missed = true,
                }
            }
            Self {
                inotify,
                folders,
                has_missed,
            }
        }

        /// Moves the reports that have piled up into `used`, before the kernel's queue overflows.
        /// If it has overflowed already, that is noted. The opening of a folder is left out, since
        /// only files matter.
        pub fn drain(&mut self, used: &mut FileUse) {
            while let Some(Ok(events)) = self.inotify.as_ref().map(Inotify::read_events) {
                for event in events {
                    self.has_missed |= event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
                    let Some((folder, name)) = self.folders.get(&event.wd).zip(event.name) else {
                        continue;
                    };

                    if event.mask.contains(AddWatchFlags::IN_CLOSE_WRITE) {
                        used.written.insert(folder.join(name));
                    } else if !event.mask.contains(AddWatchFlags::IN_ISDIR) {
                        used.opened.insert(folder.join(name));
                    }
                }
            }
        }

        /// Tells whether every folder could be watched, and no report was lost.
        pub fn saw_all(&self) -> bool {
            !self.has_missed
        }
    }
}

/// Other systems have no inotify, so there the watcher sees nothing, and says so.
#[cfg(not(target_os = "linux"))]
mod watcher {
    pub struct Watcher;

    impl Watcher {
        pub fn new(_wanted: Vec<std::path::PathBuf>) -> Self {
            Self
        }

        pub fn drain(&mut self, _used: &mut super::FileUse) {}

        pub fn saw_all(&self) -> bool {
            false
        }
    }
}

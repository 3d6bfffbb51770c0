//! Sees which files one run uses. It needs no privileges, and sees nothing outside Linux.
//!
//! inotify reports every use of a file in some given folders. For all other folders, the running
//! processes are looked at again and again, which finds their programs, libraries and arguments.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::watcher::Watcher;
use crate::process::children_of;

const BETWEEN_LOOKS: Duration = Duration::from_millis(3);

/// All paths are absolute.
#[derive(Default)]
pub(crate) struct Uses {
    /// The files that were opened in the watched folders.
    pub opened: BTreeSet<PathBuf>,
    /// Those of them that were written.
    pub written: BTreeSet<PathBuf>,
    /// Whether `opened` is known to be complete.
    pub saw_all: bool,
    /// The programs and libraries that were loaded, from anywhere.
    pub executed: BTreeSet<PathBuf>,
    /// What else was seen open, or was named by an argument.
    pub named: BTreeSet<PathBuf>,
}

/// Runs `work`, and watches `folders` and hotdiff's descendants meanwhile.
pub(crate) fn observe<T>(folders: Vec<PathBuf>, work: impl FnOnce() -> T) -> (T, Uses) {
    let mut watcher = Watcher::new(folders);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let observer = scope.spawn(|| {
            let mut uses = Uses::default();
            while !is_done.load(Ordering::Acquire) {
                look_at_processes(&mut uses);
                watcher.drain(&mut uses);
                std::thread::sleep(BETWEEN_LOOKS);
            }
            watcher.drain(&mut uses);
            Uses {
                saw_all: watcher.saw_all(),
                ..uses
            }
        });
        let outcome = work();
        is_done.store(true, Ordering::Release);
        (outcome, observer.join().unwrap_or_default())
    })
}

/// The absolute paths in a word such as `/a/b`, `--lib=/a/b` or `/a:/b`.
pub(crate) fn paths_in(word: &[u8]) -> impl Iterator<Item = PathBuf> {
    let parts = word
        .split(|byte| b"=:".contains(byte))
        .filter(|part| part.starts_with(b"/"));
    parts.map(|part| OsStr::from_bytes(part).into())
}

fn look_at_processes(uses: &mut Uses) {
    let mut pending = children_of("self");
    while let Some(process) = pending.pop() {
        pending.extend(children_of(&process));
        let folder = Path::new("/proc").join(process);

        // A line of `maps` is `RANGE PERMISSIONS OFFSET DEVICE INODE PATH`.
        for line in fs::read_to_string(folder.join("maps"))
            .unwrap_or_default()
            .lines()
        {
            let is_code = line.split(' ').nth(1).is_some_and(|it| it.contains('x'));
            let path = line.find('/').map(|start| PathBuf::from(&line[start..]));
            if is_code {
                &mut uses.executed
            } else {
                &mut uses.named
            }
            .extend(path);
        }

        let arguments = fs::read(folder.join("cmdline")).unwrap_or_default();
        uses.named
            .extend(arguments.split(|byte| *byte == 0).flat_map(paths_in));
        let descriptors = fs::read_dir(folder.join("fd"))
            .into_iter()
            .flatten()
            .flatten();
        let targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
        uses.named
            .extend(targets.filter(|target| target.is_absolute()));
    }
}

#[cfg(target_os = "linux")]
mod watcher {
    use std::collections::HashMap;
    use std::path::PathBuf;

    use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

    use super::Uses;

    pub struct Watcher {
        inotify: Option<Inotify>,
        folders: HashMap<WatchDescriptor, PathBuf>,
        has_missed: bool,
    }

    impl Watcher {
        /// The kernel limits the number of watches, so the folders that matter most come first.
        pub fn new(wanted: Vec<PathBuf>) -> Self {
            let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
            let events = AddWatchFlags::IN_OPEN | AddWatchFlags::IN_CLOSE_WRITE;

            let (mut folders, mut has_missed) = (HashMap::new(), false);
            for folder in wanted {
                match inotify
                    .as_ref()
                    .and_then(|it| it.add_watch(&folder, events).ok())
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

        pub fn drain(&mut self, uses: &mut Uses) {
            while let Some(Ok(events)) = self.inotify.as_ref().map(Inotify::read_events) {
                for event in events
                    .iter()
                    .filter(|it| !it.mask.contains(AddWatchFlags::IN_ISDIR))
                {
                    self.has_missed |= event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW);
                    let found = self.folders.get(&event.wd).zip(event.name.as_ref());
                    let path = found.map(|(folder, name)| folder.join(name));
                    let is_write = event.mask.contains(AddWatchFlags::IN_CLOSE_WRITE);
                    if is_write {
                        &mut uses.written
                    } else {
                        &mut uses.opened
                    }
                    .extend(path);
                }
            }
        }

        pub fn saw_all(&self) -> bool {
            !self.has_missed
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod watcher {
    pub struct Watcher;

    impl Watcher {
        pub fn new(_wanted: Vec<std::path::PathBuf>) -> Self {
            Self
        }

        pub fn drain(&mut self, _uses: &mut super::Uses) {}

        pub fn saw_all(&self) -> bool {
            false
        }
    }
}

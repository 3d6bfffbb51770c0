//! What each process had mapped, and what each thread was called, at any time of a recording.
//!
//! The kernel reports changes, never a whole address space, and it does not report unmapping. So an
//! address is looked up by going back through the changes of its process, and the latest mapping
//! that holds it wins. An exec ends the search, because it discards all mappings. A fork continues
//! the search in the parent, as that was at the time.

use rustc_hash::FxHashMap;

use super::events::Events;
use super::metadata::Metadata;
use super::record::{self, Record};
use crate::cursor::Cursor;
use crate::{Address, CallTree, Module, ModuleId, ModuleKind, base_name};

/// Marks a mapping that holds no code.
const MISC_MMAP_DATA: u16 = 1 << 13;
/// Marks a new name that comes from an exec.
const MISC_COMM_EXEC: u16 = 1 << 13;
/// Marks an `MMAP2` that identifies its file by a build id, and not by device and inode.
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
/// The room for either identity.
const FILE_IDENTITY_BYTES: usize = 24;

/// The path of the kernel's own mapping starts so, and ends in the name of a symbol.
const KERNEL: &str = "[kernel.kallsyms]";
/// How the paths start of mappings that no binary is behind. Code in them was made at run time.
const ANONYMOUS_PREFIXES: [&str; 6] = [
    "//anon",
    "[anon",
    "[heap]",
    "/memfd:",
    "/dev/zero",
    "/anon_hugepage",
];
/// A chain of forks without an exec is short, unless the file is damaged and it is a ring.
const LONGEST_ANCESTRY: usize = 64;

/// The changes of all processes and threads. Each list is in the order of time.
pub(super) struct History {
    /// The changes to each process's address space, with their times.
    steps: FxHashMap<u32, Vec<(u64, Step)>>,
    /// Each thread's names, with the times at which it got them.
    names: FxHashMap<u32, Vec<(u64, String)>>,
    /// These hold for every process and at all times.
    kernel_mappings: Vec<Mapping>,
}

/// A process's address space between two of its changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Space {
    pid: u32,
    /// How many of the process's steps have happened.
    steps: u32,
}

/// A record that changes a process or a thread.
pub(super) struct Change {
    /// This is zero if the record has no time, so that it holds from the start.
    time: u64,
    pid: u32,
    tid: u32,
    action: Action,
}

enum Action {
    Map(Region),
    Rename { name: String, is_exec: bool },
    Fork { parent_pid: u32, parent_tid: u32 },
}

/// A mapping as its record gives it.
struct Region {
    start: u64,
    length: u64,
    /// The file offset of `start`. For the kernel, it is the address of the symbol in `path`.
    offset: u64,
    path: String,
    build_id: Option<String>,
    in_kernel: bool,
}

/// A change to an address space.
enum Step {
    Map(Mapping),
    Exec,
    Fork { parent_pid: u32 },
}

/// A region whose module has been added to the profile.
#[derive(Clone, Copy)]
struct Mapping {
    start: u64,
    length: u64,
    /// The file offset of `start`. Kernel and generated code have none, and keep their addresses.
    offset: Option<u64>,
    module: ModuleId,
}

impl History {
    /// Puts the changes in order, and adds the modules that they map to `tree`.
    pub fn new(mut changes: Vec<Change>, metadata: &Metadata, tree: &mut CallTree) -> Self {
        // The sort is stable, so changes without a time keep the file's order.
        changes.sort_by_key(|change| change.time);
        let jit_dumps = jit_dumps(&changes);

        let mut history = Self {
            steps: FxHashMap::default(),
            names: FxHashMap::default(),
            kernel_mappings: Vec::new(),
        };
        for change in changes {
            let Change { time, pid, tid, .. } = change;
            match change.action {
                Action::Map(region) if region.in_kernel => {
                    let mapping = region.into_mapping(pid, None, metadata, tree);
                    history.kernel_mappings.push(mapping);
                }
                Action::Map(region) => {
                    let mapping = region.into_mapping(pid, jit_dumps.get(&pid), metadata, tree);
                    history.add_step(pid, time, Step::Map(mapping));
                }
                Action::Rename { name, is_exec } => {
                    if is_exec {
                        history.add_step(pid, time, Step::Exec);
                    }
                    history.add_name(tid, time, name);
                }
                Action::Fork {
                    parent_pid,
                    parent_tid,
                } => {
                    // A new thread is reported as a fork too, but it stays in its process.
                    if parent_pid != pid {
                        history.add_step(pid, time, Step::Fork { parent_pid });
                    }
                    if let Some(inherited) = history.name(parent_tid, time).map(str::to_owned) {
                        history.add_name(tid, time, inherited);
                    }
                }
            }
        }
        history
    }

    /// Returns the address space that a process had at a time.
    pub fn space(&self, pid: u32, time: u64) -> Space {
        let steps = self.steps.get(&pid);
        let steps = steps.map_or(0, |steps| count_until(steps, time));
        Space {
            pid,
            steps: steps as u32,
        }
    }

    /// Returns the name that a thread had at a time, or its first name if it had none yet.
    pub fn name(&self, tid: u32, time: u64) -> Option<&str> {
        let names = self.names.get(&tid)?;
        let (_, name) = names.get(count_until(names, time).saturating_sub(1))?;
        Some(name)
    }

    /// Finds the module that holds an address of the kernel, and the place in that module.
    pub fn locate_in_kernel(&self, address: u64) -> Option<(ModuleId, Address)> {
        self.kernel_mappings
            .iter()
            .rev()
            .find_map(|mapping| mapping.locate(address))
    }

    /// Finds the module that holds an address of a process, and the place in that module.
    pub fn locate(&self, mut space: Space, address: u64) -> Option<(ModuleId, Address)> {
        'ancestors: for _ in 0..LONGEST_ANCESTRY {
            let steps = &self.steps.get(&space.pid)?[..space.steps as usize];
            for (time, step) in steps.iter().rev() {
                match step {
                    Step::Map(mapping) => {
                        if let Some(place) = mapping.locate(address) {
                            return Some(place);
                        }
                    }
                    Step::Exec => return None,
                    Step::Fork { parent_pid } => {
                        space = self.space(*parent_pid, *time);
                        continue 'ancestors;
                    }
                }
            }
            break;
        }
        None
    }

    fn add_step(&mut self, pid: u32, time: u64, step: Step) {
        self.steps.entry(pid).or_default().push((time, step));
    }

    fn add_name(&mut self, tid: u32, time: u64, name: String) {
        self.names.entry(tid).or_default().push((time, name));
    }
}

impl Change {
    /// Returns `None` for a record that is too short, or is no change that matters here.
    pub fn parse(record: Record<'_>, events: &Events) -> Option<Self> {
        let mut body = Cursor(record.body);
        let pid = body.u32()?;
        let (tid, action) = match record.kind {
            record::MMAP | record::MMAP2 if record.misc & MISC_MMAP_DATA == 0 => {
                let tid = body.u32()?;
                (tid, Action::Map(Region::parse(record, body)?))
            }
            record::COMM => {
                let tid = body.u32()?;
                let name = body.c_string();
                let is_exec = record.misc & MISC_COMM_EXEC != 0;
                (tid, Action::Rename { name, is_exec })
            }
            record::FORK => {
                let (parent_pid, tid, parent_tid) = (body.u32()?, body.u32()?, body.u32()?);
                let fork = Action::Fork {
                    parent_pid,
                    parent_tid,
                };
                (tid, fork)
            }
            _ => return None,
        };
        Some(Self {
            time: events.time_of(record).unwrap_or(0),
            pid,
            tid,
            action,
        })
    }
}

impl Region {
    /// Parses an `MMAP` or an `MMAP2`, of which `body` is what follows the pid and the tid.
    fn parse(record: Record<'_>, mut body: Cursor<'_>) -> Option<Self> {
        let (start, length, offset) = (body.u64()?, body.u64()?, body.u64()?);

        let mut build_id = None;
        if record.kind == record::MMAP2 {
            // A build id comes after its length and three reserved bytes.
            let [id_bytes, _, _, _, id @ ..] = body.array::<FILE_IDENTITY_BYTES>()?;
            if record.misc & MISC_MMAP_BUILD_ID != 0 && id_bytes > 0 {
                build_id = id.get(..usize::from(id_bytes)).map(hex::encode);
            }
            let _protection_and_flags = body.u64()?;
        }

        Some(Self {
            start,
            length,
            offset,
            path: body.c_string(),
            build_id,
            in_kernel: record.is_in_kernel(),
        })
    }

    fn is_jit_dump(&self) -> bool {
        base_name(&self.path).starts_with("jit-") && self.path.ends_with(".dump")
    }

    fn is_anonymous(&self) -> bool {
        ANONYMOUS_PREFIXES
            .iter()
            .any(|prefix| self.path.starts_with(prefix))
    }

    /// Adds the region's module to `tree`, with what is needed to find its symbols later.
    fn into_mapping(
        self,
        pid: u32,
        jit_dump: Option<&String>,
        metadata: &Metadata,
        tree: &mut CallTree,
    ) -> Mapping {
        let mut module = Module::at_path(self.path.trim_end_matches(" (deleted)"));
        let mut offset = None;
        if let Some(symbol) = self.path.strip_prefix(KERNEL) {
            module.path = KERNEL.to_owned();
            module.kind = ModuleKind::Kernel {
                anchor: (self.offset != 0).then(|| (symbol.to_owned(), self.offset)),
            };
        } else if self.in_kernel {
            module.kind = ModuleKind::Kernel { anchor: None };
        } else if self.is_anonymous() {
            // By perf's convention, a runtime lists the functions that it generates in this file.
            module.path = format!("/tmp/perf-{pid}.map");
            module.kind = ModuleKind::Jit {
                pid,
                dump: jit_dump.cloned(),
            };
        } else {
            offset = Some(self.offset);
            module.code_offset = offset;
        }

        let listed = |path: &str| metadata.build_ids.get(path).cloned();
        module.build_id = self
            .build_id
            .or_else(|| listed(&module.path))
            .or_else(|| listed(&self.path));

        Mapping {
            start: self.start,
            length: self.length,
            offset,
            module: tree.add_module(module),
        }
    }
}

impl Mapping {
    fn locate(&self, address: u64) -> Option<(ModuleId, Address)> {
        let from_start = address
            .checked_sub(self.start)
            .filter(|from_start| *from_start < self.length)?;
        let place = match self.offset {
            Some(offset) => Address::FileOffset(offset.wrapping_add(from_start)),
            None => Address::Absolute(address),
        };
        Some((self.module, place))
    }
}

/// Finds the path of each process's jitdump file, which describes the code that it generated. A
/// runtime maps that file so that its path gets into the recording.
fn jit_dumps(changes: &[Change]) -> FxHashMap<u32, String> {
    changes
        .iter()
        .filter_map(|change| match &change.action {
            Action::Map(region) if region.is_jit_dump() => Some((change.pid, region.path.clone())),
            _ => None,
        })
        .collect()
}

/// Counts the entries up to and including `time`, in a list that is sorted by time.
fn count_until<T>(entries: &[(u64, T)], time: u64) -> usize {
    entries.partition_point(|(entry_time, _)| *entry_time <= time)
}

//! What each process had mapped, and what each thread was called, at any time of a recording.

use rustc_hash::FxHashMap;

use super::{Events, Metadata, Record};
use crate::cursor::Cursor;
use crate::{Address, CallTree, Module, ModuleId, ModuleKind, base_name};

const MMAP: u32 = 1;
const COMM: u32 = 3;
const FORK: u32 = 7;
const MMAP2: u32 = 10;

const MISC_MODE: u16 = 7;
const MISC_KERNEL: u16 = 1;
const MISC_DATA_OR_EXEC: u16 = 1 << 13;
const MISC_HAS_BUILD_ID: u16 = 1 << 14;
const KERNEL: &str = "[kernel.kallsyms]";
/// A chain of forks without an exec is short, unless the file is damaged and it is a ring.
const LONGEST_ANCESTRY: usize = 64;

/// A record that changes a process.
pub(super) struct Change {
    time: u64,
    pid: u32,
    tid: u32,
    what: What,
}

enum What {
    Map(Region),
    Rename { name: String, is_exec: bool },
    Fork { parent_pid: u32, parent_tid: u32 },
}

struct Region {
    start: u64,
    length: u64,
    offset: u64,
    path: String,
    build_id: Option<String>,
    in_kernel: bool,
}

#[derive(Clone, Copy)]
struct Mapping {
    start: u64,
    length: u64,
    /// `None` where addresses are looked up as they are.
    offset: Option<u64>,
    module: ModuleId,
}

enum Step {
    Map(Mapping),
    Exec,
    Fork { parent_pid: u32 },
}

/// A process's address space between two of its changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Space {
    pid: u32,
    steps: u32,
}

pub(super) struct History {
    steps: FxHashMap<u32, Vec<(u64, Step)>>,
    names: FxHashMap<u32, Vec<(u64, String)>>,
    kernel_mappings: Vec<Mapping>,
}

impl Change {
    pub fn parse(record: Record<'_>, events: &Events) -> Option<Self> {
        let mut body = Cursor(record.body);
        let (pid, mut tid) = (body.u32()?, body.u32()?);
        let flagged = record.misc & MISC_DATA_OR_EXEC != 0;
        let what = match record.kind {
            MMAP | MMAP2 if !flagged => What::Map(Region::parse(record, body)?),
            COMM => What::Rename {
                name: body.c_string(),
                is_exec: flagged,
            },
            FORK => {
                let parent_pid = std::mem::replace(&mut tid, body.u32()?);
                What::Fork {
                    parent_pid,
                    parent_tid: body.u32()?,
                }
            }
            _ => return None,
        };
        Some(Self {
            time: events.time_of(record).unwrap_or(0),
            pid,
            tid,
            what,
        })
    }
}

impl Region {
    fn parse(record: Record<'_>, mut body: Cursor<'_>) -> Option<Self> {
        let (start, length, offset) = (body.u64()?, body.u64()?, body.u64()?);
        let mut build_id = None;
        if record.kind == MMAP2 {
            let file = body.array::<24>()?;
            if record.misc & MISC_HAS_BUILD_ID != 0 && file[0] > 0 {
                build_id = file[4..].get(..usize::from(file[0])).map(hex::encode);
            }
            let _protection_and_flags = body.u64()?;
        }
        let in_kernel = record.misc & MISC_MODE == MISC_KERNEL;
        Some(Self {
            start,
            length,
            offset,
            path: body.c_string(),
            build_id,
            in_kernel,
        })
    }

    fn is_jit_dump(&self) -> bool {
        base_name(&self.path).starts_with("jit-") && self.path.ends_with(".dump")
    }

    fn is_anonymous(&self) -> bool {
        [
            "//anon",
            "[anon",
            "[heap]",
            "/memfd:",
            "/dev/zero",
            "/anon_hugepage",
        ]
        .iter()
        .any(|start| self.path.starts_with(start))
    }

    fn into_mapping(
        self,
        pid: u32,
        dump: Option<&String>,
        metadata: &Metadata,
        tree: &mut CallTree,
    ) -> Mapping {
        let mut module = Module::at_path(self.path.trim_end_matches(" (deleted)"));
        let mut offset = None;
        if let Some(symbol) = self.path.strip_prefix(KERNEL) {
            module.path = KERNEL.to_owned();
            module.kind = ModuleKind::Kernel {
                anchor: Some((symbol.to_owned(), self.offset)).filter(|_| self.offset != 0),
            };
        } else if self.in_kernel {
            module.kind = ModuleKind::Kernel { anchor: None };
        } else if self.is_anonymous() {
            module.path = format!("/tmp/perf-{pid}.map");
            module.kind = ModuleKind::Jit {
                pid,
                dump: dump.cloned(),
            };
        } else {
            offset = Some(self.offset);
            module.code_offset = offset;
        }
        let listed = || {
            metadata
                .build_ids
                .get(&module.path)
                .or(metadata.build_ids.get(&self.path))
                .cloned()
        };
        module.build_id = self.build_id.or_else(listed);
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
        let inside = address
            .checked_sub(self.start)
            .filter(|inside| *inside < self.length)?;
        let address = self.offset.map_or(Address::Absolute(address), |offset| {
            Address::FileOffset(offset.wrapping_add(inside))
        });
        Some((self.module, address))
    }
}

impl History {
    pub fn new(mut changes: Vec<Change>, metadata: &Metadata, tree: &mut CallTree) -> Self {
        changes.sort_by_key(|change| change.time);
        let dumps: FxHashMap<u32, String> = (changes.iter())
            .filter_map(|change| match &change.what {
                What::Map(region) if region.is_jit_dump() => {
                    Some((change.pid, region.path.clone()))
                }
                _ => None,
            })
            .collect();
        let mut this = Self {
            steps: FxHashMap::default(),
            names: FxHashMap::default(),
            kernel_mappings: Vec::new(),
        };
        for Change {
            time,
            pid,
            tid,
            what,
        } in changes
        {
            let (step, name) = match what {
                What::Map(region) if region.in_kernel => {
                    this.kernel_mappings
                        .push(region.into_mapping(pid, None, metadata, tree));
                    continue;
                }
                What::Map(region) => (
                    Some(Step::Map(region.into_mapping(
                        pid,
                        dumps.get(&pid),
                        metadata,
                        tree,
                    ))),
                    None,
                ),
                What::Rename { name, is_exec } => (is_exec.then_some(Step::Exec), Some(name)),
                What::Fork {
                    parent_pid,
                    parent_tid,
                } => {
                    let inherited = this.name(parent_tid, time).map(str::to_owned);
                    (
                        (parent_pid != pid).then_some(Step::Fork { parent_pid }),
                        inherited,
                    )
                }
            };
            this.steps
                .entry(pid)
                .or_default()
                .extend(step.map(|step| (time, step)));
            this.names
                .entry(tid)
                .or_default()
                .extend(name.map(|name| (time, name)));
        }
        this
    }

    pub fn space(&self, pid: u32, time: u64) -> Space {
        let steps = self
            .steps
            .get(&pid)
            .map_or(0, |steps| steps.partition_point(|(at, _)| *at <= time));
        Space {
            pid,
            steps: steps as u32,
        }
    }

    pub fn name(&self, tid: u32, time: u64) -> Option<&str> {
        let names = self.names.get(&tid)?;
        let known = names.partition_point(|(at, _)| *at <= time);
        names
            .get(known.saturating_sub(1))
            .map(|(_, name)| name.as_str())
    }

    pub fn locate_in_kernel(&self, address: u64) -> Option<(ModuleId, Address)> {
        self.kernel_mappings
            .iter()
            .rev()
            .find_map(|mapping| mapping.locate(address))
    }

    pub fn locate(&self, mut space: Space, address: u64) -> Option<(ModuleId, Address)> {
        'ancestors: for _ in 0..LONGEST_ANCESTRY {
            for (time, step) in self.steps.get(&space.pid)?[..space.steps as usize]
                .iter()
                .rev()
            {
                match step {
                    Step::Map(mapping) => match mapping.locate(address) {
                        Some(place) => return Some(place),
                        None => continue,
                    },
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
}

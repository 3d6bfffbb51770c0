//! Turns a sample's call chain, or its copy of the stack, into a stack of the profile.
//!
//! A *call chain* is the list of addresses that the kernel found, innermost first. A *context mark*
//! comes before the kernel's part and before the process's. In each part, the first address is
//! where the code was interrupted, and the others are return addresses.
//!
//! With `--call-graph dwarf`, the chain lacks the process's part. The sample has the registers and
//! a copy of the top of the stack instead, from which an [`Unwinder`] works out the callers.

use rustc_hash::FxHashMap;

use super::events::Sample;
use super::history::{History, Space};
use super::record::{WORD_BYTES, words};
use crate::{
    Address, Architecture, CallTree, Frame, FrameId, Profile, Registers, StackCopy, StackId,
    Thread, ThreadId, Unwinder,
};

/// Entries of a call chain from here up are context marks (`PERF_CONTEXT_*`).
const FIRST_CONTEXT_MARK: u64 = -4095_i64 as u64;
const KERNEL_CONTEXT: u64 = -128_i64 as u64;
const USER_CONTEXT: u64 = -512_i64 as u64;

// The numbers of registers in each architecture's `asm/perf_regs.h`.
const X86_BP: u32 = 6;
const X86_SP: u32 = 7;
const X86_IP: u32 = 8;
const X86_R15: u32 = 23;
const ARM64_X29: u32 = 29;
const ARM64_LR: u32 = 30;
const ARM64_SP: u32 = 31;
const ARM64_PC: u32 = 32;

/// A copied stack has at most 64 KiB, and a frame takes at least one word.
const MOST_UNWOUND_FRAMES: usize = 8192;

/// Every process has addresses of its own, and a recording can have any number of processes.
/// This many fit the processor's cache.
const MOST_CACHED_ADDRESSES: usize = 28_000;

/// Builds the stacks of one recording, and remembers what it has looked up.
pub(super) struct StackBuilder<'a, 'u> {
    history: &'a History,
    architecture: Option<Architecture>,
    unwinder: Option<&'u mut dyn Unwinder>,
    /// The frame at each address of each space, or `None` where nothing is mapped. The kernel's
    /// addresses have no space.
    frames: FxHashMap<(Option<Space>, u64), Option<FrameId>>,
    /// By pid, tid and name, so a thread that is renamed becomes another.
    threads: FxHashMap<(u32, u32, &'a str), ThreadId>,
    /// The frames of the current sample, innermost first.
    chain: Vec<FrameId>,
    /// The callers of the sample before, outermost first. The next sample mostly has the same.
    previous_callers: Vec<Caller>,
    previous_space: Option<Space>,
    /// Whether a sample was left as it is because its registers could not be interpreted.
    pub left_stacks_wound: bool,
}

/// A return address of a process, with the stack from the outermost frame up to it.
struct Caller {
    address: u64,
    stack: StackId,
}

/// What following a call chain found.
struct Followed {
    has_user_frames: bool,
    /// This is false if it stopped at an address that the process had not mapped.
    is_whole: bool,
}

impl<'a, 'u> StackBuilder<'a, 'u> {
    pub fn new(
        history: &'a History,
        architecture: Option<Architecture>,
        unwinder: Option<&'u mut dyn Unwinder>,
    ) -> Self {
        Self {
            history,
            architecture,
            unwinder,
            frames: FxHashMap::default(),
            threads: FxHashMap::default(),
            chain: Vec::new(),
            previous_callers: Vec::new(),
            previous_space: None,
            left_stacks_wound: false,
        }
    }

    /// Returns a sample's thread and stack, which are added to `profile` if they are new.
    pub fn place(&mut self, sample: &Sample<'_>, profile: &mut Profile) -> (ThreadId, StackId) {
        // A sample without a time sees its process as it was at the end.
        let time = sample.time.unwrap_or(u64::MAX);
        let space = self.history.space(sample.pid, time);
        let stack = self.stack(sample, space, &mut profile.tree);
        (self.thread(sample, time, profile), stack)
    }

    fn thread(&mut self, sample: &Sample<'_>, time: u64, profile: &mut Profile) -> ThreadId {
        let name = |tid| self.history.name(tid, time).unwrap_or_default();
        let key = (sample.pid, sample.tid, name(sample.tid));
        *self.threads.entry(key).or_insert_with(|| {
            profile.add_thread(Thread {
                name: name(sample.tid).to_owned(),
                tid: Some(sample.tid.into()),
                // A process has the name of its main thread, whose tid is the pid.
                process: name(sample.pid).to_owned(),
                pid: Some(sample.pid.into()),
            })
        })
    }

    fn stack(&mut self, sample: &Sample<'_>, space: Space, tree: &mut CallTree) -> StackId {
        self.chain.clear();
        if self.frames.len() > MOST_CACHED_ADDRESSES {
            self.frames.clear();
        }

        // With precise events the sample's own address is exact, and the chain's first has skidded.
        if sample.ip != 0 {
            let leaf = self.frame((!sample.in_kernel).then_some(space), sample.ip, tree);
            let leaf = leaf.unwrap_or_else(|| tree.add_frame(Frame::default()));
            self.chain.push(leaf);
        }

        // The outer callers that the sample before had too are not looked up again.
        let returns = user_returns(sample.callchain);
        let mut callers = self.take_shared_callers(space, returns);
        let inner = &sample.callchain[..sample.callchain.len() - WORD_BYTES * callers.len()];
        let followed = self.follow_call_chain(sample, inner, space, tree);
        if sample.has_registers() && !followed.has_user_frames {
            self.unwind(sample, space, tree);
        }

        // A chain that broke off does not reach the shared callers. Nor do its frames line up with
        // its return addresses, so it leaves none for the next sample.
        if !followed.is_whole {
            callers.clear();
        }
        let returns = if followed.is_whole { returns } else { &[] };
        let mut new_returns = words(returns).rev().skip(callers.len());

        let mut outer = callers.last().map(|caller| caller.stack);
        for frame in self.chain.iter().rev() {
            let stack = tree.push(outer, *frame);
            callers.extend(new_returns.next().map(|address| Caller { address, stack }));
            outer = Some(stack);
        }
        self.previous_callers = callers;
        self.previous_space = Some(space);

        outer.unwrap_or_else(|| {
            let unknown = tree.add_frame(Frame::default());
            tree.push(None, unknown)
        })
    }

    /// Takes the callers of the sample before, from the outermost in, as far as `returns` agrees.
    fn take_shared_callers(&mut self, space: Space, returns: &[u8]) -> Vec<Caller> {
        let mut callers = std::mem::take(&mut self.previous_callers);
        if self.previous_space != Some(space) {
            callers.clear();
        }

        let shared = std::iter::zip(&callers, words(returns).rev())
            .take_while(|(caller, address)| caller.address == *address)
            .count();
        callers.truncate(shared);
        callers
    }

    /// Adds to `self.chain` the frames of `entries`, which are the start of a sample's call chain.
    fn follow_call_chain(
        &mut self,
        sample: &Sample<'_>,
        entries: &[u8],
        space: Space,
        tree: &mut CallTree,
    ) -> Followed {
        let mut in_kernel = sample.in_kernel;
        let mut is_first_of_context = true;
        let mut may_repeat_leaf = sample.ip != 0;
        let mut has_user_frames = false;
        for entry in words(entries) {
            if entry >= FIRST_CONTEXT_MARK {
                in_kernel = entry == KERNEL_CONTEXT;
                is_first_of_context = true;
                continue;
            }

            let address = if std::mem::take(&mut is_first_of_context) {
                entry
            } else {
                call_site(entry)
            };
            has_user_frames |= !in_kernel;
            // The sample's own address has already taken the place of the chain's first.
            if std::mem::take(&mut may_repeat_leaf) && in_kernel == sample.in_kernel {
                continue;
            }

            match self.frame((!in_kernel).then_some(space), address, tree) {
                Some(frame) => self.chain.push(frame),
                None if in_kernel => {}
                // Code without frame pointers has used the register for data. The rest is noise.
                None => {
                    return Followed {
                        has_user_frames: true,
                        is_whole: false,
                    };
                }
            }
        }
        Followed {
            has_user_frames,
            is_whole: true,
        }
    }

    /// Adds to `self.chain` the process's frames, as far as the copy of its stack can be unwound.
    fn unwind(&mut self, sample: &Sample<'_>, space: Space, tree: &mut CallTree) {
        let Some((mut address, mut registers)) = self.registers(sample) else {
            self.left_stacks_wound = true;
            return;
        };
        let stack = StackCopy {
            start: registers.stack,
            bytes: sample.stack,
        };

        for depth in 0..MOST_UNWOUND_FRAMES {
            let is_innermost = depth == 0;
            let Some(frame) = self.frame(Some(space), address, tree) else {
                return;
            };
            // Outside the kernel, the innermost frame is the sample's own address.
            if !is_innermost || sample.in_kernel {
                self.chain.push(frame);
            }

            let Frame {
                module: Some(module),
                address: Some(Address::FileOffset(offset) | Address::Absolute(offset)),
                ..
            } = *tree.frame(frame)
            else {
                return;
            };
            let Some(unwinder) = self.unwinder.as_deref_mut() else {
                return;
            };
            let module = tree.module(module);
            match unwinder.caller(module, offset, is_innermost, &mut registers, stack) {
                Some(return_address) => address = call_site(return_address),
                None => return,
            }
        }
    }

    /// Returns the process's program counter, and the other registers that unwinding needs.
    fn registers(&self, sample: &Sample<'_>) -> Option<(u64, Registers)> {
        let architecture = self.architecture.or_else(|| guess_architecture(sample))?;
        let get = |number| sample.register(number);
        let (program_counter, stack, frame, link) = match architecture {
            Architecture::X86_64 => (get(X86_IP)?, get(X86_SP)?, get(X86_BP)?, 0),
            Architecture::Aarch64 => (
                get(ARM64_PC)?,
                get(ARM64_SP)?,
                get(ARM64_X29)?,
                get(ARM64_LR)?,
            ),
        };
        let registers = Registers {
            architecture,
            stack,
            frame,
            link,
        };
        Some((program_counter, registers))
    }

    /// Returns the frame at an address of a space, or of the kernel, if anything is mapped there.
    fn frame(
        &mut self,
        space: Option<Space>,
        address: u64,
        tree: &mut CallTree,
    ) -> Option<FrameId> {
        *self.frames.entry((space, address)).or_insert_with(|| {
            let (module, address) = match space {
                Some(space) => self.history.locate(space, address)?,
                None => self.history.locate_in_kernel(address)?,
            };
            Some(tree.add_frame(Frame {
                module: Some(module),
                address: Some(address),
                ..Frame::default()
            }))
        })
    }
}

/// Returns an address inside the call that returns to this one. The return address itself belongs
/// to the next statement, which may be another function's.
fn call_site(return_address: u64) -> u64 {
    return_address.wrapping_sub(1)
}

/// Tells the architecture by the highest general register that a sample has. A truncated file needs
/// this, because the feature that names the architecture comes after the records.
fn guess_architecture(sample: &Sample<'_>) -> Option<Architecture> {
    if sample.register(ARM64_PC).is_some() {
        Some(Architecture::Aarch64)
    } else if sample.register(X86_R15).is_some() {
        Some(Architecture::X86_64)
    } else {
        None
    }
}

/// Returns the end of a call chain that is the process's return addresses, and nothing else.
fn user_returns(chain: &[u8]) -> &[u8] {
    let last_mark = words(chain)
        .rev()
        .zip(0..)
        .find(|(entry, _)| *entry >= FIRST_CONTEXT_MARK);
    match last_mark {
        // The first entry after the mark is where the process was, not where it returns to.
        Some((USER_CONTEXT, entries_after @ 1..)) => {
            &chain[chain.len() - WORD_BYTES * (entries_after - 1)..]
        }
        _ => &[],
    }
}

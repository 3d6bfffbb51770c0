//! Turns a sample's call chain, or its copy of the stack, into a stack of the profile.

use rustc_hash::FxHashMap;

use super::events::{Sample, words};
use super::history::{History, Space};
use crate::{
    Address, Architecture, CallTree, Frame, FrameId, Profile, Registers, StackCopy, StackId,
    Thread, ThreadId, Unwinder,
};

/// Entries of a call chain from here up are no addresses: they say whose frames follow.
const FIRST_CONTEXT_MARK: u64 = -4095_i64 as u64;
const KERNEL_CONTEXT: u64 = -128_i64 as u64;
/// A copied stack has at most 64 KiB, and a frame takes at least one word.
const MOST_UNWOUND_FRAMES: usize = 8192;

/// Every process has addresses of its own, and a recording can have any number of processes.
const MOST_CACHED_ADDRESSES: usize = 100_000;

pub(super) struct StackBuilder<'a, 'u> {
    history: &'a History,
    architecture: Option<Architecture>,
    unwinder: Option<&'u mut dyn Unwinder>,
    /// By address space (none for the kernel's) and address. `None` where nothing is mapped.
    frames: FxHashMap<(Option<Space>, u64), Option<FrameId>>,
    threads: FxHashMap<(u32, u32, &'a str), ThreadId>,
    /// The frames of the current sample, innermost first.
    chain: Vec<FrameId>,
    pub left_stacks_wound: bool,
}

impl<'a, 'u> StackBuilder<'a, 'u> {
    pub fn new(
        history: &'a History,
        architecture: Option<Architecture>,
        unwinder: Option<&'u mut dyn Unwinder>,
    ) -> Self {
        let (frames, threads) = Default::default();
        Self {
            history,
            architecture,
            unwinder,
            frames,
            threads,
            chain: Vec::new(),
            left_stacks_wound: false,
        }
    }

    pub fn place(&mut self, sample: &Sample<'_>, profile: &mut Profile) -> (ThreadId, StackId) {
        let time = sample.time.unwrap_or(u64::MAX);
        let space = self.history.space(sample.pid, time);
        let tree = &mut profile.tree;
        self.chain.clear();
        if self.frames.len() > MOST_CACHED_ADDRESSES {
            self.frames.clear();
        }
        // With precise events the sample's own address is exact, and the chain's first has skidded.
        if sample.ip != 0 {
            let leaf = self.frame((!sample.in_kernel).then_some(space), sample.ip, tree);
            self.chain.push(leaf.unwrap_or_else(|| tree.add_frame(Frame::default())));
        }
        let has_user_frames = self.follow_call_chain(sample, space, tree);
        if sample.has_registers() && !has_user_frames {
            self.unwind(sample, space, tree);
        }
        let stack = tree.extend(None, self.chain.iter().rev().copied()).unwrap_or_else(|| {
            let unknown = tree.add_frame(Frame::default());
            tree.push(None, unknown)
        });
        let name = |tid| self.history.name(tid, time).unwrap_or_default();
        let thread =
            *self.threads.entry((sample.pid, sample.tid, name(sample.tid))).or_insert_with(|| {
                profile.add_thread(Thread {
                    name: name(sample.tid).to_owned(),
                    tid: Some(sample.tid.into()),
                    process: name(sample.pid).to_owned(),
                    pid: Some(sample.pid.into()),
                })
            });
        (thread, stack)
    }

    fn follow_call_chain(
        &mut self,
        sample: &Sample<'_>,
        space: Space,
        tree: &mut CallTree,
    ) -> bool {
        let mut in_kernel = sample.in_kernel;
        let (mut is_first_of_context, mut repeats_leaf, mut has_user_frames) =
            (true, sample.ip != 0, false);
        for entry in words(sample.callchain) {
            if entry >= FIRST_CONTEXT_MARK {
                (in_kernel, is_first_of_context) = (entry == KERNEL_CONTEXT, true);
                continue;
            }
            // A return address belongs to the next statement, which may be another function's.
            let address = if std::mem::take(&mut is_first_of_context) {
                entry
            } else {
                entry.wrapping_sub(1)
            };
            has_user_frames |= !in_kernel;
            if std::mem::take(&mut repeats_leaf) && in_kernel == sample.in_kernel {
                continue;
            }
            match self.frame((!in_kernel).then_some(space), address, tree) {
                Some(frame) => self.chain.push(frame),
                None if in_kernel => {}
                // Code without frame pointers has used the register for data. The rest is noise.
                None => break,
            }
        }
        has_user_frames
    }

    fn unwind(&mut self, sample: &Sample<'_>, space: Space, tree: &mut CallTree) {
        let Some((mut address, mut registers)) = self.registers(sample) else {
            self.left_stacks_wound = true;
            return;
        };
        let stack = StackCopy { start: registers.stack, bytes: sample.stack };
        for depth in 0..MOST_UNWOUND_FRAMES {
            let Some(id) = self.frame(Some(space), address, tree) else { return };
            if depth > 0 || sample.in_kernel {
                self.chain.push(id);
            }
            let Frame {
                module: Some(module),
                address: Some(Address::FileOffset(offset) | Address::Absolute(offset)),
                ..
            } = *tree.frame(id)
            else {
                return;
            };
            let unwinder = self.unwinder.as_deref_mut();
            match unwinder.and_then(|it| {
                it.caller(tree.module(module), offset, depth == 0, &mut registers, stack)
            }) {
                Some(returns_to) => address = returns_to.wrapping_sub(1),
                None => return,
            }
        }
    }

    fn registers(&self, sample: &Sample<'_>) -> Option<(u64, Registers)> {
        // A truncated file has lost its architecture, but only AArch64 has a register 32.
        let guess = || {
            if sample.register(32).is_some() {
                Some(Architecture::Aarch64)
            } else {
                sample.register(23).and(Some(Architecture::X86_64))
            }
        };
        let architecture = self.architecture.or_else(guess)?;
        let get = |number| sample.register(number);
        let (counter, stack, frame, link) = match architecture {
            Architecture::X86_64 => (get(8)?, get(7)?, get(6)?, 0),
            Architecture::Aarch64 => (get(32)?, get(31)?, get(29)?, get(30)?),
        };
        Some((counter, Registers { architecture, stack, frame, link }))
    }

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

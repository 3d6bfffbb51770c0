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
const USER_CONTEXT: u64 = -512_i64 as u64;
/// A copied stack has at most 64 KiB, and a frame takes at least one word.
const MOST_UNWOUND_FRAMES: usize = 8192;

/// Every process has addresses of its own, and a recording can have any number of processes.
/// This many fit the processor's cache.
const MOST_CACHED_ADDRESSES: usize = 28_000;

pub(super) struct StackBuilder<'a, 'u> {
    history: &'a History,
    architecture: Option<Architecture>,
    unwinder: Option<&'u mut dyn Unwinder>,
    /// By address space (none for the kernel's) and address. `None` where nothing is mapped.
    frames: FxHashMap<(Option<Space>, u64), Option<FrameId>>,
    threads: FxHashMap<(u32, u32, &'a str), ThreadId>,
    /// The frames of the current sample, innermost first.
    chain: Vec<FrameId>,
    /// The sample before mostly has the same callers: its space, and its return addresses from the
    /// outermost in, each with the stack up to there.
    previous: (Option<Space>, Vec<(u64, StackId)>),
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
            previous: Default::default(),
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
            self.chain
                .push(leaf.unwrap_or_else(|| tree.add_frame(Frame::default())));
        }
        let returns = user_returns(sample.callchain);
        let mut known = std::mem::take(&mut self.previous.1);
        let is_same = |((earlier, _), entry): &(&(u64, StackId), u64)| earlier == entry;
        let shared = known
            .iter()
            .zip(words(returns).rev())
            .take_while(is_same)
            .count();
        known.truncate(if self.previous.0 == Some(space) {
            shared
        } else {
            0
        });
        let inner = &sample.callchain[..sample.callchain.len() - 8 * known.len()];
        let (has_user_frames, is_whole) = self.follow_call_chain(sample, inner, space, tree);
        if sample.has_registers() && !has_user_frames {
            self.unwind(sample, space, tree);
        }
        if !is_whole {
            known.clear();
        }
        let mut returns = words(returns).rev().skip(known.len()).filter(|_| is_whole);
        let mut stack = known.last().map(|(_, stack)| *stack);
        for frame in self.chain.iter().rev() {
            stack = Some(tree.push(stack, *frame));
            known.extend(returns.next().zip(stack));
        }
        self.previous = (Some(space), known);
        let stack = stack.unwrap_or_else(|| {
            let unknown = tree.add_frame(Frame::default());
            tree.push(None, unknown)
        });
        let name = |tid| self.history.name(tid, time).unwrap_or_default();
        let thread = *self
            .threads
            .entry((sample.pid, sample.tid, name(sample.tid)))
            .or_insert_with(|| {
                profile.add_thread(Thread {
                    name: name(sample.tid).to_owned(),
                    tid: Some(sample.tid.into()),
                    process: name(sample.pid).to_owned(),
                    pid: Some(sample.pid.into()),
                })
            });
        (thread, stack)
    }

    /// Tells whether the entries have frames of the process, and whether all of those were mapped.
    fn follow_call_chain(
        &mut self,
        sample: &Sample<'_>,
        entries: &[u8],
        space: Space,
        tree: &mut CallTree,
    ) -> (bool, bool) {
        let mut in_kernel = sample.in_kernel;
        let (mut is_first_of_context, mut repeats_leaf, mut has_user_frames) =
            (true, sample.ip != 0, false);
        for entry in words(entries) {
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
                None => return (true, false),
            }
        }
        (has_user_frames, true)
    }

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
            let Some(id) = self.frame(Some(space), address, tree) else {
                return;
            };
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
                it.caller(
                    tree.module(module),
                    offset,
                    depth == 0,
                    &mut registers,
                    stack,
                )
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
        Some((
            counter,
            Registers {
                architecture,
                stack,
                frame,
                link,
            },
        ))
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

/// The end of a call chain that is the process's return addresses, and nothing else.
fn user_returns(chain: &[u8]) -> &[u8] {
    let last_mark = words(chain)
        .rev()
        .zip(0..)
        .find(|(entry, _)| *entry >= FIRST_CONTEXT_MARK);
    match last_mark {
        // The first entry after the mark is where the process was, not where it returns to.
        Some((USER_CONTEXT, after @ 1..)) => &chain[chain.len() - 8 * (after - 1)..],
        _ => &[],
    }
}

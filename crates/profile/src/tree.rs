//! Call stacks, stored as a prefix tree over interned frames.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::Trie;

type Table<T> = IndexSet<T, FxBuildHasher>;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            /// The position in its table, for arrays that run parallel to it.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            #[inline]
            pub(crate) fn at(index: usize) -> Self {
                Self(index as u32)
            }
        }
    };
}
pub(crate) use id;

id!(
    /// A function name or a path in a [`CallTree`].
    TextId
);
id!(
    /// A [`Module`] in a [`CallTree`].
    ModuleId
);
id!(
    /// A [`Frame`] in a [`CallTree`].
    FrameId
);
id!(
    /// A stack in a [`CallTree`]: a frame and the stack that called it.
    StackId
);

/// Distinct stacks. A stack's id is always greater than its parent's.
#[derive(Clone, Debug, Default)]
pub struct CallTree {
    texts: Table<Box<str>>,
    modules: Table<Module>,
    frames: Table<Frame>,
    /// The node of a stack is its id and one.
    stacks: Trie,
}

/// One entry of a stack: an address, a place in the source, or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The function, once it is known.
    pub function: Option<TextId>,
    /// The source file, spelled as it was recorded.
    pub file: Option<TextId>,
    /// The line that was running, or that made the call.
    pub line: Option<u32>,
    /// The line where the function starts, for formats that know no better.
    pub start_line: Option<u32>,
    /// Whether the compiler merged this function into its caller.
    pub inlined: bool,
    /// The binary that holds the code.
    pub module: Option<ModuleId>,
    /// The instruction. For a caller this lies inside the call, not after it.
    pub address: Option<Address>,
}

/// An instruction's address, in one of the spaces that profilers use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    /// From the start of the module's file.
    FileOffset(u64),
    /// From the module's image base, as samply and Breakpad count.
    Relative(u64),
    /// In the memory of the recorded process or kernel.
    Absolute(u64),
}

/// A binary, a kernel, or a region of generated code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    /// Where it was on the recording machine.
    pub path: String,
    /// Its build id, in lower-case hex.
    pub build_id: Option<String>,
    /// Its Breakpad id, in upper-case hex, by which Mach-O and PE files are known.
    pub debug_id: Option<String>,
    /// Where its debug file was, if that is another file.
    pub debug_path: Option<String>,
    /// The file offset at which its code was mapped.
    pub code_offset: Option<u64>,
    /// Where its symbols come from.
    pub kind: ModuleKind,
}

/// Where a module's symbols come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    /// An executable, a shared library or their debug files.
    #[default]
    Binary,
    /// The kernel's symbol list.
    Kernel {
        /// A symbol and the address that it had, which reveals the kernel's random offset.
        anchor: Option<(String, u64)>,
    },
    /// The perf map or jitdump file of a process.
    Jit {
        /// The process that generated the code.
        pid: u32,
        /// The jitdump file that the process announced.
        dump: Option<String>,
    },
}

impl Module {
    /// Makes a module of which only the path is known.
    pub fn at_path(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    /// Returns the name to show for it.
    pub fn name(&self) -> &str {
        match self.kind {
            ModuleKind::Jit { .. } => "[jit]",
            _ => base_name(&self.path),
        }
    }
}

/// Returns the last part of a path from any operating system.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl CallTree {
    /// Interns a name or a path.
    pub fn add_text(&mut self, text: &str) -> TextId {
        let known = self.texts.get_index_of(text);
        TextId::at(known.unwrap_or_else(|| self.texts.insert_full(text.into()).0))
    }

    /// Interns a module.
    pub fn add_module(&mut self, module: Module) -> ModuleId {
        ModuleId::at(self.modules.insert_full(module).0)
    }

    /// Interns a frame.
    pub fn add_frame(&mut self, frame: Frame) -> FrameId {
        FrameId::at(self.frames.insert_full(frame).0)
    }

    /// The stack in which `parent` calls `frame`.
    #[inline]
    pub fn push(&mut self, parent: Option<StackId>, frame: FrameId) -> StackId {
        StackId::at(
            self.stacks
                .child(parent.map_or(0, |it| it.index() + 1), frame.index())
                - 1,
        )
    }

    /// Interns the stack in which `parent` calls `frames`, outermost first.
    pub fn extend(
        &mut self,
        parent: Option<StackId>,
        frames: impl IntoIterator<Item = FrameId>,
    ) -> Option<StackId> {
        frames
            .into_iter()
            .fold(parent, |parent, frame| Some(self.push(parent, frame)))
    }

    /// Looks up a name or a path.
    #[inline]
    pub fn text(&self, id: TextId) -> &str {
        &self.texts[id.index()]
    }

    /// Finds the id of a text, if the tree holds it.
    pub fn find_text(&self, text: &str) -> Option<TextId> {
        self.texts.get_index_of(text).map(TextId::at)
    }

    /// Looks up a module.
    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.index()]
    }

    /// Looks up a frame.
    #[inline]
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.index()]
    }

    /// The innermost frame of a stack.
    #[inline]
    pub fn leaf(&self, stack: StackId) -> FrameId {
        FrameId::at(self.stacks.get(stack.index() + 1).1)
    }

    /// A stack without its innermost frame.
    #[inline]
    pub fn parent(&self, stack: StackId) -> Option<StackId> {
        self.stacks
            .get(stack.index() + 1)
            .0
            .checked_sub(1)
            .map(StackId::at)
    }

    /// Lists the frames of a stack, innermost first.
    pub fn walk(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(Some(stack), |&stack| self.parent(stack)).map(|at| self.leaf(at))
    }

    /// Lists every module.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = (ModuleId, &Module)> {
        self.modules
            .iter()
            .enumerate()
            .map(|(at, module)| (ModuleId::at(at), module))
    }

    /// Lists every frame, in the order of their ids.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = (FrameId, &Frame)> {
        self.frames
            .iter()
            .enumerate()
            .map(|(at, frame)| (FrameId::at(at), frame))
    }

    /// Lists every stack, parents first.
    pub fn stacks(&self) -> impl ExactSizeIterator<Item = StackId> + DoubleEndedIterator + use<> {
        (0..self.stacks.count()).map(StackId::at)
    }

    /// Computes a value for every stack from its parent's value and its innermost frame.
    pub fn inherit<T: Copy>(&self, root: T, mut step: impl FnMut(T, FrameId) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.stacks.count());
        for stack in self.stacks() {
            let above = self
                .parent(stack)
                .map_or(root, |parent| values[parent.index()]);
            values.push(step(above, self.leaf(stack)));
        }
        values
    }

    /// Copies the frames of `other` here, in the form that [`Self::graft`] takes. `convert` gives
    /// the module that stands for each of its modules.
    pub fn copy_frames(
        &mut self,
        other: &CallTree,
        convert: impl Fn(&Module) -> Module,
    ) -> Vec<Vec<FrameId>> {
        let modules: Vec<_> = other
            .modules()
            .map(|(_, module)| self.add_module(convert(module)))
            .collect();
        let mut texts = rustc_hash::FxHashMap::default();
        let copy = |(_, frame): (FrameId, &Frame)| {
            let mut text = |id: Option<TextId>| {
                id.map(|id| {
                    *texts
                        .entry(id)
                        .or_insert_with(|| self.add_text(other.text(id)))
                })
            };
            let frame = Frame {
                function: text(frame.function),
                file: text(frame.file),
                module: frame.module.map(|id| modules[id.index()]),
                ..*frame
            };
            vec![self.add_frame(frame)]
        };
        other.frames().map(copy).collect()
    }

    /// Copies the stacks of `other` here, with each of its frames replaced by the frames that
    /// `frames` gives, outermost first. Returns what became of each stack.
    pub fn graft(&mut self, other: &CallTree, frames: &[Vec<FrameId>]) -> Vec<Option<StackId>> {
        let is_itself = |(at, new): (usize, &Vec<FrameId>)| new[..] == [FrameId::at(at)];
        if self.stacks.count() == 0 && frames.iter().enumerate().all(is_itself) {
            self.stacks.clone_from(&other.stacks);
            return self.stacks().map(Some).collect();
        }
        other.inherit(None, |parent, frame| {
            self.extend(parent, frames[frame.index()].iter().copied())
        })
    }

    /// Removes the frames and stacks and returns them. Texts and modules keep their ids.
    pub(crate) fn take_stacks(&mut self) -> CallTree {
        CallTree {
            frames: std::mem::take(&mut self.frames),
            stacks: std::mem::take(&mut self.stacks),
            ..CallTree::default()
        }
    }
}

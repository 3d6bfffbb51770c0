//! The seam through which a reader has copied stacks unwound. Unwinding needs binaries, which
//! this crate never opens.

use crate::Module;

/// Steps from a frame to its caller.
pub trait Unwinder {
    /// The return address of the frame that runs at file offset `offset` of `module`, with
    /// `registers` updated to the caller's. `None` ends the stack.
    fn caller(
        &mut self,
        module: &Module,
        offset: u64,
        is_innermost: bool,
        registers: &mut Registers,
        stack: StackCopy<'_>,
    ) -> Option<u64>;
}

/// The processors whose stacks can be unwound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Also called amd64.
    X86_64,
    /// Also called arm64.
    Aarch64,
}

/// The registers that unwinding needs.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// Whose registers they are.
    pub architecture: Architecture,
    /// The stack pointer.
    pub stack: u64,
    /// The frame pointer.
    pub frame: u64,
    /// The link register, or zero where there is none.
    pub link: u64,
}

/// The top of a thread's stack at the time of a sample.
#[derive(Clone, Copy, Debug)]
pub struct StackCopy<'a> {
    /// The address of the first byte.
    pub start: u64,
    /// Its contents.
    pub bytes: &'a [u8],
}

impl StackCopy<'_> {
    /// The word at `address`, if it was copied.
    pub fn word(&self, address: u64) -> Option<u64> {
        let at = usize::try_from(address.checked_sub(self.start)?).ok()?;
        Some(u64::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }
}

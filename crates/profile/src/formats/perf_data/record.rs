//! A record, which is the unit that the data of a recording comes in.
//!
//! Each starts with a `perf_event_header`: a 32-bit type, 16 bits of flags called `misc`, and a
//! 16-bit size that counts the header too.

pub(super) const HEADER_BYTES: u16 = 8;
/// Most of the format is made of 64-bit words.
pub(super) const WORD_BYTES: usize = 8;

// The types of record that the kernel defines (`PERF_RECORD_*`).
pub(super) const MMAP: u32 = 1;
pub(super) const LOST: u32 = 2;
pub(super) const COMM: u32 = 3;
pub(super) const FORK: u32 = 7;
pub(super) const SAMPLE: u32 = 9;
pub(super) const MMAP2: u32 = 10;

// The types that the perf tool adds.
pub(super) const ATTRIBUTE: u32 = 64;
pub(super) const TRACING_DATA: u32 = 66;
pub(super) const BUILD_ID: u32 = 67;
pub(super) const AUXTRACE: u32 = 71;
pub(super) const FEATURE: u32 = 80;
pub(super) const COMPRESSED: u32 = 81;
pub(super) const COMPRESSED_ALIGNED: u32 = 83;

const MISC_CPU_MODE: u16 = 0b111;
const CPU_MODE_KERNEL: u16 = 1;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub kind: u32,
    /// The processor's mode in the lowest bits, and above it flags that depend on the type.
    pub misc: u16,
    /// All that follows the header.
    pub body: &'a [u8],
}

impl Record<'_> {
    /// Tells whether a sample was taken in the kernel, or a mapping is the kernel's.
    pub fn is_in_kernel(self) -> bool {
        self.misc & MISC_CPU_MODE == CPU_MODE_KERNEL
    }
}

/// Reads bytes as little-endian words, and ignores any that are left over.
pub(super) fn words(bytes: &[u8]) -> impl DoubleEndedIterator<Item = u64> {
    let (words, _) = bytes.as_chunks::<WORD_BYTES>();
    words.iter().map(|word| u64::from_le_bytes(*word))
}

//! Writes samples as `perf record` does to a pipe, so that they are unwound and named as perf's
//! are.
//!
//! The layout is that of `include/uapi/linux/perf_event.h` in Linux. Most fields are 64-bit words.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use nix::unistd::Pid;
use regex::Regex;

use super::thread::{Registers, Snapshot};

// These are the kinds of records.
const MAPPING: u32 = 1;
const SAMPLE: u32 = 9;
const EVENT: u32 = 64;
const FEATURE: u32 = 80;

/// This marks a record as one of a program, and not of the kernel.
const IN_USER_SPACE: u16 = 2;
const PIPE_HEADER_BYTES: u64 = 16;
const FEATURE_ARCHITECTURE: u64 = 6;
/// Kind 1 is a software event, and of those, number 0 is `cpu-clock`, which counts nanoseconds.
const SOFTWARE_EVENT: u32 = 1;
/// A sample has an address, its thread, its period, registers and a copy of the stack.
const SAMPLE_FIELDS: u64 = 1 | 1 << 1 | 1 << 8 | 1 << 12 | 1 << 13;
const REGISTERS_ARE_64_BIT: u64 = 2;

const IS_ARM: bool = cfg!(target_arch = "aarch64");
/// These are the numbers in `asm/perf_regs.h` of the registers that [`in_perfs_order`] gives.
const REGISTER_MASK: u64 = if IS_ARM { 0b1111 << 29 } else { 0b111 << 6 };

/// Writes the start of the file, its one event and its architecture.
pub(super) fn write_header(file: &mut impl Write) -> io::Result<()> {
    file.write_all(b"PERFILE2")?;
    file.write_all(&PIPE_HEADER_BYTES.to_le_bytes())?;

    let mut event = [0; 12];
    event[0] = two_halves(SOFTWARE_EVENT, size_of_val(&event) as u32);
    event[3] = SAMPLE_FIELDS;
    event[10] = REGISTER_MASK;
    write_record(file, EVENT, &event, &[])?;

    let name = std::env::consts::ARCH.as_bytes();
    let with_length = [&(name.len() as u32 + 1).to_le_bytes(), name, &[0]].concat();
    write_record(file, FEATURE, &[FEATURE_ARCHITECTURE], &with_length)
}

/// Writes a line of a process's `maps` in `/proc`, if it maps a file's code. Such a line is
/// `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
pub(super) fn write_mapping(file: &mut impl Write, process: Pid, line: &str) -> io::Result<()> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(\S.*)").expect("a test uses this pattern")
    });
    let Some((_, [start, end, offset, path])) = CODE.captures(line).map(|found| found.extract())
    else {
        return Ok(());
    };

    let [start, end, offset] =
        [start, end, offset].map(|hex| u64::from_str_radix(hex, 16).unwrap_or(0));
    let path = [path.as_bytes(), &[0]].concat();
    write_record(
        file,
        MAPPING,
        &[ids(process, process), start, end - start, offset],
        &path,
    )
}

/// Writes one sample, which stands for this much time.
pub(super) fn write_sample(
    file: &mut impl Write,
    snapshot: &Snapshot,
    weight: Duration,
) -> io::Result<()> {
    let Snapshot {
        process,
        thread,
        registers,
        stack,
        ..
    } = snapshot;
    let stack = &stack[..stack.len() / 8 * 8];
    let length = stack.len() as u64;

    let mut words = vec![
        registers.counter,
        ids(*process, *thread),
        weight.as_nanos() as u64,
        REGISTERS_ARE_64_BIT,
    ];
    words.extend(in_perfs_order(*registers));
    // A stack's length stands before it as the room that it takes, and after it as what is valid.
    words.push(length);
    write_record(
        file,
        SAMPLE,
        &words,
        &[stack, &length.to_le_bytes()].concat(),
    )
}

fn in_perfs_order(
    Registers {
        counter,
        stack,
        frame,
        link,
    }: Registers,
) -> Vec<u64> {
    if IS_ARM {
        vec![frame, link, stack, counter]
    } else {
        vec![frame, stack, counter]
    }
}

/// Writes a record of some words and then some bytes, which are padded to a whole word.
fn write_record(file: &mut impl Write, kind: u32, words: &[u64], bytes: &[u8]) -> io::Result<()> {
    let mut body: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    body.extend(bytes);
    body.resize(body.len().next_multiple_of(8), 0);

    file.write_all(&kind.to_le_bytes())?;
    file.write_all(&IN_USER_SPACE.to_le_bytes())?;
    file.write_all(&(body.len() as u16 + 8).to_le_bytes())?;
    file.write_all(&body)
}

fn ids(process: Pid, thread: Pid) -> u64 {
    two_halves(process.as_raw() as u32, thread.as_raw() as u32)
}

/// Joins two 32-bit fields into the word that holds them.
fn two_halves(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

const RETRIES: usize = 0;
pub const CHECKS: usize = 1 + RETRIES;
pub const REMEMBERED: usize = 16;

pub type Counts = HashMap<u8, u32, BuildHasherDefault<Multiply>>;

#[derive(Default)]
pub struct Multiply(u64);

impl Hasher for Multiply {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u64::from(*byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

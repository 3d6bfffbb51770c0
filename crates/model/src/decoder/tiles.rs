//! Multiplies by Q8_0 weights with 16-bit products, in AVX-512 VNNI or else in AVX2.
//!
//! candle's own kernel for them needs a width that is a multiple of 256, which the small models
//! lack, and its fallback is three times slower than expanding them to f32. This does twice the
//! products of f32 in each instruction. Inputs keep 16 bits, so the result is as good as exact.

use std::arch::x86_64::*;

use bytemuck::cast;
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, bail};
use rayon::prelude::*;

/// The inputs that share a scale, in Q8_0 and here.
const BLOCK: usize = 32;
/// A block is stored as its scale, in 16 bits, and its weights.
const STORED_BLOCK: usize = 2 + BLOCK;
/// The outputs and the input rows whose sums fit AVX-512's registers together.
const OUTPUTS: usize = 16;
const ROWS: usize = 8;
/// AVX2 has room for the sums of this many rows.
const NARROW_ROWS: usize = 4;
/// These stay in the cache while the weights pass by.
const ROWS_PER_TASK: usize = 32;

/// A matrix of weights. It is made only on a processor that can run it.
pub(super) struct Tiles {
    outputs: usize,
    blocks: usize,
    tiles: Vec<Tile>,
    /// Whether the processor has AVX-512 VNNI.
    is_wide: bool,
}

/// One block of each of several outputs.
#[derive(Clone, Copy, Default)]
struct Tile {
    scales: [[f32; 8]; 2],
    /// For each pair of inputs, and each half of the outputs: eight pairs of weights.
    weights: [[[i8; 16]; 2]; BLOCK / 2],
}

/// One block of each of several rows of the input.
#[derive(Clone, Copy, Default)]
struct Inputs {
    scales: [f32; ROWS],
    /// Two 16-bit numbers in each.
    pairs: [[i32; BLOCK / 2]; ROWS],
}

impl Tiles {
    /// `None` unless both the weights and the processor fit.
    pub fn new(weight: &QTensor) -> Option<Self> {
        let (outputs, inputs) = weight.shape().dims2().ok()?;
        let fits = weight.dtype() == GgmlDType::Q8_0
            && weight.device().is_cpu()
            && outputs.is_multiple_of(OUTPUTS)
            && inputs.is_multiple_of(BLOCK)
            && outputs.min(inputs) > 0
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma");
        let (bytes, blocks) = (fits.then(|| weight.data().ok())??, inputs / BLOCK);
        let mut tiles = vec![Tile::default(); outputs / OUTPUTS * blocks];
        for (at, stored) in bytes.as_chunks::<STORED_BLOCK>().0.iter().enumerate() {
            let (output, block) = (at / blocks, at % blocks);
            let (tile, half, lane) = (
                &mut tiles[output / OUTPUTS * blocks + block],
                output / 8 % 2,
                output % 8,
            );
            tile.scales[half][lane] = half::f16::from_le_bytes([stored[0], stored[1]]).to_f32();
            for (weights, pair) in tile.weights.iter_mut().zip(stored[2..].as_chunks::<2>().0) {
                weights[half][2 * lane..][..2].copy_from_slice(&pair.map(|byte| byte as i8));
            }
        }
        Some(Self {
            outputs,
            blocks,
            tiles,
            is_wide: is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vnni"),
        })
    }

    #[expect(unsafe_code)]
    #[target_feature(enable = "avx2,fma")]
    fn multiply(&self, input: &[f32], output: &mut [f32]) {
        let groups: Vec<_> = input
            .chunks(ROWS * self.blocks * BLOCK)
            .map(|rows| quantize(rows, self.blocks))
            .collect();

        for (column, tiles) in self.tiles.chunks(self.blocks).enumerate() {
            for (inputs, rows) in groups.iter().zip(output.chunks_mut(ROWS * self.outputs)) {
                let sums = if self.is_wide {
                    // SAFETY: `new` has found AVX-512 BW, DQ and VNNI.
                    unsafe { wide_product(tiles, inputs) }
                } else {
                    cast([0, NARROW_ROWS].map(|first| narrow_product(tiles, inputs, first)))
                };
                for (sums, row) in sums.iter().zip(rows.chunks_mut(self.outputs)) {
                    row[column * OUTPUTS..][..OUTPUTS].copy_from_slice(sums);
                }
            }
        }
    }
}

impl CustomOp1 for Tiles {
    fn name(&self) -> &'static str {
        "q8_0-tiles"
    }

    #[expect(unsafe_code)]
    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (rows, width) = layout.shape().dims2()?;
        let Some((start, end)) = layout
            .contiguous_offsets()
            .filter(|_| width == self.blocks * BLOCK)
        else {
            bail!("its matrices do not fit each other");
        };
        let mut output = vec![0.0; rows * self.outputs];
        let inputs = storage.as_slice::<f32>()?[start..end].par_chunks(ROWS_PER_TASK * width);
        inputs
            .zip(output.par_chunks_mut(ROWS_PER_TASK * self.outputs))
            .for_each(|(input, output)| {
                // SAFETY: `new` has found AVX2 and FMA.
                unsafe { self.multiply(input, output) }
            });
        Ok((CpuStorage::F32(output), (rows, self.outputs).into()))
    }
}

#[target_feature(enable = "avx2,fma")]
fn quantize(rows: &[f32], blocks: usize) -> Vec<Inputs> {
    /// Adding this rounds a small number, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let mut all = vec![Inputs::default(); blocks];
    for (at, values) in rows.as_chunks::<BLOCK>().0.iter().enumerate() {
        let (row, inputs) = (at / blocks, &mut all[at % blocks]);
        // Sizes order as their bits do, and a value that is no number stays one.
        let largest = f32::from_bits(
            values
                .iter()
                .fold(0, |most, it| most.max(it.abs().to_bits())),
        );
        inputs.scales[row] = largest / f32::from(i16::MAX);
        let factor = if inputs.scales[row].is_normal() {
            inputs.scales[row].recip()
        } else {
            0.0
        };
        for (pair, [low, high]) in inputs.pairs[row].iter_mut().zip(values.as_chunks().0) {
            let (low, high) = (low.mul_add(factor, ROUNDER), high.mul_add(factor, ROUNDER));
            *pair = (low.to_bits() & 0xffff | high.to_bits() << 16) as i32;
        }
    }
    all
}

/// Multiplies a group of rows by one column of tiles. Each instruction multiplies a pair of inputs
/// by their weights in all sixteen outputs, and adds the products to the sums.
#[target_feature(enable = "avx512bw,avx512dq,avx512vnni")]
fn wide_product(tiles: &[Tile], inputs: &[Inputs]) -> [[f32; OUTPUTS]; ROWS] {
    let mut totals = [_mm512_setzero_ps(); ROWS];
    for (tile, inputs) in tiles.iter().zip(inputs) {
        let mut sums = [_mm512_setzero_si512(); ROWS];
        for (pair, weights) in tile.weights.iter().enumerate() {
            let weights = _mm512_cvtepi8_epi16(cast(*weights));
            for (sum, pairs) in sums.iter_mut().zip(&inputs.pairs) {
                *sum = _mm512_dpwssd_epi32(*sum, weights, _mm512_set1_epi32(pairs[pair]));
            }
        }
        let [low, high] = tile.scales;
        let scales = _mm512_insertf32x8::<1>(_mm512_castps256_ps512(cast(low)), cast(high));
        for ((total, sum), scale) in totals.iter_mut().zip(sums).zip(inputs.scales) {
            let scales = _mm512_mul_ps(scales, _mm512_set1_ps(scale));
            *total = _mm512_fmadd_ps(_mm512_cvtepi32_ps(sum), scales, *total);
        }
    }
    totals.map(|total| {
        cast([
            _mm512_castps512_ps256(total),
            _mm512_extractf32x8_ps::<1>(total),
        ])
    })
}

/// Does as [`wide_product`] for the few rows of a group that start at the `first`.
#[target_feature(enable = "avx2,fma")]
fn narrow_product(
    tiles: &[Tile],
    inputs: &[Inputs],
    first: usize,
) -> [[f32; OUTPUTS]; NARROW_ROWS] {
    let rows = first..first + NARROW_ROWS;
    let mut totals = [[_mm256_setzero_ps(); 2]; NARROW_ROWS];
    for (tile, inputs) in tiles.iter().zip(inputs) {
        let mut sums = [[_mm256_setzero_si256(); 2]; NARROW_ROWS];
        for (pair, [low, high]) in tile.weights.iter().enumerate() {
            let weights = [
                _mm256_cvtepi8_epi16(cast(*low)),
                _mm256_cvtepi8_epi16(cast(*high)),
            ];
            for (sums, pairs) in sums.iter_mut().zip(&inputs.pairs[rows.clone()]) {
                let both = _mm256_set1_epi32(pairs[pair]);
                for (sum, weights) in sums.iter_mut().zip(weights) {
                    *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(weights, both));
                }
            }
        }
        let scales = &inputs.scales[rows.clone()];
        for ((totals, sums), &scale) in totals.iter_mut().zip(sums).zip(scales) {
            for ((total, sum), scales) in totals.iter_mut().zip(sums).zip(tile.scales) {
                let scales = _mm256_mul_ps(cast(scales), _mm256_set1_ps(scale));
                *total = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), scales, *total);
            }
        }
    }
    cast(totals)
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn it_agrees_with_the_expanded_weights() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(4);
        for (rows, inputs, outputs) in [(1, 32, 16), (7, 96, 48), (37, 576, 192)] {
            let mut matrix = |rows, outlier: f32| {
                let value = |at| (random.f32() - 0.5) * if at % 97 == 5 { outlier } else { 1.0 };
                Tensor::from_iter((0..rows * inputs).map(value), &Device::Cpu)?
                    .reshape((rows, inputs))
            };
            let (weight, input) = (
                QTensor::quantize(&matrix(outputs, 1.0)?, GgmlDType::Q8_0)?,
                matrix(rows, 100.0)?,
            );
            let Some(mut tiles) = Tiles::new(&weight) else {
                assert!(!is_x86_feature_detected!("avx2"));
                continue;
            };
            let exact = input.matmul(&weight.dequantize(&Device::Cpu)?.t()?)?;
            let product = input.apply_op1_no_bwd(&tiles)?;
            let error: f32 = (&product - &exact)?.abs()?.max_all()?.to_scalar()?;
            assert!(
                error < 2e-4 * exact.abs()?.max_all()?.to_scalar::<f32>()?,
                "{error}"
            );

            tiles.is_wide = false;
            let narrow = input.apply_op1_no_bwd(&tiles)?;
            assert_eq!(narrow.to_vec2::<f32>()?, product.to_vec2::<f32>()?);
        }
        Ok(())
    }
}

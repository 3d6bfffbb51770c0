//! A forward pass for llama, Qwen2 and Qwen3 that gives the state of every position.
//!
//! candle-transformers' own models give the last position's logits only, which would cost one
//! pass for each token that is scored. Here all prompts go through each matrix at once, the
//! beginning that they share goes through once, and logits are computed only where they are read.

#[cfg(target_arch = "x86_64")]
mod tiles;

use std::io::{Read, Seek};
use std::sync::{Mutex, PoisonError};

use candle_core::quantized::gguf_file::Content;
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{D, Device, Module, Result, Tensor, bail};
use candle_nn::RmsNorm;
use candle_nn::rotary_emb::{rope, rope_i};
use rayon::prelude::*;

/// Weights without a fast kernel are expanded to f32, which runs several times faster, but only
/// in models that then still fit a laptop.
const MOST_EXPANDED_WEIGHTS: usize = 600_000_000;

const ROWS_PER_TASK: usize = 32;

pub(crate) struct Decoder {
    shape: Shape,
    embedding: QTensor,
    layers: Vec<Layer>,
    norm: RmsNorm,
    output: Linear,
}

struct Shape {
    heads: usize,
    key_heads: usize,
    head_width: usize,
    rope_base: f32,
    rotates_neighbours: bool,
}

struct Layer {
    attention_norm: RmsNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    /// Qwen3 normalizes each head's query and key.
    head_norms: Option<(RmsNorm, RmsNorm)>,
    attention_output: Linear,
    feed_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

struct Linear {
    multiply: Box<dyn Module + Send + Sync>,
    bias: Option<Tensor>,
}

/// What attention needs for one prompt, the same in every layer.
struct Sequence {
    /// The rows of all its tokens. Those of a shared beginning are another sequence's.
    rows: Tensor,
    /// The first of its own rows, and their number.
    start: usize,
    length: usize,
    cos: Tensor,
    sin: Tensor,
    mask: Tensor,
}

struct Loader<'a, R> {
    content: &'a Content,
    file: Mutex<&'a mut R>,
    device: Device,
    epsilon: f64,
    may_expand: bool,
}

impl Decoder {
    pub fn load(content: &Content, file: &mut (impl Read + Seek + Send)) -> Result<Self> {
        let find = |key: &str| {
            content
                .metadata
                .get(key)
                .ok_or_else(|| candle_core::Error::msg(format!("it has no {key}")))
        };
        let family = find("general.architecture")?.to_string()?.as_str();
        if !matches!(family, "llama" | "qwen2" | "qwen3")
            || content
                .tensor_infos
                .contains_key("blk.0.ffn_gate_inp.weight")
        {
            bail!(
                "its architecture is {family}, and only dense llama, qwen2 and qwen3 models can be run"
            );
        }
        let setting = |key: &str| find(&format!("{family}.{key}"));
        let size = |key: &str| Ok::<_, candle_core::Error>(setting(key)?.to_u64()? as usize);
        let heads = size("attention.head_count")?;
        let key_heads = size("attention.head_count_kv").unwrap_or(heads);
        if heads == 0 || !heads.is_multiple_of(key_heads) {
            bail!("its numbers of heads do not fit each other");
        }
        let weights = content
            .tensor_infos
            .values()
            .map(|tensor| tensor.shape.elem_count())
            .fold(0, usize::saturating_add);
        let epsilon = setting("attention.layer_norm_rms_epsilon")?
            .to_f32()?
            .into();
        let device = crate::processor::device();
        let may_expand = device.is_cpu() && weights <= MOST_EXPANDED_WEIGHTS;
        let loader = Loader {
            content,
            file: Mutex::new(file),
            device,
            epsilon,
            may_expand,
        };
        let Some((rows, _)) = content
            .tensor_infos
            .get("blk.0.attn_q.weight")
            .and_then(|query| query.shape.dims2().ok())
        else {
            bail!("it has no layers");
        };
        Ok(Self {
            shape: Shape {
                heads,
                key_heads,
                head_width: rows / heads,
                rope_base: setting("rope.freq_base")
                    .and_then(|base| base.to_f32())
                    .unwrap_or(10_000.0),
                rotates_neighbours: family == "llama",
            },
            embedding: loader.tensor("token_embd.weight")?,
            layers: (0..size("block_count")?.min(content.tensor_infos.len()))
                .into_par_iter()
                .map(|layer| loader.layer(layer))
                .collect::<Result<_>>()?,
            norm: loader.norm("output_norm")?,
            output: loader.linear(if loader.has("output.weight") {
                "output"
            } else {
                "token_embd"
            })?,
        })
    }

    /// The final state of each token of each prompt, one prompt after another.
    pub fn states(&self, prompts: &[&[u32]]) -> Result<Tensor> {
        let device = &self.embedding.device();
        // Each prompt keeps a token of its own.
        let is_shared = |at: &usize| {
            prompts
                .iter()
                .all(|it| at + 1 < it.len() && it[*at] == prompts[0][*at])
        };
        let shared = (0..prompts[0].len()).take_while(is_shared).count();
        let (mut tokens, mut sequences) = (Vec::new(), Vec::new());
        for prompt in prompts {
            let borrowed = shared.min(tokens.len());
            sequences.push(self.shape.sequence(
                borrowed,
                tokens.len(),
                prompt.len() - borrowed,
                device,
            )?);
            tokens.extend(&prompt[borrowed..]);
        }
        let mut states = self
            .embedding
            .embedding(&Tensor::new::<Vec<u32>>(tokens, device)?)?;
        for layer in &self.layers {
            states = layer.forward(&states, &sequences, &self.shape)?;
        }
        let rows: Vec<_> = sequences.iter().map(|sequence| &sequence.rows).collect();
        self.norm
            .forward(&states)?
            .index_select(&Tensor::cat(&rows, 0)?, 0)
    }

    /// The logits that follow each of these states.
    pub fn logits(&self, states: &Tensor) -> Result<Tensor> {
        self.output.forward(states)
    }
}

impl Layer {
    fn forward(&self, states: &Tensor, sequences: &[Sequence], shape: &Shape) -> Result<Tensor> {
        let normed = self.attention_norm.forward(states)?;
        let by_head = |projection: &Linear, heads| {
            projection
                .forward(&normed)?
                .reshape(((), heads, shape.head_width))
        };
        let (mut query, mut key) = (
            by_head(&self.query, shape.heads)?,
            by_head(&self.key, shape.key_heads)?,
        );
        if let Some((query_norm, key_norm)) = &self.head_norms {
            (query, key) = (query_norm.forward(&query)?, key_norm.forward(&key)?);
        }
        let value = by_head(&self.value, shape.key_heads)?;
        let attended = sequences
            .par_iter()
            .map(|sequence| shape.attend(sequence, &query, &key, &value))
            .collect::<Result<Vec<_>>>()?;
        let states = (states + self.attention_output.forward(&Tensor::cat(&attended, 0)?)?)?;

        let normed = self.feed_norm.forward(&states)?;
        let (gate, up) = (self.gate.forward(&normed)?, self.up.forward(&normed)?);
        // candle's element-wise operations use one thread each.
        let rows = gate.dim(0)?;
        let gated = |start: usize| {
            let length = ROWS_PER_TASK.min(rows - start);
            gate.narrow(0, start, length)?.silu()? * up.narrow(0, start, length)?
        };
        let gated = (0..rows)
            .into_par_iter()
            .step_by(ROWS_PER_TASK)
            .map(gated)
            .collect::<Result<Vec<_>>>()?;
        states + self.down.forward(&Tensor::cat(&gated, 0)?)?
    }
}

impl Linear {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let product = self.multiply.forward(input)?;
        self.bias
            .iter()
            .try_fold(product, |product, bias| product.broadcast_add(bias))
    }
}

impl Shape {
    /// A prompt of the first `borrowed` rows, and then `length` rows from `start`.
    fn sequence(
        &self,
        borrowed: usize,
        start: usize,
        length: usize,
        device: &Device,
    ) -> Result<Sequence> {
        let rows = Tensor::from_iter(
            (0..borrowed)
                .chain(start..start + length)
                .map(|row| row as u32),
            device,
        )?;
        let all = borrowed + length;
        let pairs = self.head_width / 2;
        let frequency = |pair: usize| {
            self.rope_base
                .powf(-2.0 * pair as f32 / self.head_width as f32)
        };
        let angles = (0..all)
            .flat_map(|position| (0..pairs).map(move |pair| position as f32 * frequency(pair)));
        let angles = Tensor::from_iter(angles, device)?.reshape((all, pairs))?;
        let mask = (borrowed..all).flat_map(|row| {
            (0..all).map(move |column| if column > row { f32::NEG_INFINITY } else { 0.0 })
        });
        let mask = Tensor::from_iter(mask, device)?.reshape((length, all))?;
        Ok(Sequence {
            rows,
            start,
            length,
            cos: angles.cos()?,
            sin: angles.sin()?,
            mask,
        })
    }

    /// Causal attention within one prompt. The inputs are (token, head, width).
    fn attend(
        &self,
        sequence: &Sequence,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
    ) -> Result<Tensor> {
        let Sequence {
            rows,
            start,
            length,
            cos,
            sin,
            mask,
        } = sequence;
        let all = rows.dim(0)?;
        let by_head = |rows: Tensor| rows.transpose(0, 1)?.contiguous();
        let rotate = if self.rotates_neighbours {
            rope_i
        } else {
            rope
        };
        let rotated = |rows: Tensor| {
            let count = rows.dim(0)?;
            let last = |angles: &Tensor| angles.narrow(0, all - count, count);
            rotate(&by_head(rows)?.unsqueeze(0)?, &last(cos)?, &last(sin)?)?.squeeze(0)
        };
        // The query heads that share a key head are stacked, which saves repeating the keys.
        let query = (rotated(query.narrow(0, *start, *length)?)?
            / (self.head_width as f64).sqrt())?
        .reshape((self.key_heads, (), self.head_width))?;
        let scores = query
            .matmul(&rotated(key.index_select(rows, 0)?)?.t()?)?
            .reshape((self.heads, *length, all))?
            .broadcast_add(mask)?;
        let weights =
            candle_nn::ops::softmax_last_dim(&scores)?.reshape((self.key_heads, (), all))?;
        weights
            .matmul(&by_head(value.index_select(rows, 0)?)?)?
            .reshape((self.heads, *length, self.head_width))?
            .transpose(0, 1)?
            .flatten_from(D::Minus2)
    }
}

impl<R: Read + Seek> Loader<'_, R> {
    fn has(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    fn tensor(&self, name: &str) -> Result<QTensor> {
        self.content.tensor(
            *self.file.lock().unwrap_or_else(PoisonError::into_inner),
            name,
            &self.device,
        )
    }

    fn norm(&self, name: &str) -> Result<RmsNorm> {
        let weight = self.tensor(&format!("{name}.weight"))?;
        Ok(RmsNorm::new(
            weight.dequantize(&weight.device())?,
            self.epsilon,
        ))
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        let (weight, bias) = (
            self.tensor(&format!("{name}.weight"))?,
            format!("{name}.bias"),
        );
        let bias = self
            .has(&bias)
            .then(|| self.tensor(&bias)?.dequantize(&self.device))
            .transpose()?;
        #[cfg(target_arch = "x86_64")]
        if let Some(tiles) = tiles::Tiles::new(&weight) {
            let multiply =
                Box::new(move |input: &Tensor| input.contiguous()?.apply_op1_no_bwd(&tiles));
            return Ok(Linear { multiply, bias });
        }
        let weight = match weight.dtype() {
            GgmlDType::Q4K | GgmlDType::Q6K => QMatMul::from_qtensor(weight)?,
            _ if self.may_expand => QMatMul::Tensor(weight.dequantize(&self.device)?),
            _ => QMatMul::from_qtensor(weight)?,
        };
        Ok(Linear {
            multiply: Box::new(weight),
            bias,
        })
    }

    fn layer(&self, number: usize) -> Result<Layer> {
        let name = |part: &str| format!("blk.{number}.{part}");
        let has_head_norms = self.has(&name("attn_q_norm.weight"));
        Ok(Layer {
            attention_norm: self.norm(&name("attn_norm"))?,
            query: self.linear(&name("attn_q"))?,
            key: self.linear(&name("attn_k"))?,
            value: self.linear(&name("attn_v"))?,
            head_norms: if has_head_norms {
                Some((
                    self.norm(&name("attn_q_norm"))?,
                    self.norm(&name("attn_k_norm"))?,
                ))
            } else {
                None
            },
            attention_output: self.linear(&name("attn_output"))?,
            feed_norm: self.norm(&name("ffn_norm"))?,
            gate: self.linear(&name("ffn_gate"))?,
            up: self.linear(&name("ffn_up"))?,
            down: self.linear(&name("ffn_down"))?,
        })
    }
}

#[cfg(test)]
mod tests;

//! Quantizes a Hugging Face llama checkpoint to one GGUF file, tokenizer included.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use serde::Deserialize;

use crate::{ModelError, Progress, Quantization};

/// GGUF's key for a whole `tokenizer.json`.
pub(crate) const TOKENIZER_KEY: &str = "tokenizer.huggingface.json";

/// Each tensor of a layer, by its name in Hugging Face and in GGUF.
const LAYER_TENSORS: [(&str, &str); 9] = [
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

/// The files of a model as Hugging Face publishes it.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    /// `config.json`.
    pub config: PathBuf,
    /// `tokenizer.json`.
    pub tokenizer: PathBuf,
    /// `model.safetensors`.
    pub weights: PathBuf,
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    rope_parameters: Option<Rope>,
    rope_scaling: Option<Rope>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

#[derive(Deserialize)]
struct Rope {
    #[serde(alias = "type")]
    rope_type: Option<String>,
    rope_theta: Option<f32>,
}

impl Checkpoint {
    pub(crate) const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

    /// The checkpoint whose files are in this folder.
    pub fn in_folder(folder: &Path) -> Self {
        let [config, tokenizer, weights] = Self::FILES.map(|name| folder.join(name));
        Self {
            config,
            tokenizer,
            weights,
        }
    }

    /// The files of its weights: the one, or else its numbered parts.
    pub(crate) fn shards(&self) -> Vec<PathBuf> {
        if self.weights.exists() {
            return vec![self.weights.clone()];
        }
        let is_shard = |path: &PathBuf| path.extension().is_some_and(|it| it == "safetensors");
        crate::import::entries(self.weights.parent().unwrap_or(Path::new(".")), is_shard)
    }

    pub(crate) fn write_gguf(
        &self,
        out: &Path,
        quantization: Quantization,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<(), ModelError> {
        let text = |path: &Path| {
            let text = fs::read_to_string(path).map_err(ModelError::io(path))?;
            Ok::<_, ModelError>(text.trim_start_matches('\u{feff}').to_owned())
        };
        let config = Config::parse(&text(&self.config)?)
            .map_err(|cause| ModelError::unusable(&self.config, cause))?;
        let tensors = self
            .quantize(&config, quantization, progress)
            .map_err(|cause| ModelError::unusable(&self.weights, cause))?;
        let metadata = config.metadata(text(&self.tokenizer)?);
        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
        let tensors: Vec<_> = tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor))
            .collect();
        let write = || {
            let mut file = BufWriter::new(File::create(out)?);
            gguf_file::write(&mut file, &metadata, &tensors).map_err(std::io::Error::other)?;
            file.flush()
        };
        write().map_err(ModelError::io(out))
    }

    #[expect(unsafe_code)]
    fn quantize(
        &self,
        config: &Config,
        quantization: Quantization,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> candle_core::Result<Vec<(String, QTensor)>> {
        // SAFETY: the files are only read, and nothing writes to a checkpoint in place.
        let weights = unsafe { MmapedSafetensors::multi(&self.shards()) }?;
        let (names, done) = (config.tensor_names(), AtomicU64::new(0));
        let convert = |(from, to): &(String, String)| {
            let tensor = weights
                .load(&format!("{from}.weight"), &Device::Cpu)?
                .to_dtype(DType::F32)?;
            let tensor = match to.rsplit('.').next() {
                Some("attn_q") => interleave(&tensor, config.num_attention_heads)?,
                Some("attn_k") => interleave(&tensor, config.key_heads())?,
                _ => tensor,
            };
            let kind = match quantization {
                _ if tensor.rank() == 1 => GgmlDType::F32,
                Quantization::Q8_0 | Quantization::AsImported => GgmlDType::Q8_0,
                // The logits come straight from these, so they keep more bits.
                Quantization::Q4K if !to.starts_with("blk.") => GgmlDType::Q6K,
                Quantization::Q4K => GgmlDType::Q4K,
            };
            let quantized = QTensor::quantize(&tensor, kind)?;
            progress(Progress::Quantizing(
                done.fetch_add(1, Ordering::Relaxed) + 1,
                names.len() as u64,
            ));
            Ok((format!("{to}.weight"), quantized))
        };
        names.par_iter().map(convert).collect()
    }
}

impl Config {
    fn parse(text: &str) -> Result<Self, String> {
        const MOST_LAYERS: u32 = 1024;
        let this: Self =
            serde_json::from_str(text).map_err(|cause| format!("of config.json ({cause})"))?;
        let scales_positions = [&this.rope_scaling, &this.rope_parameters]
            .into_iter()
            .flatten()
            .any(|rope| {
                rope.rope_type
                    .as_deref()
                    .is_some_and(|kind| kind != "default")
            });
        let is_plain = this.model_type == "llama"
            && !(scales_positions || this.attention_bias || this.mlp_bias)
            && this.num_attention_heads.min(this.key_heads()) > 0
            && this.num_hidden_layers <= MOST_LAYERS;
        is_plain.then_some(this).ok_or_else(|| {
            "only plain llama checkpoints can be converted, and others need to be GGUF files"
                .to_owned()
        })
    }

    fn key_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn rope_base(&self) -> f32 {
        let nested = self
            .rope_parameters
            .as_ref()
            .and_then(|rope| rope.rope_theta);
        self.rope_theta.or(nested).unwrap_or(10_000.0)
    }

    fn tensor_names(&self) -> Vec<(String, String)> {
        let output = (!self.tie_word_embeddings).then_some(("lm_head", "output"));
        let outer = [
            ("model.embed_tokens", "token_embd"),
            ("model.norm", "output_norm"),
        ]
        .into_iter()
        .chain(output);
        let layers = (0..self.num_hidden_layers).flat_map(|layer| {
            LAYER_TENSORS.map(|(from, to)| {
                (
                    format!("model.layers.{layer}.{from}"),
                    format!("blk.{layer}.{to}"),
                )
            })
        });
        outer
            .map(|(from, to)| (from.to_owned(), to.to_owned()))
            .chain(layers)
            .collect()
    }

    fn metadata(&self, tokenizer: String) -> Vec<(&'static str, Value)> {
        vec![
            ("general.architecture", Value::String("llama".to_owned())),
            (
                "llama.context_length",
                Value::U32(self.max_position_embeddings),
            ),
            ("llama.embedding_length", Value::U32(self.hidden_size)),
            (
                "llama.feed_forward_length",
                Value::U32(self.intermediate_size),
            ),
            ("llama.block_count", Value::U32(self.num_hidden_layers)),
            (
                "llama.attention.head_count",
                Value::U32(self.num_attention_heads),
            ),
            (
                "llama.attention.head_count_kv",
                Value::U32(self.key_heads()),
            ),
            (
                "llama.attention.layer_norm_rms_epsilon",
                Value::F32(self.rms_norm_eps),
            ),
            (
                "llama.rope.dimension_count",
                Value::U32(self.hidden_size / self.num_attention_heads),
            ),
            ("llama.rope.freq_base", Value::F32(self.rope_base())),
            (TOKENIZER_KEY, Value::String(tokenizer)),
        ]
    }
}

/// Hugging Face rotates the two halves of each head against each other, and GGUF's llama rotates
/// neighbours.
fn interleave(weight: &Tensor, heads: u32) -> candle_core::Result<Tensor> {
    let (rows, columns) = weight.dims2()?;
    weight
        .reshape((heads as usize, 2, (), columns))?
        .transpose(1, 2)?
        .reshape((rows, columns))
}

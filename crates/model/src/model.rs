//! A loaded model, and what it gives for a text: how likely each part is.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use candle_core::Tensor;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use tokenizers::Tokenizer;

use crate::convert::TOKENIZER_KEY;
use crate::decoder::Decoder;
use crate::{Installed, ModelError};

/// Time grows with the tokens, so a long passage loses its end.
const MOST_PASSAGE_TOKENS: usize = 96;

/// A language model in memory.
pub struct Model {
    path: PathBuf,
    tokenizer: Tokenizer,
    /// The token that some families expect first.
    opening: Option<u32>,
    decoder: Decoder,
}

/// Part of a prompt. It stays text: the spelling of a control token is not that token.
#[derive(Clone, Copy, Debug)]
pub enum Passage<'a> {
    /// The model only reads it.
    Read(&'a str),
    /// The model also tells how likely it was, which costs more.
    Scored(&'a str),
}

/// What the model computes for one [`Passage`].
#[derive(Clone, Debug, Default)]
pub struct PassageOutput {
    /// How many tokens it has.
    pub tokens: usize,
    /// The natural logarithm of its probability after the passages before it, or 0 if it was only
    /// read.
    pub log_likelihood: f64,
}

/// A passage's tokens among those of all prompts.
struct Stretch {
    start: usize,
    length: usize,
    /// The first of them that is scored. A prompt's very first token has nothing to follow from.
    scored_from: usize,
}

impl Model {
    /// Loads a GGUF file of the llama, Qwen2 or Qwen3 family.
    pub fn load(path: &Path) -> Result<Self, ModelError> {
        let (content, mut file) = open(path)?;
        let (tokenizer, decoder) = rayon::join(
            || tokenizer(&content),
            || Decoder::load(&content, &mut file),
        );
        let wants_opening = matches!(
            content.metadata.get("tokenizer.ggml.add_bos_token"),
            Some(Value::Bool(true))
        );
        Ok(Self {
            path: path.to_owned(),
            decoder: decoder.map_err(|cause| ModelError::unusable(path, cause))?,
            tokenizer: tokenizer.map_err(|cause| ModelError::unusable(path, cause))?,
            opening: content
                .metadata
                .get("tokenizer.ggml.bos_token_id")
                .and_then(|id| id.to_u32().ok())
                .filter(|_| wants_opening),
        })
    }

    /// Loads a model of the store, and checks meanwhile that it is still what was installed.
    pub fn load_installed(installed: &Installed) -> Result<Self, ModelError> {
        let (verified, model) = rayon::join(|| installed.verify(), || Self::load(&installed.path));
        verified.and(model)
    }

    /// Checks that a file is a whole GGUF file, without reading its weights.
    pub fn check(path: &Path) -> Result<(), ModelError> {
        open(path).map(drop)
    }

    /// Reads all prompts in one pass. Each is a row of passages.
    pub fn read<const N: usize>(
        &self,
        prompts: &[[Passage<'_>; N]],
    ) -> Result<Vec<[PassageOutput; N]>, ModelError> {
        let (mut encoded, mut stretches, mut offset) = (Vec::new(), Vec::new(), 0);
        for prompt in prompts {
            let mut tokens = Vec::from_iter(self.opening);
            for passage in prompt {
                let (Passage::Read(text) | Passage::Scored(text)) = *passage;
                let own = self
                    .tokenizer
                    .encode_fast(text, false)
                    .map_err(|cause| ModelError::unusable(&self.path, cause))?;
                let (start, length) = (offset + tokens.len(), own.len().min(MOST_PASSAGE_TOKENS));
                tokens.extend(&own.get_ids()[..length]);
                let skipped = if matches!(passage, Passage::Read(_)) {
                    length
                } else {
                    usize::from(start == offset)
                };
                stretches.push(Stretch {
                    start,
                    length,
                    scored_from: start + skipped,
                });
            }
            if tokens.is_empty() {
                return Err(ModelError::unusable(&self.path, "its tokenizer drops text"));
            }
            offset += tokens.len();
            encoded.push(tokens);
        }
        let outputs = self.run(&encoded, &stretches);
        let mut outputs = outputs
            .map_err(|cause| ModelError::unusable(&self.path, cause))?
            .into_iter();
        Ok(prompts
            .iter()
            .map(|_| std::array::from_fn(|_| outputs.next().unwrap_or_default()))
            .collect())
    }

    fn run(
        &self,
        prompts: &[Vec<u32>],
        stretches: &[Stretch],
    ) -> candle_core::Result<Vec<PassageOutput>> {
        if prompts.is_empty() {
            return Ok(Vec::new());
        }
        let states = self
            .decoder
            .states(&prompts.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let scored = |stretch: &Stretch| stretch.scored_from..stretch.start + stretch.length;
        let positions: Vec<_> = stretches.iter().flat_map(scored).collect();
        let mut logarithms = self
            .log_probabilities(&states, &prompts.concat(), &positions)?
            .into_iter();
        let output = |stretch: &Stretch| PassageOutput {
            tokens: stretch.length,
            log_likelihood: logarithms.by_ref().take(scored(stretch).len()).sum(),
        };
        Ok(stretches.iter().map(output).collect())
    }

    /// Of the tokens at these positions, each from the state before it.
    fn log_probabilities(
        &self,
        states: &Tensor,
        tokens: &[u32],
        positions: &[usize],
    ) -> candle_core::Result<Vec<f64>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let rows = Tensor::from_iter(positions.iter().map(|at| *at as u32 - 1), states.device())?;
        let targets = Tensor::from_iter(positions.iter().map(|at| tokens[*at]), states.device())?;
        let logits = self.decoder.logits(&states.index_select(&rows, 0)?)?;
        let chosen =
            candle_nn::ops::softmax_last_dim(&logits)?.gather(&targets.unsqueeze(1)?, 1)?;
        let chosen: Vec<f32> = chosen.flatten_all()?.to_vec1()?;
        if chosen.iter().any(|probability| probability.is_nan()) {
            candle_core::bail!("its weights give no numbers");
        }
        Ok(chosen
            .into_iter()
            .map(|it| f64::from(it.max(f32::MIN_POSITIVE)).ln())
            .collect())
    }
}

/// The licence that a GGUF file names.
pub(crate) fn stated_licence(path: &Path) -> Option<String> {
    open(path)
        .ok()?
        .0
        .metadata
        .get("general.license")?
        .to_string()
        .ok()
        .cloned()
}

fn open(path: &Path) -> Result<(Content, BufReader<File>), ModelError> {
    let mut file = BufReader::new(File::open(path).map_err(ModelError::io(path))?);
    let size = file
        .get_ref()
        .metadata()
        .map_err(ModelError::io(path))?
        .len();
    let content = Content::read(&mut file).map_err(|cause| ModelError::unusable(path, cause))?;
    if fits(&content, size) {
        Ok((content, file))
    } else {
        Err(ModelError::unusable(path, "it is cut short"))
    }
}

/// candle allocates whatever a tensor's header asks for.
fn fits(content: &Content, file_bytes: u64) -> bool {
    content.tensor_infos.values().all(|tensor| {
        let elements = tensor
            .shape
            .dims()
            .iter()
            .fold(1_u64, |product, size| product.saturating_mul(*size as u64));
        let bytes = (elements / tensor.ggml_dtype.block_size() as u64)
            .saturating_mul(tensor.ggml_dtype.type_size() as u64);
        bytes
            .saturating_add(tensor.offset)
            .saturating_add(content.tensor_data_offset)
            <= file_bytes
    })
}

fn tokenizer(content: &Content) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = match content.metadata.get(TOKENIZER_KEY) {
        Some(Value::String(json)) => Tokenizer::from_bytes(json)?,
        _ => Tokenizer::from_gguf(content)?,
    };
    tokenizer.with_padding(None).with_truncation(None)?;
    tokenizer.set_encode_special_tokens(true);
    Ok(tokenizer)
}

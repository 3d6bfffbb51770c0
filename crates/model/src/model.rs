//! A loaded model, and the one question that it answers: how likely is this text after that?

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use candle_core::{Device, Tensor};
use tokenizers::Tokenizer;

use crate::ModelError;
use crate::convert::TOKENIZER_KEY;
use crate::decoder::Decoder;

/// Time grows with the tokens, so a long context loses its beginning, and a continuation its end.
const MOST_CONTEXT_TOKENS: usize = 192;
const MOST_CONTINUATION_TOKENS: usize = 32;

/// A language model in memory.
pub struct Model {
    path: PathBuf,
    tokenizer: Tokenizer,
    /// The token that some families expect first.
    opening: Option<u32>,
    decoder: Decoder,
}

/// Text to score. Both parts stay text: the spelling of a control token is not that token.
#[derive(Clone, Debug)]
pub struct Prompt {
    /// What the model reads.
    pub context: String,
    /// What it is scored on.
    pub continuation: String,
}

impl Model {
    /// Loads a GGUF file of the llama, Qwen2 or Qwen3 family.
    pub fn load(path: &Path) -> Result<Self, ModelError> {
        let (content, mut file) = open(path)?;
        let (tokenizer, decoder) =
            rayon::join(|| tokenizer(&content), || Decoder::load(&content, &mut file));
        let wants_opening =
            matches!(content.metadata.get("tokenizer.ggml.add_bos_token"), Some(Value::Bool(true)));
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

    /// Checks that a file is a whole GGUF file, without reading its weights.
    pub fn check(path: &Path) -> Result<(), ModelError> {
        open(path).map(drop)
    }

    /// For each prompt, the natural logarithm of its continuation's probability.
    pub fn log_likelihoods(&self, prompts: &[Prompt]) -> Result<Vec<f64>, ModelError> {
        let encoded =
            prompts.iter().map(|prompt| self.encode(prompt)).collect::<Result<Vec<_>, _>>();
        let encoded = encoded.map_err(|cause| ModelError::unusable(&self.path, cause))?;
        self.score(&encoded).map_err(|cause| ModelError::unusable(&self.path, cause))
    }

    /// The tokens, and how many of them are context.
    fn encode(&self, prompt: &Prompt) -> tokenizers::Result<(Vec<u32>, usize)> {
        let context = self
            .tokenizer
            .encode_fast(if prompt.context.is_empty() { "\n" } else { &prompt.context }, false)?;
        let kept = &context.get_ids()[context.len().saturating_sub(MOST_CONTEXT_TOKENS)..];
        let mut tokens: Vec<u32> = self.opening.iter().chain(kept).copied().collect();
        let context_length = tokens.len();
        if context_length == 0 {
            return Err("its tokenizer drops text".into());
        }
        tokens.extend(
            self.tokenizer
                .encode_fast(prompt.continuation.as_str(), false)?
                .get_ids()
                .iter()
                .take(MOST_CONTINUATION_TOKENS),
        );
        Ok((tokens, context_length))
    }

    fn score(&self, prompts: &[(Vec<u32>, usize)]) -> candle_core::Result<Vec<f64>> {
        let (mut rows, mut targets, mut start) = (Vec::new(), Vec::new(), 0);
        for (tokens, context_length) in prompts {
            // Each state predicts the token after it.
            rows.extend(
                (context_length - 1..tokens.len() - 1).map(|position| (start + position) as u32),
            );
            targets.extend_from_slice(&tokens[*context_length..]);
            start += tokens.len();
        }
        if rows.is_empty() {
            return Ok(vec![0.0; prompts.len()]);
        }
        let states = self
            .decoder
            .states(&prompts.iter().map(|(tokens, _)| &tokens[..]).collect::<Vec<_>>())?;
        let logits =
            self.decoder.logits(&states.index_select(&Tensor::new(rows, &Device::Cpu)?, 0)?)?;
        let targets = Tensor::new(targets, &Device::Cpu)?.unsqueeze(1)?;
        let chosen: Vec<f32> = candle_nn::ops::softmax_last_dim(&logits)?
            .gather(&targets, 1)?
            .flatten_all()?
            .to_vec1()?;
        if chosen.iter().any(|probability| probability.is_nan()) {
            candle_core::bail!("its weights give no numbers");
        }
        let mut logarithms = chosen
            .into_iter()
            .map(|probability| f64::from(probability.max(f32::MIN_POSITIVE)).ln());
        Ok(prompts
            .iter()
            .map(|(tokens, context_length)| {
                logarithms.by_ref().take(tokens.len() - context_length).sum()
            })
            .collect())
    }
}

fn open(path: &Path) -> Result<(Content, BufReader<File>), ModelError> {
    let mut file = BufReader::new(File::open(path).map_err(ModelError::io(path))?);
    let size = file.get_ref().metadata().map_err(ModelError::io(path))?.len();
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
        bytes.saturating_add(tensor.offset).saturating_add(content.tensor_data_offset) <= file_bytes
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

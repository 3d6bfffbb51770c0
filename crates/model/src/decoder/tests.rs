//! The decoder against candle-transformers' own models, on tiny generated weights.

use std::io::Cursor;

use candle_core::quantized::gguf_file::{self, Value};
use candle_transformers::models::{quantized_llama, quantized_qwen2, quantized_qwen3};

use super::*;

const WIDTH: usize = 64;
const KEY_WIDTH: usize = 32;
const VOCABULARY: usize = 48;

fn tiny_gguf(family: &str) -> Cursor<Vec<u8>> {
    let mut shapes = vec![
        ("token_embd.weight".to_owned(), vec![VOCABULARY, WIDTH]),
        ("output_norm.weight".to_owned(), vec![WIDTH]),
    ];
    for layer in 0..2 {
        let mut add = |name: &str, shape: &[usize]| {
            shapes.push((format!("blk.{layer}.{name}"), shape.to_vec()))
        };
        for (name, rows) in [
            ("attn_q", WIDTH),
            ("attn_k", KEY_WIDTH),
            ("attn_v", KEY_WIDTH),
        ] {
            add(&format!("{name}.weight"), &[rows, WIDTH]);
            match family {
                "qwen2" => add(&format!("{name}.bias"), &[rows]),
                "qwen3" if name != "attn_v" => add(&format!("{name}_norm.weight"), &[16]),
                _ => {}
            }
        }
        ["attn_output", "ffn_gate", "ffn_up", "ffn_down"]
            .iter()
            .for_each(|name| add(&format!("{name}.weight"), &[WIDTH, WIDTH]));
        ["attn_norm", "ffn_norm"]
            .iter()
            .for_each(|name| add(&format!("{name}.weight"), &[WIDTH]));
    }
    let mut random = fastrand::Rng::with_seed(7);
    let tensors: Vec<_> = (shapes.into_iter())
        .map(|(name, shape)| {
            let centre = if name.contains("norm") { 1.0 } else { 0.0 };
            let values = (0..shape.iter().product())
                .map(|_| centre + (random.f32() - 0.5) / 2.0)
                .collect();
            (
                name,
                QTensor::quantize(
                    &Tensor::from_vec(values, shape, &Device::Cpu).unwrap(),
                    GgmlDType::F32,
                )
                .unwrap(),
            )
        })
        .collect();
    let sizes = [
        ("context_length", 64),
        ("embedding_length", 64),
        ("block_count", 2),
        ("attention.head_count", 4),
        ("attention.head_count_kv", 2),
        ("attention.key_length", 16),
        ("rope.dimension_count", 16),
    ];
    let mut metadata: Vec<_> = sizes
        .iter()
        .map(|(key, size)| (format!("{family}.{key}"), Value::U32(*size)))
        .collect();
    metadata.extend([
        (
            format!("{family}.attention.layer_norm_rms_epsilon"),
            Value::F32(1e-5),
        ),
        (format!("{family}.rope.freq_base"), Value::F32(1000.0)),
        (
            "general.architecture".to_owned(),
            Value::String(family.to_owned()),
        ),
        // Or candle's Qwen3 computes its angles in 16 bits.
        ("general.dtype".to_owned(), Value::U32(0)),
    ]);
    let mut file = Cursor::new(Vec::new());
    let metadata: Vec<_> = metadata
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .collect();
    let tensors: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    gguf_file::write(&mut file, &metadata, &tensors).unwrap();
    file.set_position(0);
    file
}

fn stock_logits(family: &str, prompt: &[u32]) -> Result<Tensor> {
    let (file, device) = (&mut tiny_gguf(family), &Device::Cpu);
    let (content, prompt) = (
        Content::read(file)?,
        Tensor::new(prompt, device)?.unsqueeze(0)?,
    );
    match family {
        "llama" => {
            quantized_llama::ModelWeights::from_gguf(content, file, device)?.forward(&prompt, 0)
        }
        "qwen2" => {
            quantized_qwen2::ModelWeights::from_gguf(content, file, device)?.forward(&prompt, 0)
        }
        _ => quantized_qwen3::ModelWeights::from_gguf(content, file, device)?.forward(&prompt, 0),
    }
}

#[test]
fn every_position_of_a_batch_agrees_with_the_stock_models() -> Result<()> {
    let prompts: [&[u32]; 2] = [&[3, 41, 7, 7, 19], &[3, 41, 47, 5, 30, 2, 9]];
    for family in ["llama", "qwen2", "qwen3"] {
        let file = &mut tiny_gguf(family);
        let decoder = Decoder::load(&Content::read(file)?, file)?;
        let logits = decoder.logits(&decoder.states(&prompts)?)?;
        for (row, prefix) in [
            (2, &prompts[0][..3]),
            (4, prompts[0]),
            (6, &prompts[1][..2]),
            (11, prompts[1]),
        ] {
            let error: f32 = (logits.narrow(0, row, 1)? - stock_logits(family, prefix)?)?
                .abs()?
                .max_all()?
                .to_scalar()?;
            assert!(error < 1e-3, "{family} is off by {error} in row {row}");
        }
    }
    Ok(())
}

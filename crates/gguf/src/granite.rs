//! Describes a Granite model, its vocabulary and its tensors under the names that llama.cpp knows them by.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::file::{self, Metadata};
use crate::tensor::Tensor;

/// Each part of a tensor's name in Transformers is listed with what stands for it in GGUF.
const RENAMED: [(&str, &str); 13] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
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
/// GGUF knows a file that is mostly `q8_0` by this number.
const FILE_TYPE: u32 = 7;
const NORMAL_TOKEN: i32 = 1;
const CONTROL_TOKEN: i32 = 3;
const UNUSED_TOKEN: i32 = 5;

#[derive(Deserialize)]
struct Config {
    num_hidden_layers: u32,
    max_position_embeddings: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: std::num::NonZeroU32,
    num_key_value_heads: u32,
    vocab_size: u32,
    bos_token_id: u32,
    eos_token_id: u32,
    rope_theta: f32,
    rms_norm_eps: f32,
    attention_multiplier: f32,
    embedding_multiplier: f32,
    residual_multiplier: f32,
    logits_scaling: f32,
}

#[derive(Deserialize)]
struct Tokenizer {
    added_tokens: Vec<AddedToken>,
    model: BytePairs,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
}

#[derive(Deserialize)]
struct BytePairs {
    vocab: HashMap<String, usize>,
    merges: Vec<[String; 2]>,
}

/// Whether a folder of downloaded files holds a Granite model.
pub fn is_granite(folder: &Path) -> bool {
    read::<serde_json::Value>(folder, "config.json").is_ok_and(|config| config["model_type"] == "granite")
}

/// Writes the model in `folder` to the file `out`. After each tensor, `on_tensor` is told how many there are in all.
pub fn convert_granite(folder: &Path, out: &Path, on_tensor: &dyn Fn(usize)) -> Result<()> {
    let config: Config = read(folder, "config.json")?;
    let head_size = config.hidden_size / config.num_attention_heads;
    let mut tensors = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "safetensors") {
            tensors.extend(Tensor::all_in(&path).with_context(|| path.display().to_string())?);
        }
    }
    for tensor in &mut tensors {
        tensor.name = RENAMED.iter().fold(tensor.name.clone(), |name, (theirs, ours)| name.replace(theirs, ours));
        let is_rotated = tensor.name.ends_with("attn_q.weight") || tensor.name.ends_with("attn_k.weight");
        tensor.rows_of_rotated_head = is_rotated.then_some(head_size.max(1) as usize);
    }
    tensors.sort_by(|a, b| a.name.cmp(&b.name));
    let metadata = Vec::from_iter(
        config.metadata(head_size).into_iter().chain(vocabulary(read(folder, "tokenizer.json")?, &config)),
    );
    file::write(out, &metadata, &tensors, on_tensor).with_context(|| format!("cannot write {}", out.display()))
}

impl Config {
    fn metadata(&self, head_size: u32) -> Vec<(&'static str, Metadata)> {
        use Metadata::{Count, Number, Text};
        vec![
            ("general.architecture", Text("granite".to_owned())),
            ("general.file_type", Count(FILE_TYPE)),
            ("general.quantization_version", Count(2)),
            ("granite.block_count", Count(self.num_hidden_layers)),
            ("granite.context_length", Count(self.max_position_embeddings)),
            ("granite.embedding_length", Count(self.hidden_size)),
            ("granite.feed_forward_length", Count(self.intermediate_size)),
            ("granite.vocab_size", Count(self.vocab_size)),
            ("granite.attention.head_count", Count(self.num_attention_heads.get())),
            ("granite.attention.head_count_kv", Count(self.num_key_value_heads)),
            ("granite.attention.layer_norm_rms_epsilon", Number(self.rms_norm_eps)),
            ("granite.attention.scale", Number(self.attention_multiplier)),
            ("granite.rope.dimension_count", Count(head_size)),
            ("granite.rope.freq_base", Number(self.rope_theta)),
            ("granite.embedding_scale", Number(self.embedding_multiplier)),
            ("granite.residual_scale", Number(self.residual_multiplier)),
            ("granite.logit_scale", Number(self.logits_scaling)),
        ]
    }
}

fn vocabulary(tokenizer: Tokenizer, config: &Config) -> Vec<(&'static str, Metadata)> {
    use Metadata::{Count, Flag, Integers, Text, Texts};
    let normal = tokenizer.model.vocab.into_iter().map(|(text, id)| (id, (text, NORMAL_TOKEN)));
    let added = tokenizer.added_tokens.into_iter().map(|token| (token.id, (token.content, CONTROL_TOKEN)));
    let mut by_id: HashMap<usize, (String, i32)> = normal.chain(added).collect();
    let token = |id: usize| by_id.remove(&id).unwrap_or_else(|| (format!("[PAD{id}]"), UNUSED_TOKEN));
    let (texts, types) = (0..config.vocab_size as usize).map(token).unzip();
    vec![
        ("tokenizer.ggml.model", Text("gpt2".to_owned())),
        // Granite cuts text into words as GPT-2 does.
        ("tokenizer.ggml.pre", Text("gpt-2".to_owned())),
        ("tokenizer.ggml.tokens", Texts(texts)),
        ("tokenizer.ggml.token_type", Integers(types)),
        ("tokenizer.ggml.merges", Texts(tokenizer.model.merges.iter().map(|pair| pair.join(" ")).collect())),
        ("tokenizer.ggml.bos_token_id", Count(config.bos_token_id)),
        ("tokenizer.ggml.eos_token_id", Count(config.eos_token_id)),
        ("tokenizer.ggml.add_bos_token", Flag(false)),
    ]
}

fn read<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    serde_json::from_slice(&std::fs::read(folder.join(name)).context(name.to_owned())?).context(name.to_owned())
}

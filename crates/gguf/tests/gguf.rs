//! The converter, on a model of one matrix and one vector.

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

fn folder_with(dtype: Dtype) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let config = json!({"model_type": "granite", "num_hidden_layers": 1, "max_position_embeddings": 8, "hidden_size": 32, "intermediate_size": 32,
        "num_attention_heads": 8, "num_key_value_heads": 1, "vocab_size": 3, "bos_token_id": 0, "eos_token_id": 0, "rope_theta": 1.0, "rms_norm_eps": 1.0,
        "attention_multiplier": 1.0, "embedding_multiplier": 12.0, "residual_multiplier": 1.0, "logits_scaling": 1.0});
    let tokenizer = json!({"added_tokens": [{"id": 0, "content": "<end>"}], "model": {"vocab": {"<end>": 0, "a": 1}, "merges": [["a", "a"]]}});
    let bytes =
        |weights: Vec<f32>| Vec::from_iter(weights.into_iter().flat_map(|weight| bf16::from_f32(weight).to_le_bytes()));
    // The first weight of a row is its number times 127, and the second is minus its number.
    let row = |number: f32| [127.0 * number, -number].into_iter().chain([0.0; 30]);
    let (keys, norm) = (bytes([1.0, 2.0, 4.0, 8.0].into_iter().flat_map(row).collect()), bytes(vec![0.5; 32]));
    let tensors =
        [("model.layers.0.self_attn.k_proj.weight", vec![4, 32], &keys), ("model.norm.weight", vec![32], &norm)];
    let views = tensors.map(|(name, shape, data)| (name, TensorView::new(dtype, shape, data).unwrap()));
    std::fs::write(folder.path().join("model.safetensors"), safetensors::serialize(views, None).unwrap()).unwrap();
    std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    std::fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    folder
}

#[test]
fn weights_are_renamed_reordered_and_quantised() {
    let folder = folder_with(Dtype::BF16);
    let out = folder.path().join("model.gguf");
    assert!(pressgauge_gguf::is_granite(folder.path()));
    pressgauge_gguf::convert_granite(folder.path(), &out, &|_| ()).unwrap();
    let file = std::fs::read(out).unwrap();
    let (head, data) = file.split_at(file.len() - 160 - 128);
    assert!(head.starts_with(b"GGUF\x03\0\0\0\x02") && head.len() % 32 == 0);
    let head = String::from_utf8_lossy(head);
    assert!(
        ["blk.0.attn_k.weight", "output_norm.weight", "granite.embedding_scale", "[PAD2]", "a a"]
            .iter()
            .all(|name| head.contains(name))
    );
    let blocks = data[..136]
        .chunks(34)
        .map(|block| (f16::from_le_bytes([block[0], block[1]]).to_f32(), block[2] as i8, block[3] as i8));
    assert_eq!(Vec::from_iter(blocks), [(1.0, 127, -1), (4.0, 127, -1), (2.0, 127, -1), (8.0, 127, -1)]);
    assert_eq!(data[160..], 0.5_f32.to_le_bytes().repeat(32));
}

#[test]
fn weights_of_another_type_are_refused_by_name() {
    let folder = folder_with(Dtype::F16);
    let error = pressgauge_gguf::convert_granite(folder.path(), &folder.path().join("out"), &|_| ()).unwrap_err();
    assert!(format!("{error:#}").contains("is stored as F16, and only BF16 can be converted"), "{error:#}");
}

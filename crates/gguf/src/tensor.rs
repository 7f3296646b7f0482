//! Reads a tensor from a safetensors file row by row, and writes it as GGUF stores it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use half::{bf16, f16};
use safetensors::Dtype;

/// `q8_0` stores this many weights with one scale.
const BLOCK_WEIGHTS: usize = 32;
const MAX_HEADER_BYTES: u64 = 100 << 20;

pub(crate) struct Tensor {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    /// The rows of one attention head, if the tensor's outputs are rotated by their position.
    pub(crate) rows_of_rotated_head: Option<usize>,
    file: Rc<File>,
    start: u64,
}

impl Tensor {
    pub(crate) fn all_in(path: &Path) -> Result<Vec<Tensor>> {
        let (file, mut length) = (Rc::new(File::open(path)?), [0; 8]);
        file.read_exact_at(&mut length, 0)?;
        let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER_BYTES) as usize];
        file.read_exact_at(&mut header, 8)?;
        let listed: safetensors::tensor::Metadata =
            serde_json::from_slice(&header).context("it is no safetensors file")?;
        let tensor = |(name, about): (String, &safetensors::tensor::TensorInfo)| {
            ensure!(
                about.dtype == Dtype::BF16,
                "{name} is stored as {:?}, and only BF16 can be converted",
                about.dtype
            );
            let is_storable = matches!(about.shape[..], [_])
                || matches!(about.shape[..], [_, columns] if columns % BLOCK_WEIGHTS == 0);
            ensure!(is_storable, "{name} has the shape {:?}, which cannot be stored at q8_0", about.shape);
            let start = (length.len() + header.len() + about.data_offsets.0) as u64;
            Ok(Tensor { name, shape: about.shape.clone(), rows_of_rotated_head: None, file: file.clone(), start })
        };
        listed.tensors().into_iter().map(tensor).collect()
    }

    /// The number by which GGUF knows the type. A matrix is stored at `q8_0`, and a vector in full.
    pub(crate) fn stored_type(&self) -> u32 {
        if self.is_matrix() { 8 } else { 0 }
    }

    pub(crate) fn stored_bytes(&self) -> usize {
        let weights: usize = self.shape.iter().product();
        if self.is_matrix() {
            weights / BLOCK_WEIGHTS * (size_of::<f16>() + BLOCK_WEIGHTS)
        } else {
            weights * size_of::<f32>()
        }
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> Result<()> {
        let (rows, columns) = if self.is_matrix() { (self.shape[0], self.shape[1]) } else { (1, self.shape[0]) };
        let mut bytes = vec![0; columns * size_of::<bf16>()];
        for row in 0..rows {
            // Transformers keeps the two halves of each rotation apart within a head, and llama.cpp keeps them side by side.
            let source =
                self.rows_of_rotated_head.map_or(row, |head| row - row % head + row % head / 2 + row % 2 * head / 2);
            let start = self.start + (source * bytes.len()) as u64;
            self.file.read_exact_at(&mut bytes, start).with_context(|| format!("{} is cut off", self.name))?;
            let weights = Vec::from_iter(bytes.as_chunks().0.iter().map(|&pair| bf16::from_le_bytes(pair).to_f32()));
            match self.is_matrix() {
                true => weights.as_chunks().0.iter().try_for_each(|block| write_block(block, out))?,
                false => weights.iter().try_for_each(|weight| out.write_all(&weight.to_le_bytes()))?,
            }
        }
        Ok(())
    }

    fn is_matrix(&self) -> bool {
        self.shape.len() == 2
    }
}

/// Writes a scale, and then each weight as the nearest multiple of it.
fn write_block(weights: &[f32; BLOCK_WEIGHTS], out: &mut impl Write) -> std::io::Result<()> {
    let scale = weights.iter().fold(0.0_f32, |largest, weight| largest.max(weight.abs())) / f32::from(i8::MAX);
    let inverse = if scale > 0.0 { 1.0 / scale } else { 0.0 };
    out.write_all(&f16::from_f32(scale).to_le_bytes())?;
    out.write_all(&weights.map(|weight| ((weight * inverse).round() as i8).cast_unsigned()))
}

//! Writes version 3 of the GGUF format: metadata, a description of each tensor, and then their data.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Result;

use crate::tensor::Tensor;

const VERSION: u32 = 3;
/// The data of each tensor starts at a multiple of this many bytes.
const ALIGNMENT: usize = 32;

pub(crate) enum Metadata {
    Count(u32),
    Number(f32),
    Flag(bool),
    Text(String),
    Texts(Vec<String>),
    Integers(Vec<i32>),
}

pub(crate) fn write(
    path: &Path,
    metadata: &[(&str, Metadata)],
    tensors: &[Tensor],
    on_tensor: &dyn Fn(usize),
) -> Result<()> {
    let mut head = [&b"GGUF"[..], &VERSION.to_le_bytes(), &size(tensors.len()), &size(metadata.len())].concat();
    for (key, value) in metadata {
        head.extend(text(key).into_iter().chain(value.to_bytes()));
    }
    let mut offset = 0;
    for tensor in tensors {
        head.extend(text(&tensor.name).into_iter().chain(u32::try_from(tensor.shape.len())?.to_le_bytes()));
        // The format lists the dimensions from the innermost out.
        head.extend(tensor.shape.iter().rev().flat_map(|&length| size(length)));
        head.extend(tensor.stored_type().to_le_bytes().into_iter().chain(size(offset)));
        offset += tensor.stored_bytes().next_multiple_of(ALIGNMENT);
    }
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    let pad = |file: &mut BufWriter<File>| {
        let written = file.stream_position()? as usize;
        file.write_all(&[0; ALIGNMENT][..written.next_multiple_of(ALIGNMENT) - written])
    };
    file.write_all(&head)?;
    for tensor in tensors {
        pad(&mut file)?;
        tensor.write(&mut file)?;
        on_tensor(tensors.len());
    }
    pad(&mut file)?;
    Ok(file.flush()?)
}

impl Metadata {
    /// Gives the number by which the format knows the type, and then the value.
    fn to_bytes(&self) -> Vec<u8> {
        let typed = |kind: u32, value: &[u8]| [&kind.to_le_bytes(), value].concat();
        let list =
            |kind: u32, length: usize, items: Vec<u8>| typed(9, &typed(kind, &[&size(length)[..], &items].concat()));
        match self {
            Metadata::Count(count) => typed(4, &count.to_le_bytes()),
            Metadata::Number(number) => typed(6, &number.to_le_bytes()),
            Metadata::Flag(flag) => typed(7, &[u8::from(*flag)]),
            Metadata::Text(value) => typed(8, &text(value)),
            Metadata::Texts(items) => list(8, items.len(), items.iter().flat_map(|item| text(item)).collect()),
            Metadata::Integers(items) => {
                list(5, items.len(), items.iter().flat_map(|item| item.to_le_bytes()).collect())
            }
        }
    }
}

fn size(number: usize) -> [u8; 8] {
    (number as u64).to_le_bytes()
}

fn text(text: &str) -> Vec<u8> {
    [&size(text.len()), text.as_bytes()].concat()
}

//! Undoes a `Content-Encoding`.

use std::borrow::Cow;
use std::io::Read;

use crate::MAX_BODY_BYTES;

/// The reason why a body cannot be decoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Undecodable {
    /// The encoding is unknown, or the data is damaged.
    Unreadable,
    /// The decoded body is larger than [`MAX_BODY_BYTES`].
    TooLarge,
}

/// Decodes a body. `encoding` is the value of its `Content-Encoding` header, if it has one.
pub fn decoded<'a>(encoding: Option<&[u8]>, body: &'a [u8]) -> Result<Cow<'a, [u8]>, Undecodable> {
    let encoding = encoding.map(|name| name.trim_ascii().to_ascii_lowercase());
    let reader: Box<dyn Read + '_> = match encoding.as_deref().unwrap_or_default() {
        b"" | b"identity" => return Ok(body.into()),
        b"gzip" | b"x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(body)),
        b"deflate" => Box::new(flate2::read::ZlibDecoder::new(body)),
        b"br" => Box::new(brotli_decompressor::Decompressor::new(body, 1 << 14)),
        b"zstd" => Box::new(zstd::Decoder::new(body).or(Err(Undecodable::Unreadable))?),
        _ => return Err(Undecodable::Unreadable),
    };
    let mut decoded = Vec::new();
    reader.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut decoded).or(Err(Undecodable::Unreadable))?;
    if decoded.len() > MAX_BODY_BYTES { Err(Undecodable::TooLarge) } else { Ok(decoded.into()) }
}

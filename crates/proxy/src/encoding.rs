//! Undoes a `Content-Encoding`.

use std::borrow::Cow;
use std::io::Read;

use axum::http::{HeaderMap, header};
use pressgauge_wire::MAX_BODY_BYTES;

/// `None` for an unknown encoding, damaged data, or a body that unpacks past the limit.
pub(crate) fn decoded<'a>(headers: &HeaderMap, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let encoding = headers.get(header::CONTENT_ENCODING).map_or(Some(""), |value| value.to_str().ok())?;
    let reader: Box<dyn Read + '_> = match encoding.trim().to_ascii_lowercase().as_str() {
        "" | "identity" => return Some(body.into()),
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(body)),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(body)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(body, 1 << 14)),
        "zstd" => Box::new(zstd::Decoder::new(body).ok()?),
        _ => return None,
    };
    let mut decoded = Vec::new();
    reader.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut decoded).ok()?;
    (decoded.len() <= MAX_BODY_BYTES).then(|| decoded.into())
}

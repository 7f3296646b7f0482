//! The hash by which bodies, prompts and answers are named.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// The SHA-256 of some bytes, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    pub const HEX_DIGITS: usize = 64;

    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digest(Sha256::digest(bytes).into())
    }

    /// Hashes a list so that moving a boundary between its items changes the result.
    pub fn of_all<B: AsRef<[u8]>>(items: impl IntoIterator<Item = B>) -> Digest {
        let mut hasher = Sha256::new();
        for item in items {
            hasher.update((item.as_ref().len() as u64).to_le_bytes());
            hasher.update(item);
        }
        Digest(hasher.finalize().into())
    }

    /// Stands in for a digest that must not be shown. It is the number itself, and no hash of anything.
    pub fn of_number(number: u64) -> Digest {
        let mut bytes = [0; 32];
        bytes[24..].copy_from_slice(&number.to_be_bytes());
        Digest(bytes)
    }

    pub fn from_hex(digits: &str) -> Option<Digest> {
        let mut bytes = [0; 32];
        const_hex::decode_to_slice(digits, &mut bytes).ok().filter(|()| digits.len() == Digest::HEX_DIGITS)?;
        Some(Digest(bytes))
    }

    /// The first 64 bits, for a table in memory that could not afford the whole digest.
    pub fn first_bits(&self) -> u64 {
        u64::from_be_bytes(*self.0.first_chunk().unwrap_or(&[0; 8]))
    }

    /// The first 16 digits, which are enough for a name.
    pub fn short(&self) -> String {
        const_hex::encode(&self.0[..8])
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(const_hex::Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Digest, D::Error> {
        let digits = String::deserialize(deserializer)?;
        Digest::from_hex(&digits).ok_or_else(|| de::Error::custom("expected 64 hexadecimal digits"))
    }
}

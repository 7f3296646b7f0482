use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

/// The SHA-256 of some bytes, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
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
        let half = |digits: &str| u128::from_str_radix(digits, 16).ok().map(u128::to_be_bytes);
        let (front, back) = digits.split_at_checked(32).filter(|_| digits.len() == 64 && !digits.contains('+'))?;
        Some(Digest([half(front)?, half(back)?].as_flattened().try_into().ok()?))
    }

    /// The first 16 digits: enough for a name.
    pub fn short(&self) -> String {
        self.to_string()[..16].to_owned()
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chunks(16)
            .try_for_each(|half| write!(f, "{:032x}", u128::from_be_bytes(half.try_into().unwrap_or_default())))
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

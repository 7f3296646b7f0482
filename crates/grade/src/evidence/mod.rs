//! Whether the answer to a case is still in what the model reads.

pub(crate) mod expected;
mod field;
mod locate;
pub(crate) mod records;

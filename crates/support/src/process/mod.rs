//! Child processes that never outlive their parent, and the network that they run in.

pub(crate) mod child;
pub(crate) mod network;
pub(crate) mod port;
mod tree;
pub(crate) mod web_proxy;

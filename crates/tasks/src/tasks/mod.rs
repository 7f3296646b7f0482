//! The implementations of [`Task`](crate::Task), one to a file. To add one, write its file and name it here.

pub mod conversation_turn;
pub mod fixed_request;
pub mod scripted_conversation;
pub mod tool_loop;

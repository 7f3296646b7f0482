//! Each reader, on model-written samples of its format and, where `PRESSGAUGE_DATA` has them, on real logs.

mod claude;
mod codex_and_pi;
mod reading;
mod traces;
mod trajectories;

mod connections;
mod counters;
mod retrieval;
mod rewrites;
mod rig;

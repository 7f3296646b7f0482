mod connections;
mod counters;
mod failures;
mod retrieval;
mod rewrites;
mod rig;
mod safe;
mod thinking;

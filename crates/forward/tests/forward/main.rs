mod filters;
mod passthrough;
mod rig;
mod truncate;

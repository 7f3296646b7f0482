mod scores;
mod stored_keys;

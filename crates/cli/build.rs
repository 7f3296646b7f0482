//! Cargo cannot see which files `include_dir!` reads.

fn main() {
    for folder in ["configs", "datasets"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}

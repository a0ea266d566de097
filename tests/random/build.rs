//! Writes the programs of edition 2024.

fn main() {
    warpsmith_random_generator::write_batch(warpsmith_random_generator::Edition::Rust2024);
}

use warpsmith::{Arch, Bundle};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut bundle = Bundle::new();
    bundle.add(&kernels::apply::compile::<kernels::Grow>(Arch::SM_80)?)?;
    Ok(std::fs::write(
        std::env::var("OUT_DIR")? + "/kernels.bundle",
        bundle.to_bytes(),
    )?)
}

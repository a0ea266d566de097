use warpsmith::{Bundle, prelude::*};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::var_os("WITH_BUNDLE").is_some() {
        Bundle::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/kernels.bundle")))?.install();
    }
    let device = Device::open()?;
    let mut value = device.upload(&[10])?;
    kernels::apply::launch::<kernels::Grow>(&device, Grid::new(1, 1), &mut value)?;
    let has_llvm = std::fs::read_to_string("/proc/self/maps")?.contains("libLLVM");
    println!(
        "{} {} LLVM",
        value.to_vec()?[0],
        if has_llvm { "with" } else { "without" }
    );
    Ok(())
}

//! A path tracer whose kernel calls glam and rand, as they are published, through the crate in
//! `tracer`. It needs `rustup target add nvptx64-nvidia-cuda`.
//!
//! ```text
//! cargo run --release -- picture.png          on the GPU, or a small one on the simulator
//! cargo run --release -- --host picture.png   the same picture, with no kernel
//! cargo run --release -- --time scene.bin     for benches/compare.py
//! ```

use std::error::Error;
use std::fs::File;
use std::{env, fs, thread};
use tracer::{Camera, Sphere, scene};
use warpsmith::prelude::*;
use warpsmith::{Timer, bytemuck};

type Pixel = [u8; 4];
type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const BLOCK: (u32, u32) = (16, 8);

// With no `min_blocks`, the assembler spills to fit more blocks on an SM.
#[kernel(max_threads = BLOCK.0 * BLOCK.1, min_blocks = 10)]
fn render(camera: Camera, spheres: &[Sphere], pixels: &mut [Pixel]) {
    let x = block_idx().x * BLOCK.0 + thread_idx().x;
    let y = block_idx().y * BLOCK.1 + thread_idx().y;
    if x < camera.width && y < camera.height {
        pixels[(y * camera.width + x) as usize] = tracer::pixel(camera, spheres, x, y);
    }
}

fn full_size() -> Camera {
    scene::camera(960, 128)
}

fn on_host(camera: Camera, spheres: &[Sphere]) -> Vec<Pixel> {
    let mut pixels = vec![Pixel::default(); (camera.width * camera.height) as usize];
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = pixels.len().div_ceil(threads);
    thread::scope(|scope| {
        for (first, part) in (0..).step_by(share).zip(pixels.chunks_mut(share)) {
            scope.spawn(move || {
                for (index, pixel) in (first..).zip(part) {
                    let y = index / camera.width;
                    *pixel = tracer::pixel(camera, spheres, index % camera.width, y);
                }
            });
        }
    });
    pixels
}

/// Gives the picture, once it has been found equal to the host's. `run` gets what launches the
/// kernel.
fn on_device(
    device: &Device,
    camera: Camera,
    spheres: &[Sphere],
    run: impl FnOnce(&mut dyn FnMut() -> warpsmith::Result<()>) -> warpsmith::Result<()>,
) -> Result<Vec<Pixel>> {
    let scene = device.upload(spheres)?;
    let mut pixels = device.zeros((camera.width * camera.height) as usize)?;
    let blocks = (
        camera.width.div_ceil(BLOCK.0),
        camera.height.div_ceil(BLOCK.1),
    );
    let grid = Grid::new(blocks, BLOCK);
    run(&mut || render::launch(device, grid, camera, &scene, &mut pixels))?;
    let pixels = pixels.to_vec()?;
    if pixels != on_host(camera, spheres) {
        return Err("the device's picture differs from the host's".into());
    }
    Ok(pixels)
}

fn save(path: &str, camera: Camera, pixels: &[Pixel]) -> Result {
    let file = File::create(path).map_err(|error| format!("cannot create {path}: {error}"))?;
    let mut encoder = png::Encoder::new(file, camera.width, camera.height);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish()?;
    println!("wrote {path}: {} by {} pixels", camera.width, camera.height);
    Ok(())
}

/// Prints the seconds that a picture takes, and writes the camera, the picture and the spheres for
/// the peer in CUDA C++.
fn time(path: &str, spheres: &[Sphere]) -> Result {
    let device = Device::gpu(0)?;
    let camera = scene::camera(1920, 8);
    let timer = Timer::new()
        .warm_up(0)
        .samples(15)
        .calls(10)
        .flush_l2(false);
    let pixels = on_device(&device, camera, spheres, |launch| {
        println!("{}", timer.measure(&device, launch)?.median.as_secs_f64());
        Ok(())
    })?;
    let camera = bytemuck::bytes_of(&camera);
    let parts = [camera, pixels.as_flattened(), bytemuck::cast_slice(spheres)];
    Ok(fs::write(path, parts.concat())?)
}

fn main() -> Result {
    let spheres = Vec::from_iter(scene::spheres());
    let arguments = Vec::from_iter(env::args().skip(1));
    match &arguments[..] {
        [option, path] if option == "--time" => time(path, &spheres),
        [option, path] if option == "--host" => {
            save(path, full_size(), &on_host(full_size(), &spheres))
        }
        [path] if !path.starts_with('-') => {
            let device = Device::open()?;
            let camera = match device.properties().is_simulator {
                true => scene::camera(24, 2),
                false => full_size(),
            };
            let pixels = on_device(&device, camera, &spheres, |launch| launch())?;
            save(path, camera, &pixels)
        }
        _ => Err("usage: path_tracer [--host] PICTURE.png".into()),
    }
}

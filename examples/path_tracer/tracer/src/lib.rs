//! Traces light among spheres, under a sky. Only what a kernel names has a mark.
#![no_std]

mod material;
pub mod scene;

use glam::Vec3;
use libm::sqrtf;
pub use material::{GLASS, MATTE, METAL};
use rand::RngExt;
use rand_pcg::Pcg32;
use warpsmith_link::export;

const MAX_BOUNCES: u32 = 12;
/// Keeps a ray from meeting the surface that it leaves.
const NEAREST: f32 = 1e-3;

/// It is aligned so that its center and radius are one load.
#[export(pod)]
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Sphere {
    pub center: [f32; 3],
    pub radius: f32,
    pub color: [f32; 3],
    /// [`MATTE`], [`METAL`] or [`GLASS`].
    pub material: u32,
}

#[export(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Camera {
    pub eye: [f32; 3],
    /// From the eye to the picture's top left corner.
    pub corner: [f32; 3],
    /// From one pixel to the next.
    pub right: [f32; 3],
    pub down: [f32; 3],
    pub width: u32,
    pub height: u32,
    /// How many paths make a pixel.
    pub samples: u32,
}

/// The red, green, blue and alpha of one pixel. They depend on nothing but the arguments.
#[export]
pub fn pixel(camera: Camera, spheres: &[Sphere], x: u32, y: u32) -> [u8; 4] {
    let index = u64::from(y * camera.width + x);
    let mut random = Pcg32::new(index.wrapping_mul(0x9e37_79b9_7f4a_7c15), index);
    let mut light = Vec3::ZERO;
    for _ in 0..camera.samples {
        let across = Vec3::from(camera.right) * (x as f32 + random.random::<f32>());
        let down = Vec3::from(camera.down) * (y as f32 + random.random::<f32>());
        let direction = (Vec3::from(camera.corner) + across + down).normalize();
        light += trace(spheres, camera.eye.into(), direction, &mut random);
    }
    let mean = (light / camera.samples as f32).to_array();
    let [red, green, blue] = mean.map(|linear| (sqrtf(linear) * 255.0) as u8);
    [red, green, blue, u8::MAX]
}

/// The light that comes back along a ray, whose direction has length 1.
fn trace(spheres: &[Sphere], mut origin: Vec3, mut direction: Vec3, random: &mut Pcg32) -> Vec3 {
    let mut filter = Vec3::ONE;
    for _ in 0..MAX_BOUNCES {
        let Some((sphere, distance)) = first_hit(spheres, origin, direction) else {
            let height = 0.5 * (direction.y + 1.0);
            return filter * (Vec3::splat(1.0 - height) + Vec3::new(0.45, 0.65, 1.0) * height);
        };
        origin += direction * distance;
        let normal = (origin - Vec3::from(sphere.center)) / sphere.radius;
        direction = material::scatter(sphere.material, direction, normal, random).normalize();
        filter *= Vec3::from(sphere.color);
    }
    Vec3::ZERO
}

fn first_hit<'a>(
    spheres: &'a [Sphere],
    origin: Vec3,
    direction: Vec3,
) -> Option<(&'a Sphere, f32)> {
    let mut first = None;
    let mut limit = f32::INFINITY;
    let mut test = |sphere: &'a Sphere| {
        let to_center = Vec3::from(sphere.center) - origin;
        let along = to_center.dot(direction);
        let square = along * along - (to_center.length_squared() - sphere.radius * sphere.radius);
        if square > 0.0 {
            let half_chord = sqrtf(square);
            let entry = along - half_chord;
            let distance = if entry > NEAREST {
                entry
            } else {
                along + half_chord
            };
            if distance > NEAREST && distance < limit {
                first = Some(sphere);
                limit = distance;
            }
        }
    };
    // nvcc unrolls such a loop four times by itself, and LLVM does not.
    let (groups, rest) = spheres.as_chunks::<4>();
    for group in groups {
        group.iter().for_each(&mut test);
    }
    rest.iter().for_each(test);
    first.map(|sphere| (sphere, limit))
}

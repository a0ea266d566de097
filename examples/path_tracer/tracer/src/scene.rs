//! What is in the picture. Only the host runs this.

use crate::{Camera, GLASS, MATTE, METAL, Sphere};
use glam::{Quat, Vec3};

const SMALL_SPHERES: u32 = 60;
/// In radians. Seeds that are this far apart fill a sunflower's head evenly.
const GOLDEN_ANGLE: f32 = 2.399_963;
const GROUND_RADIUS: f32 = 200.0;
const COLORS: [[f32; 3]; 4] = [
    [0.80, 0.22, 0.08],
    [0.18, 0.48, 0.06],
    [0.90, 0.66, 0.16],
    [0.10, 0.24, 0.55],
];

/// A camera for a picture that is twice as wide as it is high.
pub fn camera(width: u32, samples: u32) -> Camera {
    let height = width.div_ceil(2);
    let eye = Vec3::new(0.0, 3.4, 11.0);
    let ahead = (Vec3::new(0.0, 0.35, 0.0) - eye).normalize();
    let right = ahead.cross(Vec3::Y).normalize() * (0.9 / width as f32);
    let down = ahead.cross(right);
    Camera {
        eye: eye.into(),
        corner: (ahead - (right * width as f32 + down * height as f32) / 2.0).into(),
        right: right.into(),
        down: down.into(),
        width,
        height,
        samples,
    }
}

/// The ground, three large spheres, and a spiral of small ones around those.
pub fn spheres() -> impl Iterator<Item = Sphere> {
    let ground = Sphere {
        center: [0.0, -GROUND_RADIUS, 0.0],
        radius: GROUND_RADIUS,
        color: [0.55; 3],
        material: MATTE,
    };
    let large = [
        resting(Vec3::new(-1.75, 0.0, -0.3), 0.9, COLORS[0], MATTE),
        resting(Vec3::new(0.0, 0.0, 1.0), 0.9, [1.0; 3], GLASS),
        resting(Vec3::new(1.6, 0.0, -0.6), 1.1, [0.85, 0.8, 0.7], METAL),
    ];
    let small = (0..SMALL_SPHERES).map(|index| {
        let turn = Quat::from_rotation_y(index as f32 * GOLDEN_ANGLE);
        let place = turn * Vec3::X * (3.0 + 0.05 * index as f32);
        let color = COLORS[index as usize % COLORS.len()];
        match index % 7 {
            0 => resting(place, 0.25, [1.0; 3], GLASS),
            1 | 4 => resting(place, 0.25, color, METAL),
            _ => resting(place, 0.25, color, MATTE),
        }
    });
    [ground].into_iter().chain(large).chain(small)
}

/// A sphere that lies on the ground, below `place`.
fn resting(place: Vec3, radius: f32, color: [f32; 3], material: u32) -> Sphere {
    let core = Vec3::NEG_Y * GROUND_RADIUS;
    Sphere {
        center: (core + (place - core).normalize() * (GROUND_RADIUS + radius)).into(),
        radius,
        color,
        material,
    }
}

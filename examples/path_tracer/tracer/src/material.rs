//! Where a ray goes when it meets a surface.

use glam::Vec3;
use libm::sqrtf;
use rand::RngExt;
use rand_pcg::Pcg32;

pub const MATTE: u32 = 0;
pub const METAL: u32 = 1;
pub const GLASS: u32 = 2;

const ROUGHNESS: f32 = 0.04;
const REFRACTIVE_INDEX: f32 = 1.5;
/// How much glass reflects of a ray that meets it head on.
const LEAST_REFLECTION: f32 = 0.04;

/// `normal` points out of the sphere. The result can have any length.
pub fn scatter(material: u32, direction: Vec3, normal: Vec3, random: &mut Pcg32) -> Vec3 {
    if material == GLASS {
        return through_glass(direction, normal, random);
    }
    let stray = any_direction(random);
    if material == METAL {
        direction.reflect(normal) + stray * ROUGHNESS
    } else {
        // Just short of 1, so that the two never cancel.
        normal + stray * 0.999
    }
}

fn any_direction(random: &mut Pcg32) -> Vec3 {
    loop {
        let point = Vec3::new(random.random(), random.random(), random.random()) * 2.0 - 1.0;
        if (1e-6..1.0).contains(&point.length_squared()) {
            return point.normalize();
        }
    }
}

fn through_glass(direction: Vec3, outward: Vec3, random: &mut Pcg32) -> Vec3 {
    let (normal, ratio) = if direction.dot(outward) < 0.0 {
        (outward, 1.0 / REFRACTIVE_INDEX)
    } else {
        (-outward, REFRACTIVE_INDEX)
    };
    let cosine = -direction.dot(normal);
    let square = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
    // Schlick's approximation.
    let grazing = 1.0 - cosine;
    let fifth = grazing * grazing * grazing * grazing * grazing;
    let reflection = LEAST_REFLECTION + (1.0 - LEAST_REFLECTION) * fifth;
    if square < 0.0 || random.random::<f32>() < reflection {
        direction.reflect(normal)
    } else {
        direction * ratio + normal * (ratio * cosine - sqrtf(square))
    }
}

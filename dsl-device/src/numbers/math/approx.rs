//! The hardware's approximations, under their own names.
//!
//! Each is one PTX instruction for the special function unit, so only a kernel can call it. All but
//! [`tanh`] flush subnormal inputs and results to zero. The errors are those of the PTX ISA. The
//! simulator rounds the exact result instead, so it is more accurate than a card.

use warpsmith_macros::{device, ptx};

/// 2 to the power `x`, within 2 ULP of the rounded result.
///
/// `ex2.approx.ftz.f32`, on every architecture.
#[doc(alias("ex2.approx", "__expf"))]
#[device]
#[must_use]
pub fn exp2(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("ex2.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// The logarithm to base 2, with an absolute error of 2^-22 between 0.5 and 2, and that relative
/// error elsewhere.
///
/// `lg2.approx.ftz.f32`, on every architecture.
#[doc(alias("lg2.approx", "__log2f"))]
#[device]
#[must_use]
pub fn log2(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("lg2.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// The sine, with an absolute error of 2^-20 within ±2π, which grows beyond.
///
/// `sin.approx.ftz.f32`, on every architecture.
#[doc(alias("sin.approx", "__sinf"))]
#[device]
#[must_use]
pub fn sin(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("sin.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// The cosine, with an absolute error of 2^-20 within ±2π, which grows beyond.
///
/// `cos.approx.ftz.f32`, on every architecture.
#[doc(alias("cos.approx", "__cosf"))]
#[device]
#[must_use]
pub fn cos(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("cos.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// The hyperbolic tangent, with a relative error of 2^-11.
///
/// `tanh.approx.f32`, from `sm_75`.
#[doc(alias("tanh.approx"))]
#[device]
#[must_use]
pub fn tanh(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!(
            "tanh.approx.f32 {}, {};",
            out(reg) result,
            in(reg) x,
            options(pure, nomem, divergent, arch = "sm_75", ptx = "7.0"),
        );
    }
    result
}

/// `1 / x`, within 1 ULP of the rounded result.
///
/// `rcp.approx.ftz.f32`, on every architecture.
#[doc(alias("rcp.approx"))]
#[device]
#[must_use]
pub fn recip(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("rcp.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// The square root, with a relative error of 2^-23.
///
/// `sqrt.approx.ftz.f32`, on every architecture.
#[device]
#[must_use]
pub fn sqrt(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("sqrt.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// `1 / x.sqrt()`, with a relative error of 2^-22.9.
///
/// `rsqrt.approx.ftz.f32`, on every architecture.
#[doc(alias("rsqrt.approx", "rsqrtf"))]
#[device]
#[must_use]
pub fn rsqrt(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("rsqrt.approx.ftz.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// `x / y`, within 2 ULP of the rounded result. A `y` beyond ±2^126 counts as infinite.
///
/// `div.approx.ftz.f32`, on every architecture.
#[doc(alias("div.approx", "__fdividef"))]
#[device]
#[must_use]
pub fn div(x: f32, y: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from others.
    unsafe {
        ptx!(
            "div.approx.ftz.f32 {}, {}, {};",
            out(reg) result,
            in(reg) x,
            in(reg) y,
            options(pure, nomem, divergent),
        );
    }
    result
}

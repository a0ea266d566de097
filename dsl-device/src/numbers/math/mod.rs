//! The float functions. The compiler inlines them where a kernel calls `std`'s methods.
//!
//! Those in this folder are for `f32`, and build on the hardware's approximations. The rest are in
//! `portable`.

pub mod approx;
mod arithmetic;
mod exponential;
mod logarithm;
mod portable;
mod power;
mod remainder;
mod trigonometry;

use warpsmith_core::TypeRef;
use warpsmith_core::probe::function_item;

/// Finds the function behind a method, by a name such as `exp_f32` or `fast_exp_f32`.
#[doc(hidden)]
pub fn function(name: &str) -> Option<TypeRef> {
    macro_rules! item {
        ($function:path) => {
            function_item($function, $function as *const ())
        };
    }
    macro_rules! portable {
        ($($module:ident: $($function:ident)*;)*) => {
            match name.rsplit_once('_')? {
                $($(
                    (stringify!($function), "f32") => item!(portable::$module::$function::<f32>),
                    (stringify!($function), "f64") => item!(portable::$module::$function::<f64>),
                )*)*
                _ => return None,
            }
        };
    }
    Some(match name {
        "rem_f32" => item!(remainder::rem_f32),
        "rem_f64" => item!(remainder::rem_f64),
        "exp_f32" => item!(exponential::exp),
        "exp2_f32" => item!(exponential::exp2),
        "tanh_f32" => item!(exponential::tanh),
        "ln_f32" => item!(logarithm::ln),
        "log2_f32" => item!(logarithm::log2),
        "sin_f32" => item!(trigonometry::sin),
        "cos_f32" => item!(trigonometry::cos),
        "powf_f32" => item!(power::powf),
        "powi_f32" => item!(power::powi_f32),
        "powi_f64" => item!(power::powi_f64),
        "fast_exp_f32" => item!(exponential::fast_exp),
        "fast_exp2_f32" => item!(approx::exp2),
        "fast_tanh_f32" => item!(approx::tanh),
        "fast_ln_f32" => item!(logarithm::fast_ln),
        "fast_log2_f32" => item!(approx::log2),
        "fast_sin_f32" => item!(approx::sin),
        "fast_cos_f32" => item!(approx::cos),
        "fast_powf_f32" => item!(power::fast_powf),
        _ => portable! {
            exponential: exp exp2 exp_m1 powf sinh cosh tanh;
            logarithm: ln log2 log10 ln_1p asinh acosh atanh;
            trigonometry: sin cos tan;
            inverse: asin acos atan atan2;
            roots: cbrt hypot;
        },
    })
}

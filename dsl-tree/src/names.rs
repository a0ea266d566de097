//! Names from `core` that the macros must treat specially. The compiler gives them their meaning.

/// Inherent methods of numbers. In the probe they are looked up on a wrapper first, so that they win over a user's
/// trait with a method of the same name, as they do in the original.
const NUMBER_METHODS: &str = "abs abs_diff acos acosh asin asinh atan atan2 atanh cbrt ceil checked_abs checked_add \
    checked_div checked_mul checked_neg checked_rem checked_shl checked_shr checked_sub clamp copysign cos cosh \
    count_ones count_zeros div_ceil div_euclid exp exp2 exp_m1 floor fract hypot ilog2 is_finite is_infinite \
    is_multiple_of is_nan is_negative is_normal is_positive is_power_of_two is_sign_negative is_sign_positive \
    leading_ones leading_zeros ln ln_1p log log10 log2 max midpoint min mul_add next_multiple_of next_power_of_two \
    overflowing_add overflowing_mul overflowing_neg overflowing_sub pow powf powi recip rem_euclid reverse_bits \
    rotate_left rotate_right round round_ties_even saturating_abs saturating_add saturating_mul saturating_neg \
    saturating_sub signum sin sin_cos sinh sqrt swap_bytes tan tanh to_be_bytes to_bits to_degrees to_f32 to_f64 \
    to_le_bytes to_ne_bytes to_radians total_cmp trailing_ones trailing_zeros trunc unsigned_abs wrapping_abs \
    wrapping_add wrapping_add_signed wrapping_div wrapping_mul wrapping_neg wrapping_pow wrapping_rem wrapping_shl \
    wrapping_shr wrapping_sub cast_signed cast_unsigned checked_add_signed checked_ilog2 \
    checked_next_power_of_two checked_pow isqrt overflowing_pow overflowing_shl overflowing_shr saturating_add_signed \
    saturating_div saturating_pow ilog ilog10";

/// Other functions that are called through a type or a trait, as in `u32::from` or `Add::add`.
const ASSOCIATED_FUNCTIONS: &str = "add add_assign bitand bitor bitxor clone cmp default div eq from from_be_bytes \
    from_bits from_f32 from_le_bytes from_ne_bytes ge gt into into_iter is_empty is_err is_none is_ok is_some le len \
    lt mul mul_assign ne neg next not ok partial_cmp rem shl shr sub sub_assign try_from try_into unwrap";

const FREE_FUNCTIONS: &str = "align_of assert_unchecked copy copy_nonoverlapping drop empty eq from_fn from_mut \
    from_raw_parts from_raw_parts_mut from_ref max min null null_mut once read read_unaligned read_volatile repeat \
    replace size_of spin_loop successors swap take transmute unreachable_unchecked write write_unaligned \
    write_volatile zip";

const PRIMITIVES: &str = "bool char f16 bf16 f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

fn among(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

pub fn is_number_method(name: &str) -> bool {
    among(NUMBER_METHODS, name)
}

pub fn is_associated_function(name: &str) -> bool {
    is_number_method(name) || among(ASSOCIATED_FUNCTIONS, name)
}

pub fn is_free_function(name: &str) -> bool {
    among(FREE_FUNCTIONS, name)
}

pub fn is_primitive(name: &str) -> bool {
    among(PRIMITIVES, name)
}

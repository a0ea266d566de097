//! Names from `core` that the macros go by. None decides what a program means: a name only selects
//! which questions the probe puts to rustc, and `#[core_methods]` checks that each method which
//! needs one is listed.

/// The inherent methods of numbers that device code can call.
const NUMBER_METHODS: &str = "\
    abs abs_diff acos acosh asin asinh atan atan2 atanh borrowing_sub carrying_add carrying_mul carrying_mul_add \
    cast_signed cast_unsigned cbrt ceil checked_abs checked_add checked_add_signed checked_add_unsigned checked_div \
    checked_div_euclid checked_ilog checked_ilog10 checked_ilog2 checked_isqrt checked_mul checked_neg \
    checked_next_multiple_of checked_next_power_of_two checked_pow checked_rem checked_rem_euclid checked_shl \
    checked_shr checked_signed_diff checked_sub checked_sub_signed checked_sub_unsigned clamp classify copysign cos \
    cosh count_ones count_zeros div_ceil div_euclid exp exp2 exp_m1 floor fract hypot ilog ilog10 ilog2 is_finite \
    is_infinite is_multiple_of is_nan is_negative is_normal is_positive is_power_of_two is_sign_negative \
    is_sign_positive is_subnormal isqrt leading_ones leading_zeros ln ln_1p log log10 log2 max midpoint min mul_add \
    next_down next_multiple_of next_power_of_two next_up overflowing_abs overflowing_add overflowing_add_signed \
    overflowing_add_unsigned overflowing_div overflowing_div_euclid overflowing_mul overflowing_neg overflowing_pow \
    overflowing_rem overflowing_rem_euclid overflowing_shl overflowing_shr overflowing_sub overflowing_sub_signed \
    overflowing_sub_unsigned pow powf powi recip rem_euclid reverse_bits rotate_left rotate_right round \
    round_ties_even saturating_abs saturating_add saturating_add_signed saturating_add_unsigned saturating_div \
    saturating_mul saturating_neg saturating_pow saturating_sub saturating_sub_signed saturating_sub_unsigned signum \
    sin sin_cos sinh sqrt strict_abs strict_add strict_add_signed strict_add_unsigned strict_div strict_div_euclid \
    strict_mul strict_neg strict_pow strict_rem strict_rem_euclid strict_shl strict_shr strict_sub strict_sub_signed \
    strict_sub_unsigned swap_bytes tan tanh to_be to_be_bytes to_bits to_degrees to_f32 to_f64 to_int_unchecked \
    to_le to_le_bytes to_ne_bytes to_radians total_cmp trailing_ones trailing_zeros trunc unbounded_shl \
    unbounded_shr unchecked_add unchecked_mul unchecked_neg unchecked_shl unchecked_shr unchecked_sub unsigned_abs \
    wrapping_abs wrapping_add wrapping_add_signed wrapping_add_unsigned wrapping_div wrapping_div_euclid \
    wrapping_mul wrapping_neg wrapping_pow wrapping_rem wrapping_rem_euclid wrapping_shl wrapping_shr wrapping_sub \
    wrapping_sub_signed wrapping_sub_unsigned";

/// The methods of `core`'s traits that device code can call.
const TRAIT_METHODS: &str = "\
    all any as_mut as_ref by_ref chain clamp clone clone_from cloned cmp collect copied count cycle enumerate eq \
    filter filter_map find find_map flat_map flatten fold for_each fuse ge gt inspect into into_iter is_sorted \
    is_sorted_by is_sorted_by_key last le len lt map map_while max max_by max_by_key min min_by min_by_key ne next \
    next_back nth nth_back partial_cmp peekable position product reduce rev rfind rfold rposition scan size_hint \
    skip skip_while step_by sum take take_while try_fold try_for_each try_into try_rfold zip";

pub const PRIMITIVES: &str =
    "bool char f16 bf16 f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

fn among(list: &str, name: &str) -> bool {
    list.match_indices(name).any(|(at, _)| {
        (at == 0 || list.as_bytes()[at - 1] == b' ')
            && list
                .as_bytes()
                .get(at + name.len())
                .is_none_or(|next| *next == b' ')
    })
}

pub fn is_number_method(name: &str) -> bool {
    among(NUMBER_METHODS, name)
}

pub fn is_trait_method(name: &str) -> bool {
    among(TRAIT_METHODS, name)
}

pub fn is_primitive(name: &str) -> bool {
    among(PRIMITIVES, name)
}

/// Whether `core` has a function of this name that makes a value of a type which its arguments do
/// not show.
pub fn needs_result_type(name: &str) -> bool {
    among("default null null_mut transmute uninit zeroed", name)
}

/// Whether `owner::name(…)` is likely to allocate, so that its result's type is worth checking
/// before the kernel runs.
pub fn allocates(owner: &str, name: &str) -> bool {
    matches!(owner, "Box" | "Vec" | "String" | "Rc" | "Arc")
        && matches!(name, "new" | "from" | "with_capacity")
}

/// Whether a type of this name is atomic, so that a kernel's `&` to it is not read-only.
pub fn is_atomic(name: &str) -> bool {
    let names = "Atomic AtomicU32 AtomicI32 AtomicU64 AtomicI64 AtomicUsize AtomicIsize";
    among(names, name)
}

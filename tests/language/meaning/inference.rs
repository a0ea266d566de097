//! The types that rustc infers, which the probe must not change.

use warpsmith::prelude::*;

/// A call with no arguments gives a number that nothing else types. Rust makes it an `i32`, not a
/// `usize`.
mod nullary_forces_usize {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        let n = if x > 3 { 1 } else { Default::default() };
        (n - 2) as f64 as i64
    }

    agrees!(case);
}

/// The result's type reaches `fold`'s seed. Rust knows that `a` is a `u32`, and calls the inherent
/// `pow`.
mod expected_type_picks_method {
    use warpsmith::prelude::*;

    #[device]
    trait P {
        fn pow(self, n: u32) -> Self;
    }
    #[device]
    impl P for u32 {
        fn pow(self, n: u32) -> u32 {
            self + n
        }
    }
    #[device]
    impl P for i32 {
        fn pow(self, n: u32) -> i32 {
            self + n as i32
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        let r: u32 = (0..2).fold(2, |a, _| a.pow(3));
        r as i64
    }

    agrees!(case);
}

/// The result's type coerces `fold`'s seed. Rust compares two pointers, not the numbers behind
/// them.
mod expected_type_coerces_seed {
    use warpsmith::prelude::*;

    #[device]
    fn case(x: u32) -> i64 {
        let a = [x, x];
        let mut same = false;
        let (p, q) = (&a[0], &a[1]);
        let r: *const u32 = (0..1).fold(p, |acc, _| {
            same = acc == q;
            acc
        });
        same as i64
    }

    agrees!(case);
}

/// A method returns its argument's type through an alias. Rust coerces the argument to a slice
/// first.
mod expected_type_through_alias {
    use warpsmith::prelude::*;

    #[device]
    trait Tag {
        fn tag(&self) -> i64;
    }
    #[device]
    impl Tag for &[u32] {
        fn tag(&self) -> i64 {
            1
        }
    }
    #[device]
    impl Tag for &[u32; 3] {
        fn tag(&self) -> i64 {
            2
        }
    }
    type Id<T> = T;
    #[device]
    struct L(i64);
    #[device]
    impl L {
        fn log<T: Tag>(&mut self, v: T) -> Id<T> {
            self.0 = Tag::tag(&v);
            v
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        let mut l = L(0);
        let a = [x, 2, 3];
        let r: &[u32] = l.log(&a);
        l.0
    }

    agrees!(case);
}

/// An `impl` refines a trait's `-> impl Iterator` to a struct. Rust calls that struct's marked
/// inherent `count`.
mod refined_impl_trait {
    use warpsmith::prelude::*;

    #[device]
    struct C(u32);
    #[device]
    impl Iterator for C {
        type Item = u32;
        fn next(&mut self) -> Option<u32> {
            if self.0 == 0 {
                None
            } else {
                self.0 -= 1;
                Some(1)
            }
        }
    }
    #[device]
    impl C {
        fn count(self) -> usize {
            99
        }
    }
    #[device]
    trait M {
        fn items(&self) -> impl Iterator<Item = u32>;
    }
    #[device]
    impl M for u32 {
        fn items(&self) -> C {
            C(*self)
        }
    }
    #[device]
    fn case(x: u32) -> i64 {
        x.items().next(); // refused: here
        x.items().count() as i64
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]) as u32;
        } => "names the type that its trait returns" at ["here"];
    }
}

agree! {
    /// The seed's type is known inside the closure only from the result's.
    fn result_types_a_seed(a: f32, b: f32) -> f32 {
        [a, b, 1.0].iter().fold(0.5, |most, &item| most.max(item.abs() + 1.0))
    }

    fn result_makes_an_argument_a_slice(is_some: bool) -> usize {
        let items: Option<&[u8]> = is_some.then_some(&[1, 2, 3]);
        items.map_or(0, |items| items.len())
    }
}

/// The result's type reaches `fold`'s seed through `!`. Rust knows that `bits` is a `u32`, and
/// calls the inherent `pow`.
mod expected_type_through_not {
    use warpsmith::prelude::*;

    #[device]
    trait Power {
        fn pow(self, exponent: u32) -> Self;
    }

    #[device]
    impl Power for u32 {
        fn pow(self, exponent: u32) -> u32 {
            self + exponent
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        !(0..2).fold(3, |bits, _| bits.pow(value)) // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "number's own `pow`" at ["here"];
    }
}

/// An `impl` for a tuple refines `-> impl Iterator` to a struct. Rust calls that struct's marked
/// inherent `count`.
mod refined_on_tuple {
    use warpsmith::prelude::*;

    #[device]
    struct Countdown(u32);

    #[device]
    impl Iterator for Countdown {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0 = self.0.checked_sub(1)?;
            Some(self.0)
        }
    }

    #[device]
    impl Countdown {
        fn count(self) -> usize {
            1000
        }
    }

    #[device]
    trait Source {
        fn items(&self) -> impl Iterator<Item = u32>;
    }

    #[device]
    impl Source for (u32, u32) {
        fn items(&self) -> Countdown {
            Countdown(self.0 + self.1)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        (value, 1u32).items().count() as u32 // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "names the type that its trait returns" at ["here"];
    }
}

/// Rust takes the type of `x` from the `impl Fn(f32)` that the function returns.
mod returned_closure_has_no_parameter_types {
    use warpsmith::prelude::*;

    #[device]
    fn scaled_relu(scale: f32) -> impl Fn(f32) -> f32 {
        move |x| (x * scale).max(0.0)
    }

    #[device]
    fn case(value: u32) -> u32 {
        scaled_relu(2.0)(value as f32) as u32
    }

    agrees!(case);
}

/// Rust lets a pattern leave out a variant that cannot exist, here `Err(Infallible)`.
mod empty_variant_needs_an_arm {
    use warpsmith::prelude::*;

    #[device]
    fn case(value: u32) -> u32 {
        let Ok(wide) = u64::try_from(value);
        wide as u32
    }

    agrees!(case);
}

/// Rust passes an argument's expected signature to a closure at the end of a block that declares a
/// constant.
mod closure_ends_block_with_item {
    use warpsmith::prelude::*;

    #[device]
    fn apply(function: impl Fn(u32) -> u32) -> u32 {
        function(2)
    }

    #[device]
    fn case(value: u32) -> u32 {
        apply({
            const LIMIT: u32 = 5;
            let floor = value.min(LIMIT);
            move |number| number.max(floor)
        })
    }

    agrees!(case);
}

/// Rust returns a closure as `impl Field<T>`, where `T` is a parameter of the function.
mod opaque_generic_trait_holds_closure {
    use warpsmith::prelude::*;

    #[device]
    trait Field<T> {
        fn at(&self, point: T) -> T;
    }

    #[device]
    impl<T, F: Fn(T) -> T> Field<T> for F {
        fn at(&self, point: T) -> T {
            self(point)
        }
    }

    #[device]
    fn ball<T: Scalar>(radius: T) -> impl Field<T> {
        move |point: T| point - radius
    }

    #[device]
    fn case(value: u32) -> u32 {
        ball(1u32).at(value)
    }

    agrees!(case);
}

/// A `DeviceType` bound names a struct with a `u8`. Rust infers nothing from it, so the literal is
/// an `i32`.
mod bound_forces_literal {
    use warpsmith::prelude::*;

    #[device]
    struct Pair<A, B>(A, B);

    #[device]
    fn total<T>(first: T) -> u32
    where
        Pair<T, u8>: DeviceType,
    {
        let pair = Pair(first, 200); // refused: here
        (pair.1 + 100) as u32
    }

    #[device]
    fn case(value: u32) -> u32 {
        total(value)
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust infers `i32`" at ["here"];
    }
}

/// An unmarked trait for an array is what types its literals. Rust calls it before it tries the
/// slice.
mod earlier_trait_decides_literal {
    use warpsmith::prelude::*;

    trait Packed {
        fn total(&self) -> u32;
    }

    impl Packed for [u8; 2] {
        fn total(&self) -> u32 {
            u16::from_le_bytes(*self).into()
        }
    }

    #[device]
    trait Summed {
        fn total(&self) -> u32;
    }

    #[device]
    impl Summed for [u32] {
        fn total(&self) -> u32 {
            self[0] + self[1]
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        [1, 2].total() + value // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust infers `u8`" at ["here"];
    }
}

/// `{:?}` needs `Debug`, which only `Byte<u8>` has. Rust makes the literal a `u8`.
mod format_bound_infers {
    use warpsmith::prelude::*;

    #[device]
    struct Byte<T>(T);

    impl std::fmt::Debug for Byte<u8> {
        fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            write!(out, "{:#x}", self.0)
        }
    }

    const IS_VERBOSE: bool = false;

    #[device]
    fn case(value: u32) -> u32 {
        let byte = Byte(0); // refused: here
        if IS_VERBOSE {
            println!("{byte:?}");
        }
        !byte.0 as u32 + value
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust infers `u8`" at ["here"];
    }
}

/// The expected type reaches the operand of `-` as a hint. Rust makes the literal a `u64`.
mod hint_through_negation {
    use warpsmith::prelude::*;

    #[device]
    struct Fixed<T>(T);

    #[device]
    impl<T> std::ops::Neg for Fixed<T> {
        type Output = Fixed<u64>;

        fn neg(self) -> Fixed<u64> {
            Fixed(size_of::<T>() as u64)
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        let negated: Fixed<u64> = -Fixed(1); // refused: here
        negated.0 as u32 + value
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust infers `u64`" at ["here"];
    }
}

/// An unmarked inherent method is what types the receiver's literals. Rust makes them `f32`, and
/// calls it.
mod namesake_decides_literal {
    use warpsmith::prelude::*;

    #[device]
    struct Point<T>(T, T);

    impl Point<f32> {
        fn length(&self) -> u32 {
            self.0.hypot(self.1) as u32
        }
    }

    #[device]
    trait Length {
        fn length(&self) -> u32;
    }

    #[device]
    impl Length for Point<f64> {
        fn length(&self) -> u32 {
            (self.0 + self.1) as u32
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Point(3.0, 4.0).length() * value // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust infers `f32`" at ["here"];
    }
}

/// `[item; 2]` needs `Copy`, which only `Byte<u8>` has. Rust makes the literal a `u8`.
mod repeat_needs_copy {
    use warpsmith::prelude::*;

    #[device]
    struct Byte<T>(T);

    impl Clone for Byte<u8> {
        fn clone(&self) -> Self {
            *self
        }
    }

    impl Copy for Byte<u8> {}

    #[device]
    fn case(value: u32) -> u32 {
        let bytes = [Byte(0); 2];
        (!bytes[1].0) as u32 + value
    }

    agrees!(case);
}

/// An unmarked inherent method is what types the receiver, which has no number in it. Rust calls
/// that method.
mod namesake_decides_receiver {
    use std::marker::PhantomData;
    use warpsmith::prelude::*;

    #[device]
    struct Unit<T>(PhantomData<T>);

    impl Unit<f32> {
        fn bits(&self) -> u32 {
            32
        }
    }

    #[device]
    trait Bits {
        fn bits(&self) -> u32;
    }

    #[device]
    impl Bits for Unit<f64> {
        fn bits(&self) -> u32 {
            64
        }
    }

    #[device]
    fn case(value: u32) -> u32 {
        Unit(PhantomData).bits() + value // refused: here
    }

    refused! {
        fn is_refused(out) {
            out[0] = case(out[0]);
        } => "Rust infers `Unit<f32>`" at ["here"];
    }
}

/// Only a `Copy` bound decides the type of `const { 100 }`. Rust adds as `u8` and wraps.
mod const_block_number {
    use warpsmith::prelude::*;
    #[device]
    struct Cell<T>(T);
    impl Clone for Cell<u8> {
        fn clone(&self) -> Self {
            *self
        }
    }
    impl Copy for Cell<u8> {}
    #[device]
    fn case(value: u32) -> u32 {
        let [Cell(a), Cell(b)] = [Cell(const { 100 }); 2];
        (a + b + a) as u32 + value
    }

    agrees!(case);
}

/// Only a literal pattern and a `Copy` bound decide the type of a number. Rust takes `u8`.
mod pattern_number {
    use warpsmith::prelude::*;
    #[device]
    struct Cell<T>(T);
    impl Clone for Cell<u8> {
        fn clone(&self) -> Self {
            *self
        }
    }
    impl Copy for Cell<u8> {}
    #[device]
    fn case(value: u32) -> u32 {
        let zero = Default::default();
        let 0 = zero else { return value };
        let _pair = [Cell(zero); 2];
        (!zero) as u32
    }

    agrees!(case);
}

/// A `Copy` bound tells rustc early that a number is `u8`, so Rust calls `u8::pow`.
mod pending_pow {
    use warpsmith::prelude::*;
    #[device]
    struct Cell<T>(T);
    impl Clone for Cell<u8> {
        fn clone(&self) -> Self {
            *self
        }
    }
    impl Copy for Cell<u8> {}
    #[device]
    trait Power: Sized {
        fn pow(self, _exponent: u32) -> Self {
            self
        }
    }
    #[device]
    impl<T> Power for T {}
    #[device]
    fn case(value: u32) -> u32 {
        let base = 2;
        let _copy = Some(&Cell(base)).copied();
        let power: u8 = base.pow(value);
        power as u32
    }

    agrees!(case);
}

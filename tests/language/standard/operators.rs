//! The methods of `core::ops`, called by name. Which one a call means depends on what is in scope.

use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy)]
struct Offset(i32);

#[device]
impl std::ops::Add for Offset {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        let sum: Self::Output = Self(self.0.add(other.0));
        sum
    }
}

#[device]
impl std::ops::Mul for Offset {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.mul(other.0)
    }
}

#[device]
impl Offset {
    /// The trait's comes first, where that is in scope.
    fn add(&self, other: Self) -> Self {
        Self(self.0 - other.0)
    }

    /// This comes first everywhere.
    fn mul(self, factor: i32) -> Self {
        Self(self.0 * factor + 1)
    }
}

#[device]
trait Ring {
    fn sub(self, other: Self) -> Self;
}

#[device]
impl Ring for u32 {
    fn sub(self, other: Self) -> Self {
        self ^ other
    }
}

#[device]
fn by_bounds<T: std::ops::Neg<Output = T> + std::ops::MulAssign, R: Ring>(
    mut a: T,
    b: T,
    r: [R; 2],
) -> (T, R) {
    let [first, second] = r;
    a.mul_assign(b.neg());
    (a, first.sub(second))
}

agree! {
    fn a_trait_that_is_not_in_scope_is_passed_over(a: i32, b: u32) {
        let inner = {
            use std::ops::Rem;
            b.rem(7)
        };
        (unimported(a, b), by_bounds(a, 3, [b, 5]), inner, (Offset(a) * Offset(3)).0)
    }
}

#[device]
fn unimported(a: i32, b: u32) -> (i32, u32) {
    (Offset(a).add(Offset(9)).0, b.sub(9))
}

mod imported {
    use super::Offset;
    use std::ops::*;
    use warpsmith::prelude::*;

    #[device]
    fn span(range: impl RangeBounds<usize>) -> (usize, Option<usize>) {
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(start) => start + 100,
            Bound::Unbounded => 200,
        };
        let end = match range.end_bound().cloned().map(|end| end * 2) {
            Bound::Included(end) => Some(end + 1),
            Bound::Excluded(end) => Some(end),
            Bound::Unbounded => None,
        };
        (start, end)
    }

    agree! {
        fn operators_are_methods(a: i32, b: i32) {
            let mut values = [a, b, 5];
            values.index_mut(2).shl_assign(b);
            values[0].bitxor_assign(&b);
            SubAssign::sub_assign(&mut values[1], 3);
            (
                (a.add(b).mul(3), (&a).sub(&b), a.div(b), a.rem(b), 1i32.shr(b), a.neg().not()),
                ((a > 0).bitor(b > 0).not(), (a as f32).div(2.5), a.bitand(b)),
                (Offset(a).add(Offset(b)).0, (&Offset(a)).add(Offset(b)).0, Offset(a).mul(b).0),
                values.index(1..).len(),
                values.map(Neg::neg),
            )
        }

        fn ranges_have_bounds(a: u8, b: u8) {
            let [a, b] = [a, b].map(|end| usize::from(end % 6));
            let pair = (Bound::Excluded(a), if b == 5 { Bound::Unbounded } else { Bound::Included(b) });
            (
                [span(a..b), span(a..=b), span(a..), span(..=b), span(..), span(&a..&b), span(pair)],
                [1, 2, 3, 4].get(pair).map(|part| part.iter().sum::<u8>()),
                ((..=a).contains(&b), (a..=b).into_inner()),
            )
        }
    }
}

/// Every type has this `add`, the one that a probe asks about the scope included.
mod blanket {
    use warpsmith::prelude::*;

    #[device]
    trait Second: Sized {
        fn add(&self, other: Self) -> Self {
            other
        }
    }

    impl<T> Second for T {}

    agree! {
        fn a_blanket_namesake_is_not_the_operator(a: u8) -> u8 {
            a.add(7)
        }
    }
}

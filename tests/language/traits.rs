//! Generics, traits and operators on users' types.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Add, AddAssign, BitOr, Index, IndexMut, Mul, Neg, Not, Shl, Sub};
use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Pair<T>(T, T);

#[device]
impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[device]
impl<T: Sub<Output = T> + Copy> Sub<&Pair<T>> for &Pair<T> {
    type Output = Pair<T>;

    fn sub(self, other: &Pair<T>) -> Pair<T> {
        Pair(self.0 - other.0, self.1 - other.1)
    }
}

#[device]
impl<T: Mul<Output = T> + Copy> Mul<T> for Pair<T> {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }
}

#[device]
impl Mul<Pair<f32>> for f32 {
    type Output = f32;

    fn mul(self, pair: Pair<f32>) -> f32 {
        self * pair.0 - pair.1
    }
}

#[device]
impl<T: AddAssign> AddAssign for Pair<T> {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
        self.1 += other.1;
    }
}

#[device]
impl<T: Neg> Neg for Pair<T> {
    type Output = Pair<T::Output>;

    fn neg(self) -> Self::Output {
        Pair(-self.1, -self.0)
    }
}

#[device]
impl<T: Copy> From<T> for Pair<T> {
    fn from(value: T) -> Self {
        Self(value, value)
    }
}

#[device]
impl<T: Add<Output = T> + Default> std::iter::Sum for Pair<T> {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::default(), Add::add)
    }
}

#[device]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
enum Rank {
    Low(u8),
    #[default]
    Middle,
    High {
        by: i8,
    },
}

/// Nothing about it is structural.
#[device]
struct Odd(u32);

#[device]
impl Clone for Odd {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[device]
impl Default for Odd {
    fn default() -> Self {
        Self(42)
    }
}

#[device]
impl PartialEq for Odd {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 2 == other.0 % 2
    }
}

#[device]
impl PartialEq<u32> for Odd {
    fn eq(&self, other: &u32) -> bool {
        self.0 == other + 1
    }
}

#[device]
impl PartialOrd for Odd {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 != 3).then(|| (other.0 % 2).cmp(&(self.0 % 2)))
    }
}

#[device]
impl Not for Odd {
    type Output = bool;

    fn not(self) -> bool {
        self.0 == 1
    }
}

#[device]
impl Shl<u8> for Odd {
    type Output = u32;

    fn shl(self, by: u8) -> u32 {
        self.0 + u32::from(by)
    }
}

#[device]
impl Shl<i64> for Odd {
    type Output = u32;

    fn shl(self, by: i64) -> u32 {
        self.0 - by as u32
    }
}

#[device]
impl BitOr<Option<u8>> for Odd {
    type Output = u8;

    fn bitor(self, other: Option<u8>) -> u8 {
        other.unwrap_or(self.0 as u8)
    }
}

#[device]
impl From<Odd> for u64 {
    fn from(odd: Odd) -> u64 {
        u64::from(odd.0) << 8
    }
}

#[device]
impl TryFrom<u8> for Odd {
    type Error = u8;

    fn try_from(value: u8) -> Result<Self, u8> {
        if value % 2 == 1 {
            Ok(Self(value.into()))
        } else {
            Err(value / 2)
        }
    }
}

#[device]
#[derive(Clone, Default, PartialEq, PartialOrd)]
struct Holder {
    odd: Odd,
    more: (Option<Odd>, [Odd; 2]),
}

#[device]
struct Matrix<T, const ROWS: usize, const COLUMNS: usize>([[T; COLUMNS]; ROWS]);

#[device]
impl<T, const ROWS: usize, const COLUMNS: usize> Index<(usize, usize)>
    for Matrix<T, ROWS, COLUMNS>
{
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.0[row][column]
    }
}

#[device]
impl<T, const ROWS: usize, const COLUMNS: usize> IndexMut<(usize, usize)>
    for Matrix<T, ROWS, COLUMNS>
{
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.0[row][column]
    }
}

#[device]
impl<T, const ROWS: usize, const COLUMNS: usize> Index<usize> for Matrix<T, ROWS, COLUMNS> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        &self.0[ROWS - 1 - row]
    }
}

#[device]
fn transposed<T: Copy, const R: usize, const C: usize>(
    matrix: &Matrix<T, R, C>,
) -> Matrix<T, C, R> {
    Matrix(std::array::from_fn(|row| {
        std::array::from_fn(|column| matrix[(column, row)])
    }))
}

#[device]
trait Monoid {
    type Item: Copy;
    const IDENTITY: Self::Item;
    const ROUNDS: usize = 1;

    fn combine(a: Self::Item, b: Self::Item) -> Self::Item;

    fn reduce(items: &[Self::Item]) -> Self::Item {
        let mut total = Self::IDENTITY;
        for _ in 0..Self::ROUNDS {
            total = items.iter().copied().fold(total, Self::combine);
        }
        total
    }
}

#[device]
struct Total<T>(PhantomData<T>);

#[device]
impl<T: Scalar> Monoid for Total<T> {
    type Item = T;
    const IDENTITY: T = T::ZERO;
    const ROUNDS: usize = 2;

    fn combine(a: T, b: T) -> T {
        a + b
    }
}

#[device]
impl Monoid for Odd {
    type Item = (u8, bool);
    const IDENTITY: (u8, bool) = (1, false);

    fn combine(a: Self::Item, _: Self::Item) -> Self::Item {
        a
    }

    fn reduce(items: &[Self::Item]) -> Self::Item {
        Self::combine(items[1], Self::IDENTITY)
    }
}

#[device]
trait Describe {
    fn code(&self) -> u32;

    fn abs(&self) -> u32 {
        self.code() + 1000
    }
}

#[device]
impl Describe for i32 {
    fn code(&self) -> u32 {
        1
    }
}

#[device]
impl Describe for &i32 {
    fn code(&self) -> u32 {
        2
    }
}

#[device]
impl<T: Describe> Describe for Option<T> {
    fn code(&self) -> u32 {
        self.as_ref().map_or(0, T::code) + 10
    }
}

#[device]
impl Describe for Odd {
    fn code(&self) -> u32 {
        3
    }
}

/// Its own methods are named like those of traits and of `core`.
#[device]
impl Odd {
    fn code(&self) -> u32 {
        4
    }

    fn min(self, other: u32) -> u32 {
        self.0 + other
    }

    fn len(&self) -> usize {
        77
    }

    fn from_bits(bits: u8) -> Self {
        Self(bits.into())
    }
}

#[device]
fn code_of(value: impl Describe) -> u32 {
    value.code() + value.abs()
}

#[device]
fn accumulate<T: Add<Output = T> + AddAssign + Default + Clone + PartialEq>(value: T) -> (T, bool) {
    let mut total = T::default();
    total += value.clone() + value.clone();
    (total.clone(), total == value)
}

mod far {
    pub mod away {
        #[warpsmith::device]
        pub fn swap(x: u32) -> u32 {
            x + 1
        }

        #[warpsmith::device]
        pub fn triple(x: u32) -> u32 {
            x * 3
        }
    }
}

agree! {
    fn operators_work_on_a_users_generic_type(a: f32, b: i16) {
        let mut floats = -(Pair(a, 1.0) + 2.0.into()) * a;
        floats += &floats - &Pair::from(0.5);
        let nested = Pair(Pair(b, 1), Pair(2, b)) + Pair::default();
        let (total, same) = accumulate(nested);
        (floats.0, floats.1, a * floats, total.0.0, total.1.1, same, accumulate(b))
    }

    fn an_operator_is_chosen_by_its_right_operand(a: u32, b: u8) {
        (
            Odd(a) << b,
            Odd(a) << i64::from(b),
            Odd(a) | None,
            Odd(a) | b.checked_sub(2),
            !Odd(a),
            Odd(a) == 1,
            Odd(a) != Odd(1),
        )
    }

    fn an_overloaded_assignment_evaluates_its_left_side_first(a: u32) {
        let (mut pairs, mut at) = ([Pair(a, 0); 2], 0);
        pairs[at] += {
            at = 1;
            Pair(1, 1)
        };
        (pairs[0].0, pairs[1].0)
    }

    fn index_and_const_generics_work(i: usize, j: usize, x: u32) {
        let mut matrix = Matrix([[x, 1, 2], [3, 4, 5]]);
        matrix[(i % 2, j)] += 10;
        *(&mut matrix[(0, 0)]) ^= 1;
        (transposed(&matrix).0, matrix[i % 2][j], matrix[0].len())
    }

    fn derived_traits_order_variants_and_then_fields(a: u8, b: u8) {
        let rank = |n: u8| match n % 3 {
            0 => Rank::Low(n),
            1 => Rank::default(),
            _ => Rank::High { by: n as i8 },
        };
        let (x, y) = (rank(a), rank(b).clone());
        (
            [
                x == y,
                x < y,
                x >= y,
                Ord::max(x, y) == x,
                std::cmp::min(x, y) == x,
                Ord::clamp(x, Rank::Low(3), Rank::Middle) == x,
            ],
            x.cmp(&y),
            [x, y].iter().max() == Some(&y),
        )
    }

    fn derived_traits_call_those_of_the_fields(a: u32, b: u32) {
        let holder = Holder { odd: Odd(a), more: ((b > 2).then_some(Odd(b)), Default::default()) };
        let copy = holder.clone();
        let mut filled = [Odd(0), Odd(0), Odd(0)];
        filled[..a as usize % 4].fill(Odd(b));
        (
            copy.odd.0,
            copy.more.1[1].0,
            copy == holder,
            holder == Holder::default(),
            holder.partial_cmp(&copy),
            Odd(a) <= Odd(b),
            copy.more.0.map(|odd| odd.0),
            filled.map(|odd| odd.0),
        )
    }

    fn conversions_call_the_users_impls(a: u8) {
        let (wide, tried): (u64, Result<Odd, _>) = (Odd(a.into()).into(), a.try_into());
        (
            wide,
            u64::from(Odd(1)),
            Odd::try_from(a).map(|odd| odd.0),
            tried.map(|odd| odd.0),
            Odd::try_from(a).unwrap_or_default().0,
        )
    }

    fn sum_calls_the_users_impl(a: u32) {
        let total: Pair<u32> = (0..a % 5).map(|i| Pair(i, a)).sum();
        (total.0, total.1)
    }

    fn traits_have_defaults_and_associated_items(a: u8, b: f32) {
        (
            Total::reduce(&[a, 3]),
            <Total<f32> as Monoid>::reduce(&[b, 0.5]),
            Odd::reduce(&[(0, true), (a, true)]),
            Odd::ROUNDS,
        )
    }

    fn a_method_resolves_as_rustc_resolves_it(a: i32) {
        let odd = Odd(a as u32);
        (
            [a.code(), (&a).code(), (&&a).code(), Some(&a).code(), odd.code(), Describe::code(&odd), odd.abs()],
            [code_of(a), code_of(&a), code_of(Some(Some(a))), code_of(Odd(0))],
            ((a | 1).abs(), Describe::abs(&a), odd.len(), odd.min(3), Odd::from_bits(2).0),
        )
    }

    fn functions_are_found_by_any_path(a: u32) {
        use far::away::triple as thrice;
        (far::away::swap(a), thrice(a), self::far::away::triple(a))
    }
}

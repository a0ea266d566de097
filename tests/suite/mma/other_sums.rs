//! Products whose sums are exact, or are rounded as `mul_add` rounds them.

use super::{Case, run, run_on};
use crate::random::Rng;
use crate::{device, fails};
use warpsmith::mma::{Accumulator, MmaAtom, Operand};
use warpsmith::prelude::*;
use warpsmith::{F8E4M3, F8E5M2, Result};

/// Factors of random values from `value`, and their product in the order of K.
struct Product<T: Operand> {
    case: Case,
    a: Vec<T>,
    b: Vec<T>,
    expected: Vec<T::Sum>,
}

impl<T: Operand + Scalar> Product<T> {
    fn new(case: Case, value: impl Fn(&mut Rng) -> T) -> Self {
        Self::in_order(case, value, |at| at)
    }

    /// `order` gives the place along K of each term in turn.
    fn in_order(case: Case, value: impl Fn(&mut Rng) -> T, order: fn(usize) -> usize) -> Self {
        let mut random = Rng(9);
        let [a, b] = case
            .layouts
            .map(|tile| Vec::from_iter((0..tile.layout.size()).map(|_| value(&mut random))));
        let k = case.layouts[0].layout.mode(1).size();
        let dot = |row: &[T], column: &[T]| {
            let pairs = (0..k).map(order).map(|at| (row[at], column[at]));
            pairs.fold(<T::Sum>::ZERO, |sum, (a, b)| {
                sum.add_product(a.cast(), b.cast())
            })
        };
        let expected = a
            .chunks(k)
            .flat_map(|row| b.chunks(k).map(move |column| dot(row, column)))
            .collect();
        Self {
            case,
            a,
            b,
            expected,
        }
    }

    #[track_caller]
    fn check(&self) -> Result<()> {
        assert_eq!(run(self.case, &self.a, &self.b)?, self.expected);
        Ok(())
    }
}

fn byte(random: &mut Rng) -> i8 {
    random.below(256) as i8
}

/// With all its bits of fraction, and an exponent up to `spread` from 0.
fn wide(random: &mut Rng, spread: usize) -> f64 {
    let fraction = random.below(1 << 53) as f64 / (1u64 << 52) as f64 - 1.0;
    fraction * 2f64.powi(random.below(2 * spread) as i32 - spread as i32)
}

#[test]
fn integers_are_multiplied_exactly() -> Result<()> {
    let case = |atom, sizes, majors| Case::new::<i8>(atom, (1, 1), sizes, majors);
    Product::new(case(MmaAtom::WARP, [32, 16, 64], [1, 0]), byte).check()?;
    Product::new(case(MmaAtom::warpgroup(24), [64, 24, 64], [1, 1]), byte).check()?;
    Product::new(
        case(MmaAtom::warpgroup(48), [64, 48, 32], [1, 1]).in_registers(),
        byte,
    )
    .check()
}

#[test]
fn doubles_take_a_fused_multiply_add_for_each_product() -> Result<()> {
    let case = Case::new::<f64>(MmaAtom::WARP, (2, 1), [64, 16, 12], [1, 0]);
    Product::new(case, |random| wide(random, 4)).check()?;
    // Many of these sums are subnormal.
    Product::new(case.in_registers(), |random| wide(random, 20) * 1e-160).check()?;
    let product = Product::new(case, |random| wide(random, 30));
    let ampere = Simulator::new().arch(Arch::SM_80).open()?;
    assert_eq!(
        run_on(&ampere, case, &product.a, &product.b)?,
        product.expected
    );
    Ok(())
}

#[test]
fn of_each_eight_doubles_in_a_tile_the_even_ones_come_first() -> Result<()> {
    let ampere = Simulator::new().arch(Arch::SM_80).open()?;
    for majors in [[1, 0], [0, 1]] {
        let case = Case::new::<f64>(MmaAtom::WARP, (2, 1), [64, 16, 16], majors);
        let order = |at: usize| at / 8 * 8 + at % 4 * 2 + at / 4 % 2;
        let product = Product::in_order(case, |random| wide(random, 4), order);
        product.check()?;
        assert_eq!(
            run_on(&ampere, case, &product.a, &product.b)?,
            product.expected
        );
    }
    Ok(())
}

#[test]
fn threads_multiply_f32_exactly() -> Result<()> {
    let case = Case::new::<f32>(MmaAtom::FMA, (2, 2), [64, 48, 24], [0, 1]);
    Product::new(case, |random| wide(random, 4) as f32).check()
}

/// Hopper only emulates this instruction, so it can show the layout but not the rounding.
#[test]
fn a_warp_multiplies_floats_of_8_bits() -> Result<()> {
    let case = Case::new::<i8>(MmaAtom::WARP, (1, 2), [32, 32, 64], [1, 1]);
    let whole = Product::new(case, |random| random.below(9) as i8 - 4);
    let a = Vec::from_iter(whole.a.iter().map(|a| F8E5M2::from_f32((*a).into())));
    let b = Vec::from_iter(whole.b.iter().map(|b| F8E4M3::from_f32((*b).into())));
    assert_eq!(
        run(case, &a, &b)?,
        Vec::from_iter(whole.expected.iter().map(|sum| *sum as f32))
    );
    Ok(())
}

#[test]
fn a_type_that_an_atom_does_not_have_is_refused() {
    fn refused<T: Operand + Scalar>(atom: MmaAtom, part: &str) {
        let case = Case::new::<T>(atom, (1, 1), [64, 40, 32], [1, 1]);
        let Product { a, b, .. } = Product::new(case, |_| T::ZERO);
        fails(run_on(&device(), case, &a, &b), ErrorKind::Compile, &[part]);
    }
    refused::<f64>(MmaAtom::warpgroup(40), "cannot multiply `f64`");
    refused::<f64>(MmaAtom::FMA, "multiplies and sums `f32`");
    refused::<i8>(
        MmaAtom::warpgroup(40),
        "a multiple of 16 columns, and this has 40",
    );
}

//! What only shows when a kernel is specialised. Each is refused at the line that is marked with
//! its name.

use crate::refused::assert_refused;
use std::iter::Sum;
use std::ops::{Add, Deref, Index, IndexMut};
use warpsmith::prelude::*;

#[device]
fn even(n: u32) -> bool {
    n % 2 == 0
}

/// Has one unmarked impl of everything.
#[device]
struct Plain(u32);

impl Add for Plain {
    type Output = u32;

    fn add(self, other: Self) -> u32 {
        self.0 - other.0
    }
}

impl PartialEq for Plain {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Clone for Plain {
    fn clone(&self) -> Self {
        Self(1)
    }
}

impl Default for Plain {
    fn default() -> Self {
        Self(1)
    }
}

impl From<u32> for Plain {
    fn from(_: u32) -> Self {
        Self(1)
    }
}

impl Iterator for Plain {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        None
    }
}

#[device]
trait Weigh {
    fn weight(&self) -> u32 {
        1
    }
}

impl Weigh for Plain {
    fn weight(&self) -> u32 {
        2
    }
}

#[device]
fn weigh(value: &impl Weigh) -> u32 {
    value.weight() // refused: weigh
}

#[device]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ordered(u32);

#[device]
impl Sum<Ordered> for u32 {
    fn sum<I: Iterator<Item = Ordered>>(_: I) -> Self {
        1
    }
}

impl<'a> Sum<&'a Ordered> for u32 {
    fn sum<I: Iterator<Item = &'a Ordered>>(_: I) -> Self {
        2
    }
}

#[device]
impl Index<()> for Ordered {
    type Output = u32;

    fn index(&self, (): ()) -> &u32 {
        &self.0
    }
}

impl IndexMut<()> for Ordered {
    fn index_mut(&mut self, (): ()) -> &mut u32 {
        unimplemented!()
    }
}

#[device]
struct Guard(u32);

impl Drop for Guard {
    fn drop(&mut self) {
        panic!("the compiler ran a `Drop`");
    }
}

const GUARD: Guard = Guard(1);
const TEST: fn(u32) -> bool = even;

#[device]
struct Smart([u32; 2]);

impl Deref for Smart {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0[1..]
    }
}

#[device]
fn elect() -> u32 {
    let elected;
    // SAFETY: it only writes its output.
    unsafe { ptx!("mov.u32 {}, %clusterid.x;", out(reg) elected, options(arch = "sm_90")) }; // refused: elect
    elected
}

#[device]
trait Nest {
    fn count(leaves: &mut u32);

    fn nested() -> u32 {
        0
    }
}

#[device]
impl Nest for () {
    fn count(leaves: &mut u32) {
        *leaves += 1;
    }
}

#[device]
impl<T: Nest> Nest for (T,) {
    fn count(leaves: &mut u32) {
        T::count(leaves);
        T::count(leaves);
    }

    fn nested() -> u32 {
        (|| (|| (|| (|| T::nested())())())())()
    }
}

type Five<T> = (((((T,),),),),);
type Deep<T> = Five<Five<Five<Five<Five<Five<T>>>>>>;

refused! {
    fn an_unmarked_operator_is_refused(out) {
        out[0] = Plain(1) + Plain(2); // refused: kernel
    } => "the `Add` of `Plain` is not device code" at ["kernel"];

    fn an_unmarked_eq_is_not_taken_to_be_structural(out) {
        out[0] = ((1, Plain(1)) == (1, Plain(2))).into(); // refused: kernel
    } => "the `PartialEq` of `Plain`" at ["kernel"];

    fn an_unmarked_clone_is_not_taken_to_be_a_copy(out) {
        out[0] = Some(Plain(2)).clone().unwrap().0; // refused: kernel
    } => "the `Clone` of `Plain`" at ["kernel"];

    fn an_unmarked_default_is_not_taken_to_be_zero(out) {
        out[0] = <[Plain; 2]>::default()[0].0; // refused: kernel
    } => "the `Default` of `Plain`" at ["kernel"];

    fn an_unmarked_conversion_is_refused(out) {
        out[0] = Plain::from(3).0; // refused: kernel
    } => "is not device code" at ["kernel"];

    fn an_unmarked_iterator_is_refused(out) {
        for item in Plain(3) { out[0] = item; } // refused: kernel
    } => "the `Iterator` of `Plain`" at ["kernel"];

    fn an_unmarked_override_of_a_default_method_is_refused(out) {
        out[0] = weigh(&Plain(3)); // refused: kernel
    } => "mark its `impl` `#[device]`" at ["weigh", "kernel"];

    fn an_unmarked_function_is_refused_as_a_value(out) {
        fn helper(x: u32) -> u32 { x }
        out[0] = Some(1).map_or(0, helper); // refused: kernel
    } => "`helper` is not device code" at ["kernel"];

    fn an_unmarked_deref_is_refused(out) {
        out[0] = Smart([1, 2]).len() as u32; // refused: kernel
    } => "the `Deref` of `Smart` is not device code" at ["kernel"];

    fn a_choice_between_functions_is_refused(out) {
        let test = if out[1] > 0 { u32::min } else { u32::max }; // refused: kernel
        out[0] = test(1, 2);
    } => "no function pointers" at ["kernel"];

    fn an_unknown_unroll_bound_is_refused(out) {
        #[unroll]
        for i in 0..out.len() { out[i] = 0; } // refused: kernel
    } => "`#[unroll]` needs the number of rounds" at ["kernel"];

    fn an_unknown_shared_length_is_refused(out) {
        out[0] = shared_slice::<u32>(out.len())[0]; // refused: kernel
    } => "must be known" at ["kernel"];

    fn an_instruction_that_the_card_lacks_is_refused(out) {
        out[0] = elect(); // refused: kernel
    } => "sm_90" at ["elect", "kernel"];

    fn too_long_an_unroll_is_refused(out) {
        #[unroll]
        for i in 0..u32::MAX { out[0] = i; } // refused: kernel
    } => "can unroll 16384 rounds" at ["kernel"];

    fn too_large_a_nest_of_unrolls_is_refused(out) {
        #[unroll] for i in 0..9999 { #[unroll] for j in 0..9999 { out[0] += i * j; } } // refused: kernel
    } => "over 6000000 expressions" at ["kernel"];

    fn exponential_inlining_is_refused(out) {
        let mut leaves = 0;
        <Deep<()>>::count(&mut leaves);
        out[0] = leaves;
    } => "over 6000000 expressions" at [];

    fn too_deep_a_chain_of_calls_is_refused(out) {
        out[0] = <Deep<()>>::nested();
    } => "can be nested 128 deep" at [];

    fn too_large_a_local_array_is_refused(out) {
        let items = [0; 1 << 24]; // refused: kernel
        out[0] = items[out.len()];
    } => "can have 65536 elements" at ["kernel"];

    fn a_constants_drop_is_refused_without_running_it(out) {
        out[0] = GUARD.0; // refused: kernel
    } => "`Guard` has a `Drop`" at ["kernel"];

    fn an_unmarked_sum_is_not_taken_for_a_marked_one(out) {
        out[0] = [Ordered(1)].into_iter().sum();
        out[1] = [Ordered(1)].iter().sum(); // refused: kernel
    } => "the `sum` of `&Ordered` into `u32` is not device code" at ["kernel"];

    fn an_unmarked_index_mut_is_not_taken_for_index(out) {
        let mut ordered = Ordered(1);
        ordered[()] = ordered[()] + out[0]; // refused: kernel
    } => "the `IndexMut` of `Ordered`" at ["kernel"];

    fn a_cast_that_shows_an_enums_layout_is_refused(out) {
        let some = Some(&out[0]);
        out[1] = (&raw const some).cast::<u64>().is_null().into(); // refused: kernel
    } => "would show the layout of `Option`" at ["kernel"];

    fn an_address_that_shows_a_tuples_layout_is_refused(out) {
        let items = [(1u8, 2u32, 3u8); 2];
        out[0] = &raw const items[1] as u32; // refused: kernel
    } => "would show the layout of a tuple" at ["kernel"];

    fn a_constant_function_pointer_is_refused(out) {
        out[0] = TEST(out[1]).into(); // refused: kernel
    } => "no function pointers" at ["kernel"];
}

#[kernel]
fn chosen(#[comptime] modern: bool, out: &mut [u32]) {
    out[0] = if modern { elect() } else { 0 }; // refused: kernel
}

#[test]
fn only_the_arm_of_a_known_condition_is_compiled() {
    assert!(
        chosen::compile(Arch::SM_80, false).is_ok() && chosen::compile(Arch::SM_90, true).is_ok()
    );
    assert_refused(
        chosen::compile(Arch::SM_80, true),
        "sm_90",
        &["elect", "kernel"],
    );
}

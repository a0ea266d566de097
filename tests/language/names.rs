//! A name means what rustc resolves it to, however it is spelled.
#![allow(nonstandard_style)]

use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy, PartialEq)]
struct Point(u8, u8);

const Origin: Point = Point(0, 0);
const lim: u8 = 2;

#[device]
struct Marker;

#[device]
#[derive(Clone, Copy)]
enum Step {
    Up,
    Down,
    Left(u8),
    Right(u8),
}

#[device]
enum Tree<T> {
    A(T),
    B,
}

#[device]
impl<T> Tree<T> {
    fn is_bare(&self) -> bool {
        matches!(self, Tree::B)
    }
}

agree! {
    fn a_constant_need_not_be_in_capitals(a: u8, b: u8) {
        let inner = {
            const kTile: u8 = 3;
            (match a { kTile => 1, _ => 2 }, matches!(b, kTile), if let Some(kTile) = a.checked_sub(b) { 1 } else { 2 })
        };
        (inner, matches!(Point(a, b), Origin), matches!(a, self::lim))
    }

    fn a_variable_may_be_in_capitals(a: u8, b: u8) {
        let N = b;
        (if let Some(N) = a.checked_sub(N) { N } else { 0 }, match a.checked_add(b) { Some(M @ _) => M, None => N })
    }

    fn an_item_in_a_block_hides_a_local(a: u8) {
        let size = a;
        let inner = {
            const size: u8 = 9;
            size
        };
        (size, inner)
    }

    fn a_renamed_variant_is_itself(a: u8, b: u8) {
        use Step::{Down as Up, Left as Right, Right as Left, Up as Down};
        let steps = [Step::Up, Step::Down, Step::Left(b), Step::Right(b)];
        let step = &steps[usize::from(a % 4)];
        let Left(..) = steps[3 - usize::from(b % 2)] else { return (0, false) };
        let found = match (step, Marker) {
            (Down, Marker) => 1,
            (&Up, _) | (Left(0), _) => 2,
            (Left(n), _) => *n,
            (Right(..), _) => 4,
        };
        (found, matches!(&steps[usize::from(b % 3)..], [_, Up | Right(_), ..]))
    }

    fn a_generic_variant_in_capitals_is_inferred(a: u8) {
        let tree = if a > 2 { Tree::A(a) } else { Tree::B };
        (tree.is_bare(), match Some(&tree) { Some(Tree::A(n)) => *n, Some(Tree::B) | Option::None => 0 })
    }

    fn a_type_in_lower_case_is_called_in_brackets(a: u8) {
        type real = f32;
        <real>::from(a)
    }

    fn a_local_may_be_named_like_a_macro(a: u8) {
        let (matches, panic) = (a, 3);
        assert!(matches != panic);
        std::matches!(matches, 1) || matches!(matches, 2)
    }
}

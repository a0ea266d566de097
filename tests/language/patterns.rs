//! `match` and destructuring.

use std::cmp::Ordering;
use warpsmith::prelude::*;

const LIMIT: i32 = 7;
const ORIGIN: Point = Point { x: 0, y: 1 };
const PAIR: (u8, Option<u8>) = (1, Some(2));

#[device]
#[derive(Clone, Copy, PartialEq)]
struct Point {
    x: i32,
    y: i32,
}

#[device]
struct Wrapped(u8, u16);

#[device]
#[derive(Clone, Copy)]
enum Shape {
    Empty,
    Circle(i32),
    Line { from: Point, to: Point },
}

#[device]
impl Shape {
    fn new(a: i32, b: i32) -> Self {
        match a & 3 {
            0 => Self::Empty,
            1 => Self::Circle(b),
            _ => Self::Line {
                to: Point { x: a, y: b },
                from: ORIGIN,
            },
        }
    }

    fn size(&self) -> i32 {
        match self {
            Self::Empty => 0,
            Self::Circle(size)
            | Self::Line {
                from: ORIGIN,
                to: Point { y: size @ ..0, .. },
            } => *size,
            Self::Line { from, to } => to.x - from.y,
        }
    }
}

/// Its variants look like constants, and its `==` is not what a pattern tests.
#[device]
#[derive(Clone, Copy)]
enum Axis {
    X,
    Y,
    XY(u8),
}

#[device]
impl PartialEq for Axis {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[device]
enum Either<L, R> {
    L(L),
    R(R),
    Neither,
}

#[device]
fn manhattan(Point { x, y }: Point, &(dx, [dy, _]): &(i32, [i32; 2])) -> i32 {
    x + dx + y + dy
}

agree! {
    fn ranges_alternatives_guards_and_constants_match(a: i32, b: u8) {
        let first = match a {
            i32::MIN => 0,
            ..-1 => 1,
            -1 | 1 => 2,
            LIMIT => 3,
            n @ (2..LIMIT | 32) if n != i32::from(b) => n * 10,
            8..=i32::MAX => 5,
            _ => 6,
        };
        let second = match (b, a > 0) {
            (0, true) | (1, false) => 'a',
            (b'\x02'..=b'\x07', _) => 'b',
            (128.., true) => 'c',
            (_, _) => 'd',
        };
        (
            first,
            second,
            matches!(a, 1..4 | 9),
            matches!(b.checked_sub(2), Some(n) if n > 3),
            matches!((b, b.checked_add(1)), PAIR),
        )
    }

    fn floats_strings_and_wide_numbers_match(a: f32, b: i128) {
        let word = if b > 1 { "many" } else { "few" };
        (
            match a {
                0.0 => 0,
                -1.0..0.0 => 1,
                0.5..=3.0 => 2,
                f32::INFINITY => 3,
                _ => 4,
            },
            match b {
                -2 => 0,
                i128::MIN..0 => 1,
                0x7fff_ffff_ffff_ffff_ffff.. => 2,
                _ => 3,
            },
            match word {
                "few" => 1,
                _ => 2,
            },
            word == "many",
        )
    }

    fn enums_with_data_are_built_and_taken_apart(a: i32, b: i32) {
        let mut shape = Shape::new(a, b);
        let before = shape.size();
        match &mut shape {
            Shape::Circle(radius) => *radius += 1,
            Shape::Line { to: Point { x, .. }, from } => std::mem::swap(x, &mut from.y),
            empty => *empty = Shape::Circle(9),
        }
        if let Shape::Circle(ref mut radius) = shape {
            *radius *= 2;
        }
        (before, shape.size())
    }

    fn a_variant_in_capitals_is_matched_without_eq(a: u8) {
        let axis = [Axis::X, Axis::Y, Axis::XY(a)][usize::from(a % 3)];
        match axis {
            Axis::Y => 1,
            Axis::X => 2,
            Axis::XY(n) => n,
        }
    }

    fn generic_and_nested_enums_match(a: u8, b: i64) {
        use Either::*;
        let value = match a % 4 {
            0 => L(Some(a)),
            1 => L(None),
            2 => R(if b < 0 { Err(b) } else { Ok(1.5f32) }),
            _ => Neither,
        };
        match value {
            L(Some(0)) | Neither => 0,
            L(Some(n)) => n as i64,
            L(None) => -1,
            R(Ok(x)) => x as i64,
            R(Err(e)) => e,
        }
    }

    fn a_guard_is_tried_for_each_alternative(a: u8, b: u8) {
        let mut tries = 0;
        let found = match (a, b) {
            (x, _) | (_, x)
                if {
                    tries += 1;
                    x == 2
                } =>
            {
                x
            }
            _ => 0,
        };
        (found, tries)
    }

    fn slices_match_by_length(a: u32, n: usize) {
        let mut items = [a, 1, 2, 3, a + 4];
        let found = match &items[..n % 6] {
            [] => 0,
            [only] => *only,
            [0, .., last] => *last + 100,
            [first, second] => first + second,
            [_, middle @ .., 3] => middle.len() as u32,
            [_, rest @ ..] => rest.iter().sum(),
        };
        if let [first, .., last] = &mut items[n % 5..] {
            (*first, *last) = (*last, *first);
        }
        let [head, tail @ ..] = items;
        let [_, inner @ .., _] = &mut items;
        inner[n % 3] = 77;
        (found, head, tail, items, matches!(&[a as u8, b'b'], b"\x01b"))
    }

    fn a_slice_is_consumed_by_a_pattern_in_a_loop(a: u32, n: usize) {
        let items = [a, 1, 2, 3, 4, 5];
        let (mut rest, mut total) = (&items[n % 7..], 0);
        while let [x, y, others @ ..] = rest {
            (total, rest) = (total * 3 + x * y, others);
        }
        (total, rest.len())
    }

    fn lets_parameters_and_assignments_destructure(a: i32, b: i32) {
        let ((mut x, _), [mut y, ..], Point { y: mut z, .. }) = ((a, 0), [b, 1, 2], Point { x: 5, y: a ^ b });
        let whole @ Wrapped(small, _) = &Wrapped(a as u8, b as u16);
        let (mut items, mut narrow) = ([0; 3], 0);
        (x, y) = (y, x);
        [items[2], _, items[(a & 1) as usize]] = [x, y, z];
        Point { x: z, y } = Point { x: y + 1, y: z };
        Wrapped(narrow, ..) = Wrapped(*small + 1, 0);
        (.., x) = (1, 2, x + 1);
        _ = x;
        (x, y, z, items, narrow, whole.1, manhattan(Point { x, y }, &(z, [a, b])))
    }

    fn a_binding_is_a_copy_and_a_reference_is_not(a: u32) {
        let mut pair = (a, Some(a));
        let (mut copy, _) = pair;
        copy += 1;
        let (ref mut first, ref second) = pair;
        *first += second.unwrap_or(0);
        match pair.1 {
            Some(old) => {
                pair.1 = None;
                copy += old;
            }
            None => {}
        }
        let &(mut last, _) = &pair;
        last += 1;
        (pair, copy, last)
    }

    fn orderings_match_and_chain(a: i8, b: i8) {
        let order = (a / 4).cmp(&(b / 4)).then(b.cmp(&a)).then_with(|| Ordering::Less);
        (
            match order {
                Ordering::Less => 1,
                Ordering::Equal => 2,
                Ordering::Greater => 3,
            },
            order.reverse(),
            order.is_ge(),
            order == Ordering::Less,
        )
    }
}

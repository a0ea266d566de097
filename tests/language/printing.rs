//! Formatting. `println!` and `panic!` share it, and a panic's message can be compared with the
//! host's.

use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Point {
    x: i8,
    y: f32,
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Idle,
    Key(char, bool),
    Move { to: Point },
}

#[device]
#[derive(Debug)]
struct Unit;

const NAME: &str = "limit";

agree! {
    verbatim:

    fn integers_are_formatted_as_on_the_host(a: i8, b: u128, c: i64) -> u8 {
        let width = usize::from(a as u8 % 9);
        panic!("{a} {a:x} {a:#010b} {b:X} {0:+} {0:>width$} {n:*^7o} {b:e} {{{}}} {c:<1$?}|", c, 4, n = a + 1)
    }

    fn floats_are_formatted_as_on_the_host(a: f32, b: f64, c: f16) -> u8 {
        panic!("{a} {a:?} {a:8.2} {b:e} {b:+.0} {:.*} {c} {c:?} {:?}", 3, a, bf16::from_f32(a))
    }

    fn strings_chars_and_bools_are_formatted(a: u8) -> u8 {
        let word = if a > 2 { "big\n" } else { "small" };
        panic!("{word} {word:?} {NAME:>7.3} {:?} {} {:5}| {}", a as char, 'é', a > 1, &&a)
    }

    fn aggregates_are_formatted_with_debug(a: i8, b: f32) -> u8 {
        let to = Point { x: a, y: b };
        let event = match a & 3 {
            0 => Event::Idle,
            1 => Event::Key('k', b > 0.0),
            _ => Event::Move { to },
        };
        panic!(
            "{event:?} {to:#?} {:?} {:02x?} {:?} {:.1?} {:?}",
            (a.checked_neg(), (), (1,), Unit),
            [a, 1],
            1..=a,
            &[b, b, b][1..],
            (..a, a.., .., ..=a)
        )
    }

    fn an_inclusive_range_says_whether_it_is_exhausted(a: u8) -> u8 {
        let mut range = 0..=a % 3;
        range.next();
        panic!("{range:?}")
    }

    fn the_panicking_macros_say_what_rusts_say(a: u8) {
        match a % 8 {
            0 => panic!(),
            1 => unreachable!(),
            2 => unreachable!("at {a}"),
            3 => todo!(),
            4 => unimplemented!("{} of them", a + 1),
            5 => panic!("braces {{}}"),
            6 => panic!("<{a}> {a:}>5} {a:}}}"),
            _ => a,
        }
    }

    fn assertions_say_what_rusts_say(a: u8, b: u8) {
        let mut calls = 0;
        assert!(a != 1 && [a, b].len() > 1);
        assert!(a != 2, "a is {a}");
        assert_eq!(
            {
                calls += 1;
                a.checked_sub(b).is_some()
            },
            true
        );
        assert_ne!((a, b), (3, 3), "after {calls} call");
        assert_eq!([a, b][..1], [a][..]);
        debug_assert!(a < 200);
        calls
    }

    fn failed_checks_say_what_rusts_say(a: i8, b: i8, i: usize) {
        match i % 7 {
            0 => a / b,
            1 => a % b,
            2 => [a, b][i / 7],
            3 => a.checked_add(b).unwrap(),
            4 => a.checked_add(b).expect("too large"),
            5 => a.checked_mul(b).ok_or(Point { x: a, y: 0.5 }).unwrap(),
            _ => u8::try_from(a).expect("negative") as i8,
        }
    }
}

#[kernel]
fn expect_equal(a: &[u32], b: &[u32]) {
    assert_eq!(a, b);
}

#[test]
fn a_slice_of_dynamic_length_shows_its_length() -> warpsmith::Result<()> {
    let device = Device::open()?;
    expect_equal::launch(
        &device,
        Grid::new(1, 1),
        &device.upload(&[1, 2])?,
        &device.upload(&[1, 2, 3])?,
    )?;
    let error = device.synchronize().unwrap_err().to_string();
    assert!(
        error.contains("left: [_; 2]") && error.contains("right: [_; 3]"),
        "{error}"
    );
    Ok(())
}

#[kernel]
fn greet(items: &[u32]) {
    let thread = thread_idx();
    println!("{thread:?} holds {:>4}", items[thread.x as usize]);
    eprint!("");
    println!();
}

#[test]
fn a_kernel_prints() -> warpsmith::Result<()> {
    let device = Device::open()?;
    greet::launch(&device, Grid::new(1, 2), &device.upload(&[1, 2])?)?;
    device.synchronize()
}

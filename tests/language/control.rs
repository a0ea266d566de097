//! Branches, loops, jumps and the order of evaluation.

use warpsmith::prelude::*;

/// Notes that it was called, and when.
#[device]
fn log<T>(trace: &mut u64, step: u64, value: T) -> T {
    *trace = *trace * 16 + step;
    value
}

#[device]
fn first_multiple(of: u32, from: u32) -> u32 {
    for i in from..from + 8 {
        for j in 1..4 {
            if i == of * j {
                return i;
            }
        }
    }
    99
}

#[device]
#[derive(Clone, Copy)]
enum Fault {
    Narrow(u8),
    Odd,
}

#[device]
impl From<u8> for Fault {
    fn from(code: u8) -> Self {
        Self::Narrow(code + 1)
    }
}

#[device]
fn halved(x: u32) -> Result<u32, Fault> {
    let x = if x > 9 { Err(x as u8) } else { Ok(x) }?;
    if x % 2 == 1 {
        Err(Fault::Odd)?;
    }
    Ok(x / 2)
}

#[device]
fn fail(code: u32) -> ! {
    panic!("failed with {code}")
}

agree! {
    fn labelled_jumps_leave_the_right_loop(a: u8, b: u8) {
        let mut total = 0u32;
        'outer: for i in 0..a % 9 {
            let mut j = 0;
            'middle: while j < 6 {
                j += 1;
                loop {
                    total = total * 3 + 1;
                    match (i + j + b) % 7 {
                        0 => continue 'outer,
                        1 => continue 'middle,
                        2 if i > 4 => break 'outer,
                        3 => break 'middle,
                        _ => break,
                    }
                }
                total += u32::from(j);
            }
            total ^= 0x55;
        }
        total
    }

    fn loops_and_blocks_break_with_values(a: u32, b: u32) {
        let mut n = a % 1000;
        let found = loop {
            if n % 7 == 0 {
                break (n, true);
            } else if n % 5 == b {
                break (b, false);
            }
            n += 1;
        };
        let class = 'class: {
            if a < 3 {
                break 'class [1, a];
            }
            for i in 0..4 {
                if i == b {
                    break 'class [2, i];
                }
            }
            [3, 0]
        };
        (found, class)
    }

    fn a_helpers_return_leaves_only_the_helper(a: u32, b: u32) {
        let inner = |x: u32| {
            if x > 5 {
                return 0;
            }
            x + 1
        };
        (first_multiple(a, b % 12) + 1, inner(a) + 100)
    }

    fn the_question_mark_returns_none(a: u8, b: u8) -> Option<u8> {
        let mut total = a.checked_add(b)?;
        for i in 0..3 {
            total = total.checked_mul(*[1, 2, 3, 4].get(usize::from(b) + i)?)?;
        }
        Some(total)
    }

    fn the_question_mark_converts_errors(a: u32) {
        match halved(a).and_then(halved) {
            Ok(value) => value,
            Err(Fault::Narrow(code)) => 1000 + code as u32,
            Err(Fault::Odd) => 2000,
        }
    }

    fn let_else_if_let_and_while_let_bind(a: u8, b: u8) -> u32 {
        let Some(mut left) = a.checked_sub(b) else { return 7 };
        let mut total = 0;
        while let Some(less) = left.checked_sub(40) {
            let (0 | 2, odd) = (less % 3, less % 2) else {
                left -= 1;
                continue;
            };
            (left, total) = (less, total + 1 + u32::from(odd));
        }
        if let Some(x) = a.checked_mul(2)
            && x > 3
            && let Ok(y) = i8::try_from(x)
            && y != 14
        {
            total + y as u32
        } else if let 1..=3 = b {
            total + 500
        } else {
            total
        }
    }

    fn a_condition_short_circuits(i: usize, n: usize) {
        let (items, mut trace) = (&[3, 0, 5, -1][..n % 5], 0);
        let chain = log(&mut trace, 1, i > 2) && log(&mut trace, 2, n > 2) || log(&mut trace, 3, i == n);
        (i < items.len() && items[i] > 0, i >= items.len() || items[i] > 0, n != 0 && i / n > 1, chain, trace)
    }

    fn only_the_taken_arm_has_effects(a: u8) {
        let (mut trace, mut count) = (0, 0);
        let x = if a > 2 {
            log(&mut trace, 1, 5)
        } else {
            count += 1;
            100 / (3 - a)
        };
        let y = match a % 3 {
            0 => log(&mut trace, 2, 1),
            1 if log(&mut trace, 3, a > 5) => log(&mut trace, 4, 2),
            _ => {
                count += 2;
                3
            }
        };
        (x, y, trace, count)
    }

    fn operands_are_evaluated_in_rusts_order(a: u32, i: usize) {
        let (mut trace, mut items, mut x) = (0, [1, 2, 3], a);
        let sum = x + {
            x += 1;
            x
        } * {
            x *= 2;
            x
        };
        items[log(&mut trace, 1, i % 3)] = log(&mut trace, 2, a);
        items[log(&mut trace, 3, 1)] += log(&mut trace, 4, a);
        x += {
            x = 5;
            1
        };
        let pair = (
            x,
            {
                x += 1;
                x
            },
            x == {
                x += 1;
                x
            },
        );
        let power = x.wrapping_sub({
            x = 0;
            1
        });
        let mut at = 0;
        items[at] += {
            at = 2;
            10
        };
        (sum, items, pair, power, trace)
    }

    fn known_values_can_be_assigned(a: u32) {
        #[device]
        fn count_down(mut from: u32, (mut total, step): (u32, u32)) -> u32 {
            while from > 0 {
                total += step;
                from -= 1;
            }
            total
        }
        let (mut step, mut total) = (256 / 2, 0);
        while step > a % 9 {
            total += step;
            step /= 2;
        }
        (step, total, count_down(5, (0, a)), count_down(a % 9, (1, 2)))
    }

    fn a_variable_is_initialised_later_on_each_path(a: u8) {
        let (x, mut y, pair);
        if a > 3 {
            x = 1;
            y = a;
        } else {
            y = 2;
            x = a + 9;
        }
        loop {
            y /= 2;
            if y < 3 {
                pair = (y, [x; 2]);
                break;
            }
        }
        pair
    }

    fn break_and_continue_work_under_unroll(a: u32, b: u32) -> [u32; 6] {
        let mut seen = [0; 6];
        #[unroll]
        'rows: for i in 0..6 {
            if i as u32 == a {
                continue;
            }
            if i as u32 == b {
                break;
            }
            #[unroll]
            for j in (0..i).rev().step_by(2) {
                if j as u32 + 5 == a {
                    continue 'rows;
                }
                if j as u32 + 7 == b {
                    return seen;
                }
                seen[i] += 1 << j;
            }
            seen[i] += 100;
        }
        seen
    }

    fn variables_rotate_through_a_loop(a: u32, n: u8) {
        let (mut x, mut y, mut z, mut chain, mut late) = (1, 1, 1, [0; 7], None);
        for i in 0..n % 12 {
            (x, y, z) = (y, z, x + a);
            chain = [chain[1], chain[2], chain[3], chain[4], chain[5], chain[6], i];
            if let Some((before, _)) = late {
                x += before;
            }
            if i % 3 == 1 {
                late = Some((y, 7u8));
            }
        }
        (x, y, z, chain, late)
    }

    fn an_expression_can_diverge_anywhere(a: u32) -> u32 {
        let x = if a == 7 { fail(a) } else { a };
        let y: u32 = match x {
            2 => unreachable!(),
            3 => return 30,
            _ => x,
        };
        let z = [y, if y == 1 { return 10 } else { 4 }][1] + {
            if y == 0 {
                return 0;
            }
            1
        };
        while { z > a && return 50 } {}
        z
    }

    fn shadowing_keeps_each_variable(a: u32) {
        let x = a;
        let y = {
            let x = x + 1;
            let x = x * 2;
            x
        };
        let r#type = match y {
            x if x > 9 => x,
            _ => x,
        };
        for x in 0..2 {
            let _ = x;
        }
        (x, y, r#type)
    }
}

/// Each is a loop that the optimiser turns into a count up to an end.
#[device]
fn swaps_and_sums<T: Scalar>(start: T, end: T, mut pair: (u32, u32)) -> (u32, u32) {
    let mut i = start;
    while i != end {
        pair = (pair.1, pair.0.rotate_left(3) ^ i.cast::<u32>());
        i += T::ONE;
    }
    pair
}

#[kernel]
fn count_across<T: Scalar>(ranges: &[[T; 2]], out: &mut [[u32; 2]]) {
    let [start, end] = ranges[global_thread_index()];
    let (a, b) = swaps_and_sums(start, end, (1, 2));
    out[global_thread_index()] = [a, b];
}

fn counts_across<T: Scalar>(middle: T) -> warpsmith::Result<()> {
    let device = Device::open()?;
    let ranges: Vec<_> = (0..144)
        .map(|i| [middle - T::from_u64(i / 12), middle + T::from_u64(i % 12)])
        .collect();
    let mut out = device.zeros(ranges.len())?;
    count_across::launch(
        &device,
        Grid::new(1, ranges.len()),
        &device.upload(&ranges)?,
        &mut out,
    )?;
    let expected = ranges
        .iter()
        .map(|&[start, end]| <[u32; 2]>::from(swaps_and_sums(start, end, (1, 2))));
    assert!(out.to_vec()?.into_iter().eq(expected));
    Ok(())
}

/// NVIDIA's assembler takes such a count to be signed when it unrolls the loop.
#[test]
fn a_loop_can_count_across_the_sign_bit_and_across_zero() -> warpsmith::Result<()> {
    [0, 1 << 31]
        .into_iter()
        .try_for_each(counts_across::<u32>)?;
    [0, 1 << 63].into_iter().try_for_each(counts_across::<u64>)
}

//! Recursion, whether it is inlined or needs a stack.

use warpsmith::prelude::*;

#[device]
fn pairwise(values: &[f32]) -> f32 {
    match values.split_at(values.len() / 2) {
        ([], [only]) => *only,
        (left, right) => pairwise(left) + pairwise(right),
    }
}

#[device]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: u32) -> bool {
    if n == 0 {
        return false;
    }
    return is_even(n - 1);
}

#[device]
fn fibonacci(n: u8, calls: &mut u32) -> u128 {
    *calls += 1;
    match n {
        0 | 1 => n.into(),
        _ => fibonacci(n - 1, calls) + fibonacci(n - 2, calls),
    }
}

#[device]
fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

#[device]
fn sort(items: &mut [u8], is_less: &impl Fn(u8, u8) -> bool) {
    let Some(&pivot) = items.last() else { return };
    let mut split = 0;
    for index in 0..items.len() - 1 {
        if is_less(items[index], pivot) {
            items.swap(index, split);
            split += 1;
        }
    }
    items.swap(split, items.len() - 1);
    let (low, high) = items.split_at_mut(split);
    sort(low, is_less);
    sort(&mut high[1..], is_less);
}

/// Each call has an array in memory, which the next reads and writes.
#[device]
fn lend_down(depth: usize, above: &mut [u32; 3]) -> Option<f32> {
    let mut own = [above[depth % 3], 7, depth as u32];
    above[(depth + 1) % 3] += 1;
    let below = lend_down(depth.checked_sub(1)?, &mut own).unwrap_or(0.5);
    Some(below * 1.5 + own[depth % 3] as f32)
}

/// It recurs through one of `core`'s consumers, and through a function that recurs by itself too.
#[device]
fn branches(n: u32) -> u32 {
    (0..n).map(|child| chain(child, n % 3) ^ n).sum::<u32>() + 1
}

#[device]
fn chain(n: u32, length: u32) -> u32 {
    if length == 0 {
        branches(n)
    } else {
        3 * chain(n, length - 1) + length
    }
}

agree! {
    fn of_known_depth(x: f32) {
        pairwise(&std::array::from_fn::<_, 11, _>(|index| x / (index + 1) as f32))
    }

    fn with_several_calls(a: u8, b: u8) {
        let mut calls = 0;
        (fibonacci(a % 10, &mut calls), calls, ackermann(a as u32 % 3, b as u32 % 4))
    }

    fn with_references_and_closures(word: u64, depth: u8) {
        let mut bytes = word.to_le_bytes();
        sort(&mut bytes, &|a, b| a ^ depth < b ^ depth);
        let mut top = [1, 2, 3];
        (bytes, lend_down(depth as usize % 9, &mut top), top)
    }

    fn inside_another(n: u8) {
        branches(n as u32 % 6)
    }
}

#[kernel]
fn parity(numbers: &mut [u32]) {
    numbers[0] = is_even(numbers[0]).into();
}

#[test]
fn tail_calls_need_no_stack() {
    let device = Device::open().unwrap();
    let mut numbers = device.upload(&[20_001]).unwrap();
    parity::launch(&device, Grid::new(1, 1), &mut numbers).unwrap();
    assert_eq!(numbers.to_vec().unwrap(), [0]);
    assert!(
        !parity::compile(Arch::SM_80)
            .unwrap()
            .ptx()
            .contains(".local")
    );
}

#[kernel]
fn deep(numbers: &mut [u32]) {
    numbers[0] = chain(0, numbers[0]);
}

#[kernel(stack = 20_000)]
fn deeper(numbers: &mut [u32]) {
    numbers[0] = chain(0, numbers[0]);
}

#[test]
fn an_overflow_of_the_stack_is_a_panic_until_it_is_raised() {
    let device = Device::open().unwrap();
    let mut numbers = device.upload(&[300]).unwrap();
    deeper::launch(&device, Grid::new(1, 1), &mut numbers).unwrap();
    assert_eq!(numbers.to_vec().unwrap(), [chain(0, 300)]);

    let mut numbers = device.upload(&[300]).unwrap();
    deep::launch(&device, Grid::new(1, 1), &mut numbers).unwrap();
    let error = numbers.to_vec().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert!(error.to_string().contains("stack overflow"), "{error}");
}

#[device]
#[allow(unconditional_recursion)]
fn endless(n: u32) -> u32 {
    endless(n + 1) + 1
}

#[kernel]
fn without_end(numbers: &mut [u32]) {
    numbers[0] = endless(numbers[0]);
}

#[test]
fn a_recursion_with_no_end_overflows() {
    let device = Device::open().unwrap();
    let mut numbers = device.upload(&[0]).unwrap();
    without_end::launch(&device, Grid::new(1, 1), &mut numbers).unwrap();
    let error = numbers.to_vec().unwrap_err();
    assert!(error.to_string().contains("stack overflow"), "{error}");
}

#[device]
fn with_registers(depth: u32) -> u32 {
    let own = register_slice(depth, 2);
    if depth == 0 {
        0
    } else {
        with_registers(depth - 1) + own[1]
    }
}

refused! {
    fn calls_cannot_share_a_register_slice(out) {
        out[0] = with_registers(out[0]); // refused: call
    } => "would get the same register slice" at ["call"];
}

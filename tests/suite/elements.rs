//! Buffers of what is not plain data: `bool`, `char`, enums, tuples and padded structs.

use crate::random::Rng;
use crate::{device, fails};
use std::cmp::Ordering;
use std::fmt::Debug;
use std::marker::PhantomData;
use warpsmith::prelude::*;
use warpsmith::{DeviceMemory, Element, Result};

#[device]
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(i8)]
enum Side {
    Left = -3,
    Middle = 7,
    Right = 1,
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    End,
    Letter(char, bool),
    Number { value: f64, side: Option<Side> },
}

/// rustc reorders these, and the device does not.
#[device]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Line<T> {
    indent: u8,
    tokens: [Token; 2],
    extra: (u16, T),
    unit: PhantomData<T>,
}

fn token(rng: &mut Rng) -> Token {
    let letter = rng.pick(&['\0', 'é', '\u{d7ff}', '\u{e000}', char::MAX]);
    let side = rng.pick(&[None, Some(Side::Left), Some(Side::Right)]);
    let value = rng.below(1000) as f64;
    let flag = rng.below(2) == 1;
    rng.pick(&[
        Token::End,
        Token::Letter(letter, flag),
        Token::Number { value, side },
    ])
}

#[kernel]
fn reverse<T: Element>(from: &[T], to: DisjointSlice<T>) {
    for (index, element) in to.elements() {
        *element = from[from.len() - 1 - index];
    }
}

/// Through a part of a buffer, a kernel, a copy, pinned memory and each way back.
fn travels<T: Element + PartialEq + Debug>(mut values: Vec<T>) -> Result<()> {
    let device = device();
    let from = device.upload(&values)?;
    let mut to = device.uninit(values.len() - 1)?;
    reverse::launch(&device, Grid::new(1, 8), &from.slice(1..)?, &mut to)?;
    let mut pinned = device.pinned(to.len())?;
    device.copy(&mut pinned, &to)?;
    let mut back = values[1..].to_vec();
    pinned.copy_to_slice(&mut back)?;
    assert_eq!(from.to_vec()?, values);
    values[1..].reverse();
    assert_eq!(back, values[1..]);
    Ok(())
}

#[test]
fn every_kind_of_element_comes_back_as_it_went() -> Result<()> {
    let rng = &mut Rng(1);
    let line = |index| Line {
        indent: index,
        tokens: [token(rng), token(rng)],
        extra: (index.into(), u128::MAX / (u128::from(index) + 1)),
        unit: PhantomData,
    };
    travels((0..40).map(line).collect())?;
    travels(vec![true, false, true, true])?;
    travels(vec![Side::Right, Side::Left, Side::Middle])?;
    travels(vec![Ok(1u32), Err(2u32), Ok(3)])?;
    travels(vec![
        (1u8, Ordering::Less, 'a'),
        (2, Ordering::Equal, 'b'),
        (3, Ordering::Greater, 'c'),
    ])
}

#[kernel]
fn advance(side: &Side, tokens: &mut [Token], count: &mut Option<usize>) {
    for token in tokens.iter_mut() {
        match token {
            Token::End => *token = Token::Letter('.', true),
            Token::Letter(_, flag) => *flag = !*flag,
            Token::Number { side: own, .. } => *own = Some(*side),
        }
        *count.get_or_insert(10) += 1;
    }
}

#[test]
fn a_kernel_changes_elements_in_place_and_takes_a_reference_to_one() -> Result<()> {
    let device = device();
    let number = |side| Token::Number { value: 2.0, side };
    let mut tokens = device.zeros(3)?;
    let later = [Token::Letter('x', true), number(None)];
    tokens.slice_mut(1..)?.copy_from_slice(&later)?;
    let mut count = device.zeros(1)?;
    let side = device.upload(&[Side::Middle])?;
    advance::launch(&device, Grid::new(1, 1), &side, &mut tokens, &mut count)?;
    let expected = [
        Token::Letter('.', true),
        Token::Letter('x', false),
        number(Some(Side::Middle)),
    ];
    assert_eq!(tokens.to_vec()?, expected);
    assert_eq!(count.to_vec()?, [Some(13)]);

    let sides = device.zeros(2)?;
    assert_eq!(sides.to_vec()?, [Side::Left; 2]);
    fails(
        advance::launch(&device, Grid::new(1, 1), &sides, &mut tokens, &mut count),
        ErrorKind::InvalidArgument,
        &["`side` of `advance` has 2 elements"],
    );
    Ok(())
}

/// Two zeros, of which the second then has these words at its start.
fn damaged<T: Element>(device: &Device, words: &[u32]) -> Result<Buffer<T>> {
    let mut buffer = device.zeros::<T>(2)?;
    let mut second = buffer.slice_mut(1..)?;
    let mut all = second.cast_mut::<u32>()?;
    all.slice_mut(..words.len())?.copy_from_slice(words)?;
    Ok(buffer)
}

#[test]
fn bits_that_are_no_value_are_an_error_that_names_their_place() -> Result<()> {
    let device = device();
    let invalid = ErrorKind::InvalidValue;
    fails(
        damaged::<[bool; 4]>(&device, &[0x0002_0100])?.to_vec(),
        invalid,
        &[
            "element 1 is not",
            "its `[2]` holds 2, which is not a `bool`",
        ],
    );
    fails(
        damaged::<Side>(&device, &[3])?.copy_to_slice(&mut [Side::Left; 2]),
        invalid,
        &["it holds the tag 3, and `Side` has 3 variants"],
    );
    for code in [0xd800, 0xdfff, 0x11_0000] {
        fails(
            damaged::<Line<u8>>(&device, &[0, 0, 1, code])?.to_vec(),
            invalid,
            &["`.tokens[0].Letter.0` holds 0x", "not a `char`"],
        );
    }
    // The fields of a variant that it is not do not matter.
    let unused = damaged::<Token>(&device, &[0, 0xd800, 9])?;
    assert_eq!(unused.to_vec()?, [Token::End; 2]);
    Ok(())
}

#[device]
#[derive(Clone, Copy)]
enum Axis {
    X,
    Y,
}

#[kernel]
fn trust(axes: &[Axis], letters: &[[char; 4]], flags: &[[bool; 4]], out: &mut [u32; 5]) {
    let [x, y] = [Axis::X, Axis::Y].map(|axis| axis as u32);
    // SAFETY: each axis is 0 or 1.
    unsafe { *out.get_unchecked_mut(axes[1] as usize) = x + y };
    let [first, second, ..] = letters[1];
    out[2] = first as u32;
    out[3] = second as u32;
    out[4] = flags[1][0] as u32;
}

#[test]
fn a_kernel_sees_only_valid_values() -> Result<()> {
    let device = device();
    let axes = damaged(&device, &[1 << 30])?;
    let letters = damaged(&device, &[0xd800, u32::MAX])?;
    let flags = damaged(&device, &[0x80])?;
    let mut out = device.zeros(5)?;
    trust::launch(&device, Grid::new(1, 1), &axes, &letters, &flags, &mut out)?;
    assert_eq!(out.to_vec()?, [0, 1, 0xfffd, 0xfffd, 1]);
    Ok(())
}

#[test]
fn padding_is_not_read_from_the_host() -> Result<()> {
    #[device]
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Padded(u8, u32);

    let bytes = [u32::MAX; 2];
    // SAFETY: they are aligned for one, and any bits are valid in its fields.
    let padded = unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast::<Padded>(), 1) };
    let words = device().upload(padded)?.cast::<u32>()?.to_vec()?;
    assert_eq!(words, [0xff, u32::MAX]);
    Ok(())
}

#[test]
fn what_cannot_be_checked_is_refused() {
    #[device]
    #[derive(Clone, Copy)]
    enum Never {}

    let device = device();
    let invalid = ErrorKind::InvalidArgument;
    let pointers = device.zeros::<(u32, *mut u8)>(1);
    fails(pointers, invalid, &["`*mut u8`, which is a pointer"]);
    let lanes = device.zeros::<[warp::Lanes; 2]>(1);
    fails(lanes, invalid, &["`Lanes`, which only its own functions"]);
    let nothing = device.zeros::<Option<Never>>(1);
    fails(nothing, invalid, &["`Never`, which has no values"]);
}

#[test]
fn generic_code_needs_no_more_bounds_than_it_had() -> Result<()> {
    fn duplicate<M: DeviceMemory>(device: &Device, memory: &M) -> Result<Buffer<M::Element>> {
        let mut copy = device.zeros(memory.as_device_slice().len())?;
        device.copy(&mut copy, memory).map(|()| copy)
    }
    fn read<T: warpsmith::bytemuck::Pod>(buffer: &Buffer<T>) -> Result<Vec<T>> {
        buffer.to_vec()
    }
    let device = device();
    let copy = duplicate(&device, &device.upload(&[4u16, 5])?)?;
    assert_eq!(read(&copy)?, [4, 5]);
    Ok(())
}

//! The user's score and mask functions, in the forms that the kernels call.

use std::marker::PhantomData;
use warpsmith_core::{DeviceType, Pod};
use warpsmith_device::DeviceFn;
use warpsmith_macros::device;

/// Which score an [`Attention`](super::Attention)'s score function is given. It is always one of a
/// query and a key that exist.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The number of the sequence in the batch.
    pub sequence: usize,
    /// The number of the query's head.
    pub head: usize,
    /// The number of the query in its sequence.
    pub query: usize,
    /// The number of the key in its sequence.
    pub key: usize,
    /// How far the key is after the query's own, where the last query's own is the last key. A
    /// causal mask keeps those up to 0.
    pub distance: i32,
}

#[device(__unconfirmed)]
pub trait Score: DeviceType + Copy {
    /// What its buffer holds.
    type Element: Pod;
    const IS_GIVEN: bool;

    fn apply(&self, score: f32, at: Position, buffer: &[Self::Element]) -> f32;
}

#[device(__unconfirmed)]
#[diagnostic::on_unimplemented(
    message = "the backward pass needs the derivative of the score function",
    note = "give it with `.slope(…)`, as a function with the same parameters"
)]
pub trait Slope: Score {
    fn derivative(&self, score: f32, at: Position, buffer: &[Self::Element]) -> f32;
}

#[device(__unconfirmed)]
pub trait Mask: DeviceType + Copy {
    /// What its buffer holds.
    type Element: Pod;
    const IS_GIVEN: bool;
    /// Without one it is the same for every sequence.
    const HAS_BUFFER: bool;

    fn keeps(&self, sequence: usize, query: usize, key: usize, buffer: &[Self::Element]) -> bool;
}

/// Stands for a function that is not given, or a buffer.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Without;

/// Stands for a buffer of `I`.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct With<I>(PhantomData<I>);

/// A function `F`, with its buffer `B` and its derivative `G`.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Function<F, B, G = Without> {
    function: DeviceFn<F>,
    slope: DeviceFn<G>,
    buffer: PhantomData<B>,
}

impl<F, B> Function<F, B> {
    pub fn new(function: DeviceFn<F>) -> Self {
        Self {
            function,
            slope: DeviceFn::new(Without),
            buffer: PhantomData,
        }
    }

    pub fn with_slope<G>(self, slope: DeviceFn<G>) -> Function<F, B, G> {
        Function {
            function: self.function,
            slope,
            buffer: PhantomData,
        }
    }
}

#[device]
impl Score for Without {
    type Element = u32;
    const IS_GIVEN: bool = false;

    fn apply(&self, score: f32, _: Position, _: &[u32]) -> f32 {
        score
    }
}

#[device]
impl Slope for Without {
    fn derivative(&self, _: f32, _: Position, _: &[u32]) -> f32 {
        1.0
    }
}

#[device]
impl Mask for Without {
    type Element = u32;
    const IS_GIVEN: bool = false;
    const HAS_BUFFER: bool = false;

    fn keeps(&self, _: usize, _: usize, _: usize, _: &[u32]) -> bool {
        true
    }
}

#[device]
impl<F: Fn(f32, Position) -> f32 + Copy + 'static, G: Copy + 'static> Score
    for Function<F, Without, G>
{
    type Element = u32;
    const IS_GIVEN: bool = true;

    fn apply(&self, score: f32, at: Position, _: &[u32]) -> f32 {
        self.function.get()(score, at)
    }
}

#[device]
impl<F, G> Slope for Function<F, Without, G>
where
    F: Fn(f32, Position) -> f32 + Copy + 'static,
    G: Fn(f32, Position) -> f32 + Copy + 'static,
{
    fn derivative(&self, score: f32, at: Position, _: &[u32]) -> f32 {
        self.slope.get()(score, at)
    }
}

#[device]
impl<F: Fn(f32, Position, &[I]) -> f32 + Copy + 'static, I: Pod, G: Copy + 'static> Score
    for Function<F, With<I>, G>
{
    type Element = I;
    const IS_GIVEN: bool = true;

    fn apply(&self, score: f32, at: Position, buffer: &[I]) -> f32 {
        self.function.get()(score, at, buffer)
    }
}

#[device]
impl<F, I: Pod, G> Slope for Function<F, With<I>, G>
where
    F: Fn(f32, Position, &[I]) -> f32 + Copy + 'static,
    G: Fn(f32, Position, &[I]) -> f32 + Copy + 'static,
{
    fn derivative(&self, score: f32, at: Position, buffer: &[I]) -> f32 {
        self.slope.get()(score, at, buffer)
    }
}

#[device]
impl<F: Fn(usize, usize) -> bool + Copy + 'static> Mask for Function<F, Without> {
    type Element = u32;
    const IS_GIVEN: bool = true;
    const HAS_BUFFER: bool = false;

    fn keeps(&self, _: usize, query: usize, key: usize, _: &[u32]) -> bool {
        self.function.get()(query, key)
    }
}

#[device]
impl<F: Fn(usize, usize, usize, &[I]) -> bool + Copy + 'static, I: Pod> Mask
    for Function<F, With<I>>
{
    type Element = I;
    const IS_GIVEN: bool = true;
    const HAS_BUFFER: bool = true;

    fn keeps(&self, sequence: usize, query: usize, key: usize, buffer: &[I]) -> bool {
        self.function.get()(sequence, query, key, buffer)
    }
}

//! Runs a function on the host and on the device, and compares the bits of its results.
//!
//! The device gets the inputs twice: from a buffer, and a few of them as constants, which the
//! compiler folds. Any NaN equals any other, and where the host panics the device must too.
//!
//! `LANGUAGE_CONSTANTS=off` leaves the constants out. They are folded before any code is made, so
//! they need not be tried again for each architecture.

use std::cell::Cell;
use std::cmp::Ordering;
use std::sync::Once;
use warpsmith::prelude::*;

/// Makes a test of each function. It takes up to three [`Input`]s, and its result is [`Bits`].
///
/// After `verbatim:`, the messages of panics must be equal too.
macro_rules! agree {
    (verbatim: $($functions:tt)*) => { agree!(@all true $($functions)*); };
    (@all $verbatim:literal $(
        $(#[$attribute:meta])* fn $name:ident($($parameter:ident: $ty:ty),*) $(-> $result:ty)? { $($body:tt)* }
    )*) => {$(
        #[test]
        fn $name() {
            use crate::harness::{Bits, Case, Input, Sink, Words};

            agree!(@function $(#[$attribute])* ($($parameter: $ty),*) [$($result)?] { $($body)* });

            struct This;

            #[device]
            impl Case for This {
                fn run(input: Words, sink: &mut Sink) {
                    let [$($parameter,)* ..] = input;
                    Bits::write(function($(<$ty>::from_word($parameter)),*), sink);
                }
            }

            crate::harness::check::<This>(&[$(<$ty as Input>::EDGES),*], $verbatim);
        }
    )*};
    (@function $(#[$attribute:meta])* ($($parameters:tt)*) [] $($body:tt)*) => {
        #[device] $(#[$attribute])* fn function($($parameters)*) -> impl Bits $($body)*
    };
    (@function $(#[$attribute:meta])* ($($parameters:tt)*) [$result:ty] $($body:tt)*) => {
        #[device] $(#[$attribute])* fn function($($parameters)*) -> $result $($body)*
    };
    ($($functions:tt)*) => { agree!(@all false $($functions)*); };
}

/// The bits of a function's arguments.
pub type Words = [u128; 3];

const RANDOM_INPUTS: usize = 96;
/// How many inputs are also compiled in.
const CONSTANT_INPUTS: usize = 6;
/// How many of the inputs that panic get a launch each.
const PANICKING_INPUTS: usize = 4;

/// A number that a function under test can take.
#[device]
pub trait Input {
    const EDGES: Edges;

    fn from_word(word: u128) -> Self;
}

/// The values of a type at which mistakes show.
#[derive(Clone, Copy)]
pub enum Edges {
    Integer(u32),
    Float(fn(f64) -> u128),
}

impl Edges {
    fn list(self) -> Vec<u128> {
        match self {
            Self::Integer(bits) => {
                let top = 1u128 << (bits - 1);
                vec![0, 1, 2, 3, 7, bits.into(), top - 1, top, top + 1, !1, !0]
            }
            Self::Float(round) => {
                let sizes = [
                    0.0,
                    0.5,
                    1.0,
                    2.5,
                    3.0,
                    255.5,
                    2f64.powi(31),
                    1e30,
                    f64::INFINITY,
                ];
                let values = sizes
                    .into_iter()
                    .flat_map(|size| [size, -size])
                    .chain([f64::NAN])
                    .map(round);
                values
                    .chain([1, round(0.5) - 1, round(f64::INFINITY) - 1])
                    .collect()
            }
        }
    }

    fn random(self, random: &mut Random) -> u128 {
        let bits = u128::from(random.next()) << 64 | u128::from(random.next());
        match (self, random.next() % 4) {
            (_, 0) => bits,
            (Self::Integer(width), 1) => bits >> (127 - random.next() % u64::from(width)),
            (Self::Integer(_), _) => bits % 12,
            (Self::Float(round), 1) => {
                round(bits as i64 as f64 * 2f64.powi((random.next() % 140) as i32 - 70))
            }
            (Self::Float(round), _) => round(f64::from(bits as i16) / 64.0),
        }
    }
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.next() as usize % items.len()]
    }
}

/// Every pair of edges for the first two parameters, and then random values.
fn inputs(parameters: &[Edges], random: &mut Random) -> Vec<Words> {
    let edges = [0, 1, 2].map(|index| parameters.get(index).map_or(vec![0], |edges| edges.list()));
    let pairs = edges[0]
        .iter()
        .flat_map(|&first| edges[1].iter().map(move |&second| (first, second)));
    let mut inputs: Vec<_> = pairs
        .map(|(first, second)| [first, second, random.pick(&edges[2])])
        .collect();
    for _ in 0..RANDOM_INPUTS {
        inputs.push([0, 1, 2].map(|index| {
            parameters
                .get(index)
                .map_or(0, |edges| edges.random(random))
        }));
    }
    inputs
}

/// Receives a result, as words.
#[device]
pub struct Sink<'a> {
    words: &'a mut [u64],
    length: usize,
}

#[device]
impl Sink<'_> {
    fn push(&mut self, word: u64) {
        self.words[self.length] = word;
        self.length += 1;
    }
}

/// A result that can be compared.
#[device]
pub trait Bits {
    fn write(self, sink: &mut Sink);
}

macro_rules! numbers {
    ($($($ty:ident)*: $edges:expr, |$word:ident| $from:expr, |$value:ident, $sink:ident| $write:expr;)*) => {$($(
        #[device]
        impl Input for $ty {
            const EDGES: Edges = $edges;

            fn from_word($word: u128) -> Self {
                $from
            }
        }

        #[device]
        impl Bits for $ty {
            fn write(self, $sink: &mut Sink) {
                let $value = self;
                $write;
            }
        }
    )*)*};
}

numbers! {
    u8 u16 u32 u64 usize i8 i16 i32 i64 isize: Edges::Integer(Self::BITS),
        |word| word as Self, |value, sink| sink.push(value as u64);
    u128 i128: Edges::Integer(128), |word| word as Self, |value, sink| (value as u64, (value >> 64) as u64).write(sink);
    bool: Edges::Integer(1), |word| word & 1 == 1, |value, sink| sink.push(value as u64);
    f16 bf16: Edges::Float(|value| Self::from_f64(value).to_bits().into()),
        |word| Self::from_bits(word as u16), |value, sink| value.to_f32().write(sink);
    f32: Edges::Float(|value| (value as f32).to_bits().into()),
        |word| Self::from_bits(word as u32),
        |value, sink| sink.push(if value.is_nan() { u64::MAX } else { value.to_bits().into() });
    f64: Edges::Float(|value| value.to_bits().into()),
        |word| Self::from_bits(word as u64),
        |value, sink| sink.push(if value.is_nan() { u64::MAX } else { value.to_bits() });
}

macro_rules! aggregates {
    ($([$($generics:tt)*] $ty:ty: |$value:pat_param, $sink:ident| $write:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Bits for $ty {
            fn write(self, $sink: &mut Sink) {
                let $value = self;
                $write;
            }
        }
    )*};
}

aggregates! {
    [] (): |(), sink| sink.push(0);
    [] char: |value, sink| sink.push(value as u64);
    [] Ordering: |order, sink| sink.push(order as u64);
    [T: Bits + Copy] &T: |&value, sink| value.write(sink);
    [T: Bits, const N: usize] [T; N]: |items, sink| { #[unroll] for item in items { item.write(sink) } };
    [T: Bits] Option<T>: |option, sink| option.ok_or(()).write(sink);
    [T: Bits, E: Bits] Result<T, E>: |result, sink| match result {
        Ok(value) => (true, value).write(sink),
        Err(error) => (false, error).write(sink),
    };
}

macro_rules! tuples {
    ($last:ident $_:ident) => {};
    ($first:ident $head:ident $($ty:ident $item:ident)*) => {
        aggregates!([$first: Bits, $($ty: Bits),*] ($first, $($ty),*): |($head, $($item),*), sink| {
            $head.write(sink);
            $($item.write(sink);)*
        };);
        tuples!($($ty $item)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h);

#[device]
pub trait Case {
    fn run(input: Words, sink: &mut Sink);
}

type Constants = [Option<Words>; CONSTANT_INPUTS];

/// Each input has a row of `width` words. The constants take the place of the buffer if there are
/// any.
#[kernel]
fn run<C: Case>(
    #[comptime] constants: Constants,
    inputs: &[Words],
    width: usize,
    rows: &mut [u64],
) {
    let thread = global_thread_index();
    let mut run = |input| {
        C::run(
            input,
            &mut Sink {
                words: &mut rows[thread * width..][..width],
                length: 0,
            },
        )
    };
    #[unroll]
    for (index, constant) in constants.into_iter().enumerate() {
        if let Some(input) = constant
            && index == thread
        {
            run(input);
        }
    }
    if constants[0].is_none() && thread < inputs.len() {
        run(inputs[thread]);
    }
}

type Launch =
    fn(&Device, Constants, &Buffer<Words>, usize, &mut Buffer<u64>) -> warpsmith::Result<()>;

pub fn check<C: Case>(parameters: &[Edges], verbatim: bool) {
    compare(
        C::run,
        parameters,
        verbatim,
        |device, constants, inputs, width, rows| {
            run::launch::<C>(
                device,
                Grid::cover(inputs.len()),
                constants,
                inputs,
                width,
                rows,
            )
        },
    );
}

/// The words that a function gives on the host, or the message of its panic.
fn on_host(function: fn(Words, &mut Sink), input: Words) -> Result<Vec<u64>, String> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !QUIET.get() {
                usual(panic)
            }
        }));
    });

    QUIET.set(true);
    let result = std::panic::catch_unwind(|| {
        let mut sink = Sink {
            words: &mut [0; 512],
            length: 0,
        };
        function(input, &mut sink);
        sink.words[..sink.length].to_vec()
    });
    QUIET.set(false);
    result.map_err(|panic| {
        panic.downcast_ref::<&str>().map_or_else(
            || format!("{}", panic.downcast_ref::<String>().unwrap()),
            |text| text.to_string(),
        )
    })
}

fn compare(function: fn(Words, &mut Sink), parameters: &[Edges], verbatim: bool, launch: Launch) {
    let (device, mut random) = (Device::open().unwrap(), Random(1));
    let (mut results, mut panics) = (Vec::new(), Vec::new());
    for input in inputs(parameters, &mut random) {
        match on_host(function, input) {
            Ok(words) => results.push((input, words)),
            // A generic function of `core` may have been compiled for another crate, with its
            // overflow checks.
            Err(message)
                if ["add", "subtract", "multiply"]
                    .iter()
                    .any(|verb| message.starts_with(&format!("attempt to {verb}"))) => {}
            Err(message) => panics.push((input, message)),
        }
    }
    assert!(
        verbatim || !results.is_empty(),
        "every input panics on the host: {}",
        panics[0].1
    );
    let width = results
        .iter()
        .map(|(_, words)| words.len())
        .max()
        .unwrap_or(1);

    let on_device = |inputs: &[Words], known: bool| {
        let constants = std::array::from_fn(|index| inputs.get(index).copied().filter(|_| known));
        let mut rows = device.zeros(inputs.len() * width)?;
        launch(
            &device,
            constants,
            &device.upload(inputs)?,
            width,
            &mut rows,
        )?;
        rows.to_vec()
    };
    let manner = |known| if known { "constants" } else { "arguments" };

    let folds = std::env::var_os("LANGUAGE_CONSTANTS").is_none_or(|setting| setting != "off");
    let all: Vec<_> = results.iter().collect();
    let manners = [false, true].into_iter().filter(|known| folds || !known);
    for known in manners.filter(|_| !all.is_empty()) {
        let chosen = if known {
            (0..CONSTANT_INPUTS).map(|_| random.pick(&all)).collect()
        } else {
            all.clone()
        };
        let inputs: Vec<_> = chosen.iter().map(|(input, _)| *input).collect();
        let rows = on_device(&inputs, known)
            .unwrap_or_else(|error| panic!("with {}: {error}", manner(known)));
        for ((input, expected), row) in chosen.into_iter().zip(rows.chunks(width)) {
            if let Some(at) = expected
                .iter()
                .zip(row)
                .position(|(host, device)| host != device)
            {
                panic!(
                    "with the {} {input:x?}, word {at} differs\n  host: {expected:x?}\ndevice: {row:x?}",
                    manner(known)
                );
            }
        }
    }

    // Inputs with different messages come first, since they are likely to fail different checks.
    let gist = |message: &str| message.replace(|c: char| c.is_ascii_digit(), "");
    let mut distinct: Vec<_> = panics.iter().collect();
    distinct.sort_by_cached_key(|(_, message)| gist(message));
    distinct.dedup_by_key(|(_, message)| gist(message));
    let spread = panics
        .iter()
        .rev()
        .step_by(panics.len() / PANICKING_INPUTS + 1);
    let dynamic = distinct
        .iter()
        .take(8 * PANICKING_INPUTS)
        .copied()
        .chain(spread)
        .map(|panic| (panic, false));
    for ((input, message), known) in dynamic.chain(
        distinct
            .iter()
            .take(if folds { 2 } else { 0 })
            .map(|panic| (*panic, true)),
    ) {
        let context = format!(
            "with the {} {input:x?}, the host panics with {message:?}",
            manner(known)
        );
        let error = on_device(&[*input], known).expect_err(&context);
        assert_eq!(error.kind(), ErrorKind::Panic, "{context}: {error}");
        assert!(
            !verbatim || error.to_string().contains(&format!(": {message}\n")),
            "{context}: {error}"
        );
    }
}

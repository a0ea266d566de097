//! Matrices of any type on the host and the device, and the same product in `f64`.

use crate::random::Rng;
use warpsmith::prelude::*;
use warpsmith::{F8E4M3, F8E5M2, Result, TensorView, TensorViewMut};

pub trait Number: Pod {
    /// What gaps and fresh outputs hold: NaN, if the type has that.
    const POISON: f64 = f64::NAN;
    /// The most that rounding to it changes a number, relatively.
    const ROUNDING: f64;
    /// Random values are smaller than this.
    const RANGE: f64 = 1.0;

    fn near(value: f64) -> Self;
    fn exact(self) -> f64;
}

macro_rules! numbers {
    ($($ty:ty: $($name:ident = $value:expr),*;)*) => {$(
        impl Number for $ty {
            $(const $name: f64 = $value;)*

            fn near(value: f64) -> Self {
                Scalar::from_f64(value)
            }

            fn exact(self) -> f64 {
                self.cast()
            }
        }
    )*};
}

numbers! {
    f16: ROUNDING = 1.0 / 2048.0;
    bf16: ROUNDING = 1.0 / 256.0;
    f32: ROUNDING = f32::EPSILON as f64 / 2.0;
    f64: ROUNDING = f64::EPSILON / 2.0;
    i8: ROUNDING = 0.0, POISON = -128.0, RANGE = 128.0;
    i32: ROUNDING = 0.0, POISON = i32::MIN as f64, RANGE = 1000.0;
}

macro_rules! floats_of_8_bits {
    ($($ty:ty: $rounding:expr;)*) => {$(
        impl Number for $ty {
            const ROUNDING: f64 = $rounding;

            fn near(value: f64) -> Self {
                Self::from_f32(value as f32)
            }

            fn exact(self) -> f64 {
                self.to_f32().into()
            }
        }
    )*};
}

floats_of_8_bits! {
    F8E4M3: 1.0 / 16.0;
    F8E5M2: 1.0 / 8.0;
}

/// Whether the rows are contiguous, and the number of bytes that each line is padded to a
/// multiple of.
pub type Order = (bool, usize);

pub const ROWS: Order = (true, 16);
pub const COLUMNS: Order = (false, 16);
pub const PACKED: Order = (true, 1);

pub fn random_order(random: &mut Rng) -> Order {
    random.pick(&[ROWS, ROWS, COLUMNS, COLUMNS, PACKED, (false, 1)])
}

/// (Matrix, row, column).
pub type Place = (usize, usize, usize);

pub fn places([batch, rows, columns]: [usize; 3]) -> impl Iterator<Item = Place> {
    (0..batch * rows * columns)
        .map(move |at| (at / columns / rows, at / columns % rows, at % columns))
}

/// A batch of matrices on the host and on the device, with poison in its gaps.
pub struct Matrices<T> {
    pub shape: [usize; 3],
    pub layout: Layout,
    pub values: Vec<T>,
    pub buffer: Buffer<T>,
    pub strides: [usize; 3],
}

impl<T: Number> Matrices<T> {
    /// With random values from a seed, or else with poison.
    pub fn new(
        device: &Device,
        shape: [usize; 3],
        order: Order,
        seed: Option<u64>,
    ) -> Result<Self> {
        let mut random = seed.map(Rng);
        Self::from_fn(device, shape, order, |_| {
            random.as_mut().map_or(T::POISON, |random| {
                (random.below(1 << 53) as f64 / (1u64 << 52) as f64 - 1.0) * T::RANGE
            })
        })
    }

    pub fn from_fn(
        device: &Device,
        shape @ [batch, rows, columns]: [usize; 3],
        (is_row_major, align): Order,
        mut value: impl FnMut(Place) -> f64,
    ) -> Result<Self> {
        let (lines, line) = if is_row_major {
            (rows, columns)
        } else {
            (columns, rows)
        };
        let line = line.next_multiple_of(align.div_ceil(size_of::<T>()));
        let strides = if is_row_major {
            [lines * line, line, 1]
        } else {
            [lines * line, 1, line]
        };
        let mut values = vec![T::near(T::POISON); batch * lines * line + 8];
        for place @ (matrix, row, column) in places(shape) {
            values[matrix * strides[0] + row * strides[1] + column * strides[2]] =
                T::near(value(place));
        }
        Ok(Self {
            shape,
            layout: Layout::new(shape, strides),
            buffer: device.upload(&values)?,
            values,
            strides,
        })
    }

    pub fn offset(&self, (matrix, row, column): Place) -> usize {
        matrix * self.strides[0] + row * self.strides[1] + column * self.strides[2]
    }

    pub fn get(&self, place: Place) -> f64 {
        self.values[self.offset(place)].exact()
    }

    pub fn view(&self) -> TensorView<'_, T> {
        self.buffer.view(self.layout).unwrap()
    }

    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        self.buffer.view_mut(self.layout).unwrap()
    }

    /// Checks that the device's elements are what `expected` gives, to within their rounding and its
    /// error, and that nothing else has changed. An element stays as it was where that gives `None`.
    ///
    /// In a large product over `k`, only some elements are worked out.
    #[track_caller]
    pub fn verify(&self, k: usize, expected: impl Fn(Place) -> Option<Sum>) -> Result<()> {
        let mut found = self.buffer.to_vec()?;
        let bits = |value: T| value.exact().to_bits();
        let step = (self.layout.size() * k / 10_000_000 + 1) | 1;
        for (number, place) in places(self.shape).enumerate() {
            let at = self.offset(place);
            let value = std::mem::replace(&mut found[at], self.values[at]);
            let is_poison = bits(value) == bits(T::near(T::POISON));
            if number % step > 0 && !is_poison {
                continue;
            }
            let Some(Sum {
                value: right,
                error,
            }) = expected(place)
            else {
                assert_eq!(bits(value), bits(self.values[at]), "{place:?} has changed");
                continue;
            };
            let value = value.exact();
            assert!(
                (value - right).abs() <= (right.abs() + error) * T::ROUNDING + error,
                "{place:?} of {:?} over {k} is {value}, not {right} ± {error}",
                self.shape
            );
        }
        let is_same = |(found, old): (&T, &T)| bits(*found) == bits(*old);
        assert!(
            found.iter().zip(&self.values).all(is_same),
            "a gap has changed"
        );
        Ok(())
    }
}

/// A right result, and how far from it a kernel's may be before it is rounded.
#[derive(Clone, Copy)]
pub struct Sum {
    pub value: f64,
    pub error: f64,
}

impl Sum {
    /// The sum of `k` terms, whose error may be so many times the root of the sum of their squares.
    pub fn of(k: usize, error: f64, term: impl Fn(usize) -> f64) -> Self {
        let (value, squares) = (0..k).map(term).fold((0.0, 0.0), |(sum, squares), term| {
            (sum + term, squares + term * term)
        });
        Self {
            value,
            error: error * f64::sqrt(squares),
        }
    }

    pub fn plus(self, term: f64) -> Self {
        Self {
            value: self.value + term,
            ..self
        }
    }
}

/// The error for [`Sum::of`] of the tensor cores, which cut each sum short to an `f32`.
pub fn cut_short(k: usize) -> f64 {
    2e-6 + 1e-7 * k as f64
}

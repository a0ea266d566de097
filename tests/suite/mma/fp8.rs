//! Floats of 8 bits.

use crate::device;
use warpsmith::prelude::*;
use warpsmith::{F8E4M3, F8E5M2, Result};

macro_rules! formats {
    ($($name:ident: $ty:ident, $largest:literal, $least:expr, $nans:literal;)*) => {$(
        #[test]
        fn $name() {
            let value = |bits| $ty::from_bits(bits).to_f32();
            assert_eq!(($ty::MAX.to_f32(), value(1), value(0x81)), ($largest, $least, -$least));
            assert_eq!((0..=255).filter(|bits| value(*bits).is_nan()).count(), $nans);
            for bits in 0..$ty::MAX.to_bits() {
                let (half, rounded) = ((value(bits) + value(bits + 1)) / 2.0, |value| $ty::from_f32(value).to_bits());
                assert_eq!([value(bits), half.next_down(), half, half.next_up()].map(rounded), [bits, bits, bits + bits % 2, bits + 1]);
                assert_eq!(rounded(-value(bits)), bits | 0x80);
            }
            assert_eq!([1e30, f32::NEG_INFINITY].map(|value| $ty::from_f32(value).to_f32()), [$largest, -$largest]);
            assert!($ty::from_f32(f32::NAN).to_f32().is_nan());
        }
    )*};
}

formats! {
    e4m3_rounds_to_nearest_and_saturates: F8E4M3, 448.0, 2f32.powi(-9), 2;
    e5m2_rounds_to_nearest_and_saturates: F8E5M2, 57344.0, 2f32.powi(-16), 6;
}

#[device]
fn round_trip(value: f32) -> [f32; 2] {
    [
        F8E4M3::from_f32(value).to_f32(),
        F8E5M2::from_f32(value).to_f32(),
    ]
}

#[kernel]
fn round_trips(values: &mut [[f32; 2]]) {
    grid_stride(values.len()).for_each(|i| values[i] = round_trip(values[i][0]));
}

#[test]
fn a_kernel_converts_them_as_the_host_does() -> Result<()> {
    let device = device();
    let values = Vec::from_iter((-400..400).map(|i| [(-1.07f32).powi(i); 2]));
    let mut found = device.upload(&values)?;
    round_trips::launch(&device, Grid::cover(800), &mut found)?;
    assert_eq!(
        found.to_vec()?,
        Vec::from_iter(values.iter().map(|value| round_trip(value[0])))
    );
    Ok(())
}

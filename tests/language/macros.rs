//! Device code that users' macros write.

use warpsmith::prelude::*;

/// The caller's `x` and the macro's are two variables.
macro_rules! shadowing {
    ($name:ident, $outer:ident, $value:expr) => {
        #[device]
        fn $name($outer: u32) -> (u32, u32, u32) {
            let mut x = 100;
            assert_eq!($value * 2, 2 * ($outer + 1));
            let bump = |x: u32| x + $outer;
            x += bump(1);
            match x {
                x if x > $outer => (x, $outer, $value * 2),
                _ => (0, x, $value),
            }
        }
    };
}

shadowing!(hygienic, x, x + 1);

macro_rules! fragments {
    (
        $name:ident, $ty:ty, $pattern:pat, $literal:literal, $path:path, $statement:stmt, $block:block, $label:lifetime
    ) => {
        #[device]
        fn $name(value: $ty) -> $ty {
            $statement
            $label: loop {
                break $label match value {
                    $pattern => <$ty>::MAX + $literal as $ty,
                    $literal => $block,
                    _ => $path(value, 9) - $literal.max(value),
                };
            }
        }
    };
}

fragments!(pieced, i16, 1 | 4..=6, -2i16, i16::min, let _ = 3, { 7 }, 'done);

agree! {
    fn a_macros_locals_are_hygienic(a: u32) {
        hygienic(a)
    }

    fn every_kind_of_fragment_is_understood(a: i16) {
        pieced(a)
    }

    fn macros_that_give_constants_work(a: u32) {
        (line!() + a, cfg!(target_os = "linux"), stringify!(a) == "a")
    }
}

macro_rules! elementwise {
    ($($name:ident: |$x:ident| $value:expr;)*) => {$(
        #[kernel]
        fn $name(items: &mut [i32]) {
            for i in grid_stride(items.len()) {
                let $x = items[i];
                items[i] = 2 * $value;
            }
        }
    )*};
}

elementwise! {
    successor: |i| i + 1;
    square: |items| items * items;
}

#[test]
fn a_macro_writes_kernels() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let mut items = device.upload(&[5, 6, 7])?;
    successor::launch(&device, Grid::new(1, 2), &mut items)?;
    square::launch(&device, Grid::new(1, 2), &mut items)?;
    assert_eq!(items.to_vec()?, [288, 392, 512]);
    Ok(())
}

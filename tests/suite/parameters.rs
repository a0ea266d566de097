use crate::{device, fails};
use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy)]
enum Shape {
    Point,
    Line { length: u16 },
    Box([f64; 2]),
}

#[device]
#[derive(Clone, Copy)]
struct Settings {
    on: bool,
    weights: [i16; 3],
    nothing: (),
    shape: Option<Shape>,
}

#[device]
impl Settings {
    fn measure(self, index: usize) -> f64 {
        let size = match self.shape {
            None => -1.0,
            Some(Shape::Point) => 0.0,
            Some(Shape::Line { length }) => length.into(),
            Some(Shape::Box([width, height])) => width * height,
        };
        let () = self.nothing;
        if self.on {
            size * f64::from(self.weights[index])
        } else {
            size
        }
    }
}

#[kernel]
fn mixed(
    a: u8,
    settings: Settings,
    (): (),
    #[comptime] known: Settings,
    (b, c): (bool, i128),
    out: &mut [f64],
    d: f16,
) {
    let i = global_thread_index();
    out[i] = settings.measure(i)
        + 1e3 * known.measure(i)
        + f64::from(a)
        + f64::from(u8::from(b))
        + (c >> 100) as f64
        + d.to_f64();
}

#[test]
fn values_of_every_size_arrive_whole() {
    let device = device();
    let mut out = device.zeros::<f64>(3).unwrap();
    let shapes = [
        None,
        Some(Shape::Point),
        Some(Shape::Line { length: 9 }),
        Some(Shape::Box([1.5, 4.0])),
    ];
    for (shape, other) in shapes.into_iter().zip(shapes.into_iter().rev()) {
        let settings = Settings {
            on: true,
            weights: [2, -3, 5],
            nothing: (),
            shape,
        };
        let known = Settings {
            on: shape.is_some(),
            shape: other,
            ..settings
        };
        mixed::launch(
            &device,
            Grid::new(1, 3),
            200,
            settings,
            (),
            known,
            (true, -7 << 100),
            &mut out,
            f16::from_f32(0.5),
        )
        .unwrap();
        assert_eq!(
            out.to_vec().unwrap(),
            [0, 1, 2].map(|i| settings.measure(i) + 1e3 * known.measure(i) + 194.5)
        );
    }
}

#[kernel]
fn scale<T: Scalar>(factor: T, values: &mut [T]) {
    values[global_thread_index()] *= factor;
}

#[test]
fn a_kernels_generics_are_inferred_or_given() {
    let device = device();
    let mut floats = device.upload(&[1.5f32]).unwrap();
    let mut bytes = device.upload(&[3u8]).unwrap();
    let twice = |values: &mut Buffer<f32>| {
        (0..2).try_for_each(|_| scale::launch(&device, Grid::new(1, 1), 2.0, values))
    };
    twice(&mut floats).unwrap();
    scale::launch::<u8>(&device, Grid::new(1, 1), 5, &mut bytes).unwrap();
    assert_eq!(
        (floats.to_vec().unwrap(), bytes.to_vec().unwrap()),
        (vec![6.0], vec![15])
    );
    assert_eq!(
        scale::compile::<f32>(Arch::SM_80).unwrap().symbol(),
        "scale_f32_kernel"
    );
}

#[kernel]
fn pick<const N: usize>(table: [u32; N], index: usize, out: &mut u32) {
    *out = table[index];
}

#[test]
fn parameters_have_a_size_limit_and_a_reference_needs_the_right_length() {
    let device = device();
    let mut out = device.zeros::<u32>(2).unwrap();
    let table: [u32; 8176] = std::array::from_fn(|i| 3 * i as u32);
    pick::launch(
        &device,
        Grid::new(1, 1),
        table,
        8175,
        &mut out.slice_mut(1..).unwrap(),
    )
    .unwrap();
    assert_eq!(out.to_vec().unwrap(), [0, 24_525]);
    assert_eq!(pick::prepare::<8176>(&device).unwrap().local_bytes(), 0);

    fails(
        pick::launch(&device, Grid::new(1, 1), table, 0, &mut out),
        ErrorKind::InvalidArgument,
        &["`out` of `pick` has 2 elements", "exactly 1"],
    );
    fails(
        pick::prepare::<8178>(&device),
        ErrorKind::Compile,
        &["32728 bytes", "a kernel can have 32720", "in a buffer"],
    );
}

#[device]
#[derive(Clone, Copy)]
struct Filter {
    length: usize,
    taps: [[f32; 2]; 1024],
}

#[device]
impl Filter {
    fn bank(&self, first: usize) -> &[[f32; 2]] {
        &self.taps[first..][..self.length]
    }

    fn last(self, side: usize) -> f32 {
        let taps = self.taps;
        taps[1025 - self.length][side]
    }
}

#[kernel]
fn convolve(filter: Filter, x: &[f32], y: &mut [f32]) {
    let i = global_thread_index();
    let taps = if i == 0 {
        filter.bank(1000)
    } else {
        filter.bank(i)
    };
    y[i] = taps.iter().zip(x).map(|(tap, x)| tap[i % 2] * x).sum();
    y[i] += filter.last(i % 2);
}

#[test]
fn a_large_table_is_read_in_place_however_it_is_passed_on() -> warpsmith::Result<()> {
    let device = device();
    let taps = std::array::from_fn(|i| [i as f32, -(i as f32)]);
    let filter = Filter { length: 2, taps };
    let x = device.upload(&[1.0, 10.0])?;
    let mut y = device.zeros(3)?;
    convolve::launch(&device, Grid::new(1, 3), filter, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [12_033.0, -1044.0, 1055.0]);
    let compiled = convolve::compile(Arch::SM_80)?;
    let ptx = compiled.ptx();
    assert!(
        ptx.contains(".version 8.1") && !ptx.contains(".local"),
        "{ptx}"
    );
    Ok(())
}

#[test]
fn a_copy_of_a_large_table_is_its_own() -> warpsmith::Result<()> {
    #[kernel]
    fn change(fixed: [u32; 80], mut changing: [u32; 80], out: &mut [u32; 4]) {
        let i = out[0] as usize;
        let before = changing;
        let mut copy = fixed;
        changing[i] += 10;
        copy[i] += 100;
        let after = copy;
        *out = [fixed[i], after[i], before[i], changing[i]];
    }
    let device = device();
    let mut out = device.zeros(4)?;
    change::launch(&device, Grid::new(1, 1), [1; 80], [2; 80], &mut out)?;
    assert_eq!(out.to_vec()?, [1, 101, 2, 12]);
    Ok(())
}

#[test]
fn a_copy_of_a_large_table_has_its_own_address() -> warpsmith::Result<()> {
    #[kernel]
    fn compare(table: [u32; 80], is_same: &mut bool) {
        let copy = table;
        *is_same = std::ptr::eq(&copy, &table);
    }
    let device = device();
    let mut is_same = device.upload(&[true])?;
    compare::launch(&device, Grid::new(1, 1), [1; 80], &mut is_same)?;
    assert_eq!(is_same.to_vec()?, [false]);
    Ok(())
}

#[device]
#[repr(C, align(64))]
#[derive(Clone, Copy)]
struct Aligned(u32);

#[kernel]
fn add_aligned(before: u32, value: Aligned, after: u32, sum: &mut u32) {
    *sum = before + value.0 + after;
}

#[test]
fn a_parameter_can_be_aligned_to_a_cache_line() -> warpsmith::Result<()> {
    let device = device();
    let mut sum = device.zeros(1)?;
    add_aligned::launch(&device, Grid::new(1, 1), 1, Aligned(20), 300, &mut sum)?;
    assert_eq!(sum.to_vec()?, [321]);
    Ok(())
}

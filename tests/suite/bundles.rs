//! Kernels that are compiled ahead of time.

use crate::environment::in_child;
use crate::events::has_opened_llvm;
use crate::{device, fails};
use warpsmith::prelude::*;
use warpsmith::{Autotuner, Bundle, Result, ops};

#[kernel]
fn offset<T: Scalar>(values: &mut [T], by: T, #[comptime] index: usize) {
    values[index] += by;
}

#[kernel]
fn later(_: &mut [u32]) {}

fn total(device: &Device) -> Result<Vec<f32>> {
    let values = device.upload(&[1.5f32; 100])?;
    let mut total = device.zeros(1)?;
    ops::sum(device, &values.view(Layout::row_major(100))?, &mut total)
        .and_then(|()| total.to_vec())
}

#[kernel]
fn tuned(values: &mut [u32], #[comptime] index: usize) {
    values[index] = 1;
}

fn tune(device: &Device, candidates: &[usize]) -> Result<usize> {
    let mut values = device.zeros(3)?;
    Autotuner::new().choose(device, (), candidates, |index| {
        tuned::launch(device, Grid::new(1, 1), &mut values, index)
    })
}

#[test]
fn a_program_with_a_bundle_needs_no_llvm() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernels");
    if std::env::var_os("BUNDLE").is_none() {
        let mut bundle = Bundle::new();
        let simulator = Simulator::new().arch(Arch::SM_86).open()?;
        bundle.add(&offset::compile::<u32>(Arch::SM_80, 1)?)?;
        bundle.add(&offset::compile::<u32>(Arch::SM_80, 9)?)?;
        bundle.add(&later::compile(Arch::SM_120)?)?;
        total(&simulator)?;
        simulator.rehearse(|| tune(&simulator, &[1, 2]).map(|first| assert_eq!(first, 1)))?;
        simulator
            .kernels()
            .iter()
            .try_for_each(|kernel| bundle.add(&kernel.compiled()))?;
        std::fs::write(&file, bundle.to_bytes()).unwrap();
    }
    let bare = [
        ("WARPSMITH_LLVM", "/nowhere"),
        ("WARPSMITH_CACHE", "off"),
        ("WARPSMITH_CHECKS", "off"),
    ];
    in_child(
        &[&bare[..], &[("BUNDLE", file.to_str().unwrap())]].concat(),
        || {
            Bundle::from_bytes(&std::fs::read(std::env::var("BUNDLE").unwrap()).unwrap())
                .unwrap()
                .install();
            let device = device();
            let one = Grid::new(1, 1);
            let mut values = device.upload(&[1u32, 2]).unwrap();
            offset::launch(&device, one, &mut values, 40, 1).unwrap();
            assert_eq!(
                (values.to_vec().unwrap(), total(&device).unwrap()),
                (vec![1, 42], vec![150.0])
            );
            offset::launch(&device, one, &mut values, 40, 9).unwrap();
            fails(
                device.synchronize(),
                ErrorKind::Panic,
                &["the len is 2 but the index is 9", "bundles.rs:"],
            );
            assert_eq!(
                offset::compile::<u32>(Arch::SM_80, 1).unwrap().arch(),
                Arch::SM_80
            );
            assert_eq!(tune(&device, &[0, 2]).unwrap(), 2);
            assert!(!has_opened_llvm());

            fails(
                offset::prepare::<u32>(&device, 0),
                ErrorKind::NoLlvm,
                &["this form of `offset`", "2 more for sm_80"],
            );
            fails(
                offset::prepare::<i64>(&device, 1),
                ErrorKind::NoLlvm,
                &["this form of `offset`", "2 more for sm_80"],
            );
            fails(
                later::prepare(&device),
                ErrorKind::NoLlvm,
                &["no bundle has `later` for sm_"],
            );
            fails(
                later::prepare(&Simulator::new().open().unwrap()),
                ErrorKind::NoLlvm,
                &["WARPSMITH_CHECKS=off"],
            );
        },
    );
    Ok(())
}

#[test]
fn a_bundle_of_format_1_opens_and_anything_else_is_refused() -> Result<()> {
    let bytes = include_bytes!("format-1.bundle");
    let bundle = Bundle::from_bytes(bytes)?;
    assert_eq!(
        (bundle.len(), &*format!("{bundle:?}"), &*bundle.to_bytes()),
        (1, "[\"later for sm_80\"]", &bytes[..])
    );
    assert_eq!(
        Bundle::from_bytes(&Bundle::new().to_bytes())?,
        Bundle::new()
    );

    let changed = |at: usize, by: u8| {
        Vec::from_iter(
            (0..)
                .zip(bytes)
                .map(|(index, byte)| byte ^ if index == at { by } else { 0 }),
        )
    };
    for (bytes, part) in [
        (Vec::new(), "it does not start as one does"),
        (
            changed(16, 3),
            "it has format 2, and this Warpsmith reads 1",
        ),
        (changed(100, 1), "damaged"),
        (bytes[..16].to_vec(), "cut short"),
        (bytes[..bytes.len() - 1].to_vec(), "cut short"),
    ] {
        fails(
            Bundle::from_bytes(&bytes),
            ErrorKind::InvalidArgument,
            &[part],
        );
    }
    Ok(())
}

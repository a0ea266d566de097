//! How a product gets its configuration.

use super::{LARGE, Matrices, PACKED, Product};
use crate::{device, fails};
use std::collections::HashSet;
use warpsmith::Result;
use warpsmith::ops::{Gemm, GemmConfig};
use warpsmith::prelude::*;

#[test]
fn tuning_leaves_an_output_that_is_also_an_input_alone() -> Result<()> {
    let mut product = Product::<bf16, bf16>::new([9, 7, 5, 1], [PACKED; 3])?;
    product.c = Matrices::new(&product.device, [1, 9, 7], PACKED, Some(3))?;
    let a = product.a.buffer.view(product.a.layout)?;
    let b = product.b.buffer.view(product.b.layout)?;
    let gemm = Gemm::new(a, b).scaled(1.0, 1.0).tuned();
    let c = &mut product.c.buffer.view_mut(product.c.layout)?;
    assert_eq!(
        gemm.choose(&product.device, c)?,
        gemm.choose(&product.device, c)?
    );
    gemm.launch(&product.device, c)?;
    product
        .verify(0.0, |sum, place| sum + product.c.get(place))
        .map(drop)
}

#[test]
fn a_configuration_can_be_stored_as_text() -> Result<()> {
    for config in [
        LARGE,
        LARGE.stages(3).band(5),
        LARGE.split_k(3),
        LARGE.stream_k(),
        GemmConfig::portable((64, 128)),
    ] {
        assert_eq!(config.to_string().parse::<GemmConfig>()?, config);
    }
    assert_eq!(
        " hopper 128x256\tcluster 2x1\r\n".parse::<GemmConfig>()?,
        LARGE
    );
    for text in [
        "",
        "hopper",
        "hopper 128",
        "cluster 2x1",
        "hopper 64x64 band -1",
        "hopper 64x64 hopper 64x64",
    ] {
        fails(
            text.parse::<GemmConfig>(),
            ErrorKind::InvalidArgument,
            &["is not a configuration"],
        );
    }
    Ok(())
}

#[test]
fn a_changing_m_needs_only_so_many_kernels() -> Result<()> {
    let device = Simulator::new().open()?;
    let x = device.zeros::<bf16>(1 << 26)?;
    let mut y = device.zeros::<bf16>(1 << 26)?;
    let weights = x.view(Layout::column_major((4096, 4096)))?;
    let mut kernels = HashSet::new();
    for m in (1..512).chain((512..=16384).step_by(16)) {
        let shape = Layout::row_major((m, 4096));
        let config = Gemm::new(x.view(shape)?, weights)
            .choose(&device, &mut y.view_mut(shape)?)?
            .to_string();
        // One kernel serves every split.
        kernels.insert(config.split_inclusive("split").next().map(str::to_owned));
    }
    assert!(
        (8..=80).contains(&kernels.len()),
        "{}: {kernels:?}",
        kernels.len()
    );
    Ok(())
}

#[test]
fn a_long_k_is_split_and_few_rows_get_a_low_tile_on_any_card() -> Result<()> {
    let choice = |arch, (m, n, k)| {
        let device = Simulator::new().arch(arch).open()?;
        let x = device.zeros::<bf16>(1 << 25)?;
        let mut y = device.zeros::<bf16>(m * n)?;
        let gemm = Gemm::new(
            x.view(Layout::row_major((m, k)))?,
            x.view(Layout::column_major((k, n)))?,
        );
        gemm.choose(&device, &mut y.view_mut(Layout::row_major((m, n)))?)
            .map(|config| config.to_string())
    };
    assert!(choice(Arch::SM_90, (256, 256, 65536))?.contains("split"));
    assert!(choice(Arch::SM_80, (256, 256, 65536))?.contains("split"));
    assert!(choice(Arch::SM_90, (1, 6144, 4096))?.starts_with("hopper 8x"));
    Ok(())
}

#[test]
fn a_sliding_window_is_not_copied_out() -> Result<()> {
    let device = device();
    let [m, n, k] = [1 << 14, 8, 1 << 13];
    let signal = device.zeros::<bf16>(m + k)?;
    let filters = device.zeros::<bf16>(k * n)?;
    let mut c = device.zeros::<f32>(m * n)?;
    let windows = signal.view(Layout::new([m, k], [1, 1]))?;
    let filters = filters.view(Layout::column_major((k, n)))?;
    let config =
        Gemm::new(windows, filters).choose(&device, &mut c.view_mut(Layout::row_major((m, n)))?)?;
    assert!(config.to_string().starts_with("portable"), "{config}");
    Ok(())
}

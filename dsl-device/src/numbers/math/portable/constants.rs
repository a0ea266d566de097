//! The constants and the polynomials of each type.
//!
//! A polynomial is a minimax fit of its function's relative error, with the constant term first.
//! Each coefficient was rounded before the later ones were fitted.

use super::wide::Wide;
use std::{f32, f64};

pub trait Constants: Sized + 'static {
    const LN_2: Wide<Self>;
    const LOG2_E: Wide<Self>;
    const LOG10_E: Wide<Self>;
    const FRAC_PI_2: Wide<Self>;
    const TWO_THIRDS: Wide<Self>;
    /// What [`Self::FRAC_PI_2`] still lacks.
    const FRAC_PI_2_REST: Self;
    /// `(exp(r) - 1 - r - r²/2) / r³`, within ±ln(2)/2.
    const EXP: &[Self];
    /// `2 * (atanh(s) - s - s³/3) / s⁵`, in `s²`, up to `s = (√2 - 1) / (√2 + 1)`.
    const ATANH: &[Self];
    /// `(sin(r) - r) / r³`, in `r²`, up to a little past π/4.
    const SIN: &[Self];
    /// `(cos(r) - 1 + r²/2) / r⁴`, in `r²`, up to a little past π/4.
    const COS: &[Self];
    /// `(atan(t) - t) / t³`, in `t²`, up to `t = √2 - 1`.
    const ATAN: &[Self];
    /// `(asin(s) - s) / s³`, in `s²`, up to `s = ½`.
    const ASIN: &[Self];
}

impl Constants for f32 {
    const LN_2: Wide<Self> = Wide {
        high: f32::consts::LN_2,
        low: -1.904_654_2e-9,
    };
    const LOG2_E: Wide<Self> = Wide {
        high: f32::consts::LOG2_E,
        low: 1.925_963e-8,
    };
    const LOG10_E: Wide<Self> = Wide {
        high: f32::consts::LOG10_E,
        low: -1.010_305e-8,
    };
    const FRAC_PI_2: Wide<Self> = Wide {
        high: f32::consts::FRAC_PI_2,
        low: -4.371_139e-8,
    };
    const TWO_THIRDS: Wide<Self> = Wide {
        high: 2.0 / 3.0,
        low: -1.986_821_6e-8,
    };
    const FRAC_PI_2_REST: Self = -1.715_124_5e-15;
    const EXP: &[Self] = &[
        0.166_666_66,
        0.041_666_49,
        0.008_333_545,
        0.001_393_275_5,
        1.976_292_7e-4,
    ];
    const ATANH: &[Self] = &[0.399_883_93, 0.296_232_82];
    const SIN: &[Self] = &[
        -0.166_666_67,
        0.008_333_379,
        -1.985_297_4e-4,
        2.830_628_8e-6,
    ];
    const COS: &[Self] = &[0.041_666_646, -0.001_388_729_7, 2.442_987_2e-5];
    const ATAN: &[Self] = &[
        -0.333_333_16,
        0.199_985_31,
        -0.142_444_71,
        0.105_998_464,
        -0.060_918_66,
    ];
    const ASIN: &[Self] = &[
        0.166_666_6,
        0.075_005_196,
        0.044_514_14,
        0.031_830_35,
        0.014_355_7,
        0.037_629_712,
    ];
}

impl Constants for f64 {
    const LN_2: Wide<Self> = Wide {
        high: f64::consts::LN_2,
        low: 2.319_046_813_846_299_6e-17,
    };
    const LOG2_E: Wide<Self> = Wide {
        high: f64::consts::LOG2_E,
        low: 2.035_527_374_093_103_3e-17,
    };
    const LOG10_E: Wide<Self> = Wide {
        high: f64::consts::LOG10_E,
        low: 1.098_319_650_216_765e-17,
    };
    const FRAC_PI_2: Wide<Self> = Wide {
        high: f64::consts::FRAC_PI_2,
        low: 6.123_233_995_736_766e-17,
    };
    const TWO_THIRDS: Wide<Self> = Wide {
        high: 2.0 / 3.0,
        low: 3.700_743_415_417_188e-17,
    };
    const FRAC_PI_2_REST: Self = -1.497_384_904_859_169_8e-33;
    const EXP: &[Self] = &[
        0.166_666_666_666_666_77,
        0.041_666_666_666_666_65,
        0.008_333_333_333_321_598,
        0.001_388_888_888_890_988_8,
        1.984_126_988_612_964e-4,
        2.480_158_725_215_469_3e-5,
        2.755_724_416_194_869_4e-6,
        2.755_734_829_587_651_7e-7,
        2.510_908_480_022_353e-8,
        2.088_922_831_790_561e-9,
    ];
    const ATANH: &[Self] = &[
        0.400_000_000_000_022_7,
        0.285_714_285_700_913_56,
        0.222_222_225_214_380_76,
        0.181_817_842_304_511_87,
        0.153_867_638_076_206_07,
        0.132_566_629_297_102_8,
        0.131_978_010_116_101_88,
    ];
    const SIN: &[Self] = &[
        -0.166_666_666_666_666_66,
        0.008_333_333_333_333_044,
        -1.984_126_984_096_682_3e-4,
        2.755_731_907_751_622_7e-6,
        -2.505_207_216_723_176e-8,
        1.605_450_930_882_531e-10,
        -7.401_086_879_915_722e-13,
    ];
    const COS: &[Self] = &[
        0.041_666_666_666_666_58,
        -0.001_388_888_888_887_099,
        2.480_158_728_754_862_5e-5,
        -2.755_731_379_932_94e-7,
        2.087_564_873_040_131_7e-9,
        -1.135_581_567_234_413_2e-11,
    ];
    const ATAN: &[Self] = &[
        -0.333_333_333_333_332,
        0.199_999_999_999_538_74,
        -0.142_857_142_802_297_2,
        0.111_111_107_852_659_97,
        -0.090_908_978_126_958_4,
        0.076_920_612_312_812_01,
        -0.066_631_159_105_729_73,
        0.058_479_771_357_975_82,
        -0.050_397_049_753_414_26,
        0.038_074_802_948_511_94,
        -0.017_918_471_809_074_934,
    ];
    const ASIN: &[Self] = &[
        0.166_666_666_666_667_63,
        0.074_999_999_999_701_65,
        0.044_642_857_175_197_59,
        0.030_381_942_680_426_953,
        0.022_372_215_740_208_787,
        0.017_351_598_792_223_387,
        0.013_980_975_751_065_949,
        0.011_397_667_459_592_007,
        0.010_787_098_096_411_825,
        0.003_681_017_274_695_888_4,
        0.021_768_166_410_018,
        -0.021_083_580_133_454_63,
        0.032_680_648_678_538_9,
    ];
}

/// 2/π in fixed point, with one word before the point. The most significant is first.
pub const TWO_OVER_PI: [u64; 20] = [
    0x0000_0000_0000_0000,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
];

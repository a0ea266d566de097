//! The kinds of operand, and the values that they are tried with.

use crate::random::Random;

/// The widths of a floating-point format's fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Float {
    pub exponent: u32,
    pub fraction: u32,
}

impl Float {
    pub const F16: Self = Self {
        exponent: 5,
        fraction: 10,
    };
    pub const BF16: Self = Self {
        exponent: 8,
        fraction: 7,
    };
    pub const F32: Self = Self {
        exponent: 8,
        fraction: 23,
    };
    pub const F64: Self = Self {
        exponent: 11,
        fraction: 52,
    };

    pub fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    pub fn value(self, word: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(word as u16).into(),
            Self::BF16 => half::bf16::from_bits(word as u16).into(),
            Self::F32 => f32::from_bits(word as u32).into(),
            _ => f64::from_bits(word),
        }
    }

    fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    /// 2 to this power, or the end of the range.
    fn power(self, power: i32) -> u64 {
        ((self.bias() + power).clamp(0, 2 * self.bias() + 1) as u64) << self.fraction
    }

    fn edges(self) -> Vec<u64> {
        let least_normal = 1 << self.fraction;
        let half = 1 << (self.fraction - 1);
        let one = self.power(0);
        let infinity = self.power(self.bias() + 1);
        let tiny = [
            0,
            1,
            half,
            least_normal - 1,
            least_normal,
            least_normal + 1,
            2 * least_normal - 1,
        ];
        let near_one = [
            self.power(-1 - self.fraction as i32),
            self.power(-1),
            one - 2,
            one - 1,
            one,
            one + 1,
            one + half,
        ];
        let large = [
            self.power(1),
            self.power(1) + half / 2,
            infinity - least_normal,
            infinity - 1,
        ];
        let special = [
            infinity,
            infinity + 1,
            infinity + half + 2,
            infinity + half - 1,
        ];
        [&tiny[..], &near_one, &large, &special]
            .concat()
            .into_iter()
            .flat_map(|it| [it, it | self.sign()])
            .collect()
    }

    /// The last numbers and ties of each precision before the range of some type ends, and their
    /// neighbours.
    fn boundaries(self) -> Vec<u64> {
        let ends = [
            -149, -133, -126, -24, -14, 0, 7, 8, 15, 16, 31, 32, 63, 64, 128,
        ]
        .map(|power| self.power(power));
        let places =
            [8, 9, 11, 12, 24, 25, 53].map(|precision| (1 << (self.fraction + 1)) >> precision);
        let middles = ends
            .into_iter()
            .flat_map(|end| places.map(|place| end.wrapping_sub(place)));
        middles
            .flat_map(around)
            .flat_map(|it| [it, it ^ self.sign()])
            .collect()
    }

    fn random(self, random: &mut Random) -> u64 {
        let power = match random.below(4) {
            0 => random.below(2 * self.bias() as usize + 1) as i32 - self.bias(),
            // Where the range of another type ends.
            1 => {
                random.pick(&[-150, -127, -25, -15, 6, 14, 22, 30, 51, 62, 126])
                    + random.below(3) as i32
            }
            _ => random.below(14) as i32 - 6,
        };
        // A run of zeros or of ones at the end makes ties, and the numbers beside them.
        let fraction = random.word();
        let run = (1 << random.below(self.fraction as usize + 1)) - 1;
        let fraction = random.pick(&[fraction, fraction & !run, fraction | run]);
        random.word() & self.sign()
            | self.power(power.min(self.bias()))
            | fraction & ((1 << self.fraction) - 1)
    }
}

fn around(word: u64) -> [u64; 3] {
    [word.wrapping_sub(1), word, word.wrapping_add(1)]
}

/// What an element of a register holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    Predicate,
    Count,
    Integer(u32),
    Float(Float),
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Count => 32,
            Self::Integer(bits) => bits,
            Self::Float(float) => 1 + float.exponent + float.fraction,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    fn edges(self) -> Vec<u64> {
        match self {
            Self::Predicate => vec![0, 1],
            Self::Count => vec![
                0,
                1,
                7,
                8,
                15,
                16,
                17,
                31,
                32,
                33,
                63,
                64,
                65,
                255,
                256,
                260,
                1 << 16,
                1 << 31,
                !0,
            ],
            Self::Integer(bits) => {
                let powers = [0, 1, 7, 8, 15, 16, 23, 24, 31, 32, 63]
                    .into_iter()
                    .filter(|&power| power < bits);
                let edges = powers.flat_map(|power| [(1 << power) - 1, 1 << power, !0 << power]);
                edges.chain([(1 << (bits - 1)) + 1]).collect()
            }
            Self::Float(float) => float.edges(),
        }
    }

    /// More edges, at which a conversion could round the wrong way.
    fn boundaries(self) -> Vec<u64> {
        match self {
            Self::Predicate | Self::Count => Vec::new(),
            Self::Integer(bits) => {
                let ties = (0..bits).flat_map(|top| {
                    [8, 11, 24, 53].map(|precision| 1 << top | 1 << top >> precision)
                });
                ties.flat_map(around)
                    .flat_map(|it| [it, it.wrapping_neg()])
                    .collect()
            }
            Self::Float(float) => float.boundaries(),
        }
    }

    fn random(self, random: &mut Random) -> u64 {
        match self {
            Self::Predicate => random.word(),
            Self::Count => random.below(72) as u64,
            Self::Integer(bits) => {
                let word = random.word() & self.mask();
                let shift = random.below(bits as usize);
                random.pick(&[word, word, word >> shift, !(word >> shift), word << shift])
            }
            Self::Float(float) => float.random(random),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Operand {
    pub element: Element,
    /// Whether the register holds two 16-bit elements.
    pub packed: bool,
}

impl Operand {
    pub fn scalar(element: Element) -> Self {
        Self {
            element,
            packed: false,
        }
    }

    /// The operand of a PTX type.
    pub fn of_type(name: &str) -> Option<Self> {
        let (name, packed) = name
            .strip_suffix("x2")
            .map_or((name, false), |name| (name, true));
        let element = match name {
            "pred" => Element::Predicate,
            "f16" => Element::Float(Float::F16),
            "bf16" => Element::Float(Float::BF16),
            "f32" | "tf32" => Element::Float(Float::F32),
            "f64" => Element::Float(Float::F64),
            _ => Element::Integer(name.strip_prefix(['b', 's', 'u'])?.parse().ok()?),
        };
        Some(Self { element, packed })
    }

    pub fn register_bits(self) -> u32 {
        match self.element.bits() {
            8 => 32,
            bits => bits << u32::from(self.packed),
        }
    }
}

/// The number of cases for each form of instruction.
pub const CASES: usize = 3072;
/// How many of them go through the edges in order.
const ORDERED_CASES: usize = 2048;

/// A column of [`CASES`] values for each operand, with noise above the bits of its type.
///
/// The first cases pair every edge of one operand with every edge of the next. In the others, an
/// operand is random, or an edge, or close to its neighbour. Some warps at the end have the same
/// operands in every lane.
pub fn columns(operands: &[Operand]) -> Vec<u64> {
    let mut random = Random(2);
    let mut columns = Vec::<u64>::new();
    let mut combinations = 1;
    for &Operand { element, packed } in operands {
        let edges = [
            element.edges(),
            if operands.len() == 1 {
                element.boundaries()
            } else {
                Vec::new()
            },
        ]
        .concat();
        let crossed = element != Element::Predicate && combinations * edges.len() <= ORDERED_CASES;
        for case in 0..CASES {
            let neighbour = columns.len().checked_sub(CASES).map(|at| columns[at]);
            let mut draw = || match (random.below(8), neighbour) {
                (0 | 1, _) => random.pick(&edges),
                (2, Some(near)) if element != Element::Count => {
                    near ^ random.pick(&[0, 1, 6, 1 << (element.bits() - 1)])
                }
                _ => element.random(&mut random),
            };
            let low = if crossed && case < ORDERED_CASES {
                edges[case / combinations % edges.len()]
            } else {
                draw()
            };
            let above = if packed { draw() } else { random.word() };
            let uniform = case >= CASES - 128 && case % 32 != 0;
            let word = low & element.mask() | above.unbounded_shl(element.bits());
            columns.push(if uniform {
                columns[columns.len() - 1]
            } else {
                word
            });
        }
        combinations *= if crossed { edges.len() } else { 1 };
    }
    columns
}

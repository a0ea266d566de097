//! The flags of nccl-tests, with their meanings there.

use clap::{Args, ValueEnum, value_parser};
use std::time::Duration;
use warpsmith::collective::{self, MAX_RANKS, Options, ReduceOp};

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    pub collective: Collective,
    /// The first size, such as 8, 64K or 1G [default: 32M, or the last if that is less]
    #[arg(short = 'b', long, value_parser = size, value_name = "SIZE")]
    minbytes: Option<usize>,
    /// The last size [default: 32M, or the first if that is more]
    #[arg(short = 'e', long, value_parser = size, value_name = "SIZE")]
    maxbytes: Option<usize>,
    /// What to add to each size
    #[arg(short = 'i', long, value_parser = size, value_name = "SIZE", default_value = "1M")]
    stepbytes: usize,
    /// What to multiply each size by instead, if it is over 1
    #[arg(short = 'f', long, default_value_t = 1, value_name = "N")]
    stepfactor: usize,
    /// How many ranks in each process, placed round-robin on the GPUs
    #[arg(short = 'g', long, default_value_t = 1, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_RANKS as i64))]
    pub ngpus: u32,
    /// How many calls to time
    #[arg(short = 'n', long, default_value_t = 20, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub iters: u32,
    /// How many to make first
    #[arg(
        short = 'w',
        long = "warmup_iters",
        alias = "warmup-iters",
        default_value_t = 1,
        value_name = "N"
    )]
    pub warmup_iters: u32,
    /// How many to check
    #[arg(short = 'c', long, default_value_t = 1, value_name = "N")]
    pub check: u32,
    /// The type of the elements
    #[arg(short = 'd', long, default_value = "float", ignore_case = true)]
    pub datatype: Datatype,
    /// How they are reduced
    #[arg(short = 'o', long, default_value = "sum", ignore_case = true)]
    pub op: Op,
    /// A rank, or `all`
    #[arg(short = 'r', long, default_value = "0", value_parser = root, allow_hyphen_values = true)]
    pub root: Root,
    /// Capture the timed calls in a graph, and launch that so many times
    #[arg(short = 'G', long, default_value_t = 0, value_name = "N")]
    pub cudagraph: u32,
    /// How long a rank waits for another, or 0 for no limit
    #[arg(short = 'T', long, default_value_t = 60, value_name = "SECONDS")]
    timeout: u64,
    /// Whether to force the ring
    #[arg(long, default_value = "auto", ignore_case = true)]
    algorithm: Algorithm,
    /// The most blocks of each rank
    #[arg(long, value_name = "N")]
    channels: Option<usize>,
    #[command(flatten)]
    _fixed: Fixed,
}

/// Flags of nccl-tests that scripts often spell out, and that can have only their usual value here.
#[derive(Args)]
struct Fixed {
    #[arg(short = 't', long, hide = true, value_parser = ["1"])]
    nthreads: Option<String>,
    #[arg(short = 'm', long = "agg_iters", hide = true, value_parser = ["1"])]
    agg_iters: Option<String>,
    #[arg(short = 'a', long, hide = true, value_parser = ["1"])]
    average: Option<String>,
    #[arg(short = 'N', long = "run_cycles", hide = true, value_parser = ["1"])]
    run_cycles: Option<String>,
    #[arg(short = 'z', long, hide = true, value_parser = ["0"])]
    blocking: Option<String>,
    #[arg(short = 'p', long = "parallel_init", hide = true, value_parser = ["0"])]
    parallel_init: Option<String>,
    #[arg(short = 'R', long = "local_register", hide = true, value_parser = ["0"])]
    local_register: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Collective {
    #[value(alias = "all_reduce", alias = "allreduce")]
    AllReduce,
    #[value(alias = "reduce_scatter", alias = "reducescatter")]
    ReduceScatter,
    #[value(alias = "all_gather", alias = "allgather")]
    AllGather,
    Broadcast,
    Reduce,
    #[value(alias = "all_to_all", alias = "alltoall")]
    AllToAll,
    #[value(alias = "send_recv", alias = "sendrecv")]
    SendRecv,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Datatype {
    #[value(alias = "i8")]
    Int8,
    #[value(alias = "u8")]
    Uint8,
    #[value(alias = "i32")]
    Int32,
    #[value(alias = "u32")]
    Uint32,
    #[value(alias = "i64")]
    Int64,
    #[value(alias = "u64")]
    Uint64,
    #[value(alias = "f16", alias = "float16")]
    Half,
    #[value(alias = "f32", alias = "float32")]
    Float,
    #[value(alias = "f64", alias = "float64")]
    Double,
    #[value(alias = "bf16")]
    Bfloat16,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Op {
    Sum,
    Prod,
    Max,
    Min,
    Avg,
    All,
}

impl Op {
    pub fn operator(self) -> ReduceOp {
        match self {
            Self::Sum | Self::All => ReduceOp::Sum,
            Self::Prod => ReduceOp::Product,
            Self::Max => ReduceOp::Max,
            Self::Min => ReduceOp::Min,
            Self::Avg => ReduceOp::Average,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Algorithm {
    Auto,
    Ring,
}

#[derive(Clone, Copy)]
pub enum Root {
    One(usize),
    All,
}

pub fn name(value: impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}

/// `choice`, or if it is `all` every other value.
pub fn expand<T: ValueEnum + Copy + PartialEq>(choice: T, all: T) -> Vec<T> {
    T::value_variants()
        .iter()
        .copied()
        .filter(|&value| value != all && (value == choice || choice == all))
        .collect()
}

fn root(text: &str) -> Result<Root, String> {
    match text.to_ascii_lowercase().as_str() {
        "all" | "-1" => Ok(Root::All),
        _ => text
            .parse()
            .map(Root::One)
            .map_err(|_| "expected a rank's number, or `all`".to_owned()),
    }
}

fn size(text: &str) -> Result<usize, String> {
    let (number, unit) = text.trim().split_at(
        text.trim()
            .find(char::is_alphabetic)
            .unwrap_or(text.trim().len()),
    );
    let shift = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return Err(format!("`{unit}` is not a unit: use K, M or G")),
    };
    match number
        .trim()
        .parse::<f64>()
        .map(|number| number * f64::from(1 << shift))
    {
        Ok(bytes) if (0.0..=2f64.powi(48)).contains(&bytes) => Ok(bytes as usize),
        _ => Err("expected a number of bytes up to 2⁴⁸, such as 8, 64K or 1.5G".to_owned()),
    }
}

impl Arguments {
    /// The first and the last size.
    pub fn range(&self) -> Result<(usize, usize), String> {
        const USUAL: usize = 32 << 20;
        let first = self
            .minbytes
            .unwrap_or(USUAL.min(self.maxbytes.unwrap_or(USUAL)));
        match self.maxbytes.unwrap_or(USUAL.max(first)) {
            last if last < first => {
                Err(format!("the first size, {first}, is over the last, {last}"))
            }
            last if last > first && self.stepfactor <= 1 && self.stepbytes == 0 => {
                Err("the sizes would never grow: give -i a size, or -f a factor over 1".to_owned())
            }
            last => Ok((first, last)),
        }
    }

    pub fn sizes(&self, (first, last): (usize, usize)) -> impl Iterator<Item = usize> {
        let next = |&size: &usize| match self.stepfactor {
            0 | 1 => size.checked_add(self.stepbytes.max(1)),
            factor => size.checked_mul(factor).map(|size| size.max(1)),
        };
        std::iter::successors(Some(first), next).take_while(move |&size| size <= last)
    }

    pub fn step(&self) -> String {
        if self.stepfactor > 1 {
            format!("{}(factor)", self.stepfactor)
        } else {
            format!("{}(bytes)", self.stepbytes)
        }
    }

    pub fn options(&self) -> Options {
        let algorithm = match self.algorithm {
            Algorithm::Auto => collective::Algorithm::Automatic,
            Algorithm::Ring => collective::Algorithm::Ring,
        };
        let timeout = if self.timeout == 0 {
            Duration::MAX
        } else {
            Duration::from_secs(self.timeout)
        };
        let options = Options::new().algorithm(algorithm).timeout(timeout);
        self.channels
            .map_or(options, |channels| options.channels(channels))
    }
}

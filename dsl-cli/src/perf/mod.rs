//! `warpsmith perf`: checks and times a collective at many sizes.

mod arguments;
mod case;
mod data;
mod job;

use crate::Outcome;
pub use arguments::Arguments;
use arguments::{Collective, Datatype, Op, Root, expand, name};
use case::{Case, Rank};
use job::Site;
use std::io::{self, Write};
use std::process::ExitCode;
use warpsmith::collective::{Communicator, Member};
use warpsmith::prelude::*;

struct Sweep<'a> {
    arguments: &'a Arguments,
    range: (usize, usize),
    roots: Vec<usize>,
    ranks: Vec<Communicator>,
    wrong: u64,
    bus_rates: Vec<f64>,
    /// Only the process of rank 0 prints.
    out: Box<dyn Write>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let member = Member::from_env()?;
    match run_as(arguments, &member) {
        Err(error) if member.rank_count() > 1 => {
            Err(format!("in process {}: {error}", member.rank()).into())
        }
        outcome => outcome,
    }
}

fn run_as(arguments: &Arguments, member: &Member) -> Outcome {
    let range = arguments.range()?;
    let count = arguments.ngpus as usize * member.rank_count();
    let roots = match arguments.root {
        _ if !arguments.collective.has_root() => vec![0],
        Root::All => (0..count).collect(),
        Root::One(root) if root < count => vec![root],
        Root::One(root) => {
            return Err(format!("the root is rank {root}, but the last is {}", count - 1).into());
        }
    };
    let (ranks, sites) = job::connect(arguments, member)?;
    let out: Box<dyn Write> = if member.rank() == 0 {
        Box::new(io::stdout())
    } else {
        Box::new(io::sink())
    };
    let mut sweep = Sweep {
        arguments,
        range,
        roots,
        ranks,
        wrong: 0,
        bus_rates: Vec::new(),
        out,
    };
    sweep.header(&sites)?;
    for datatype in expand(arguments.datatype, Datatype::All) {
        match datatype {
            Datatype::Int8 => sweep.rows::<i8>(datatype),
            Datatype::Uint8 => sweep.rows::<u8>(datatype),
            Datatype::Int32 => sweep.rows::<i32>(datatype),
            Datatype::Uint32 => sweep.rows::<u32>(datatype),
            Datatype::Int64 => sweep.rows::<i64>(datatype),
            Datatype::Uint64 => sweep.rows::<u64>(datatype),
            Datatype::Half => sweep.rows::<f16>(datatype),
            Datatype::Bfloat16 => sweep.rows::<bf16>(datatype),
            Datatype::Double => sweep.rows::<f64>(datatype),
            Datatype::Float | Datatype::All => sweep.rows::<f32>(datatype),
        }?;
    }
    let verdict = if sweep.wrong == 0 { "OK" } else { "FAILED" };
    let average = sweep.bus_rates.iter().sum::<f64>() / sweep.bus_rates.len() as f64;
    writeln!(
        sweep.out,
        "# Out of bounds values : {} {verdict}\n# Avg bus bandwidth    : {average:.4}\n#",
        sweep.wrong
    )?;
    Ok(if sweep.wrong == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Sweep<'_> {
    fn header(&mut self, sites: &[Site]) -> io::Result<()> {
        let Arguments {
            collective,
            ngpus,
            warmup_iters,
            iters,
            check,
            cudagraph,
            ..
        } = self.arguments;
        let (first, last) = self.range;
        let out = &mut self.out;
        let communicator = &self.ranks[0];
        writeln!(
            out,
            "# warpsmith perf {} nGpus {ngpus} minBytes {first} maxBytes {last} step: {} warmup iters: {warmup_iters} \
             iters: {iters} validation: {check} graph: {cudagraph} channels: {}\n#\n# Using devices",
            name(*collective),
            self.arguments.step(),
            communicator.channel_count(),
        )?;
        for (
            rank,
            site @ Site {
                process, ordinal, ..
            },
        ) in sites.iter().enumerate()
        {
            let [host, name] = site.names();
            writeln!(
                out,
                "#  Rank {rank:2} Pid {process:6} on {host:>10} device {ordinal:2} {name}"
            )?;
        }
        let sharing = sites.iter().enumerate().flat_map(|(rank, site)| {
            sites[..rank]
                .iter()
                .filter(|other| other.uuid == site.uuid)
                .map(move |other| other.process == site.process)
        });
        let is_simulator = communicator.device().properties().is_simulator;
        match sharing.min() {
            _ if is_simulator => writeln!(
                out,
                "# On the simulator the results are checked, but the times mean nothing."
            )?,
            Some(false) => writeln!(
                out,
                "# Processes that share a GPU take turns on it, so the times mean nothing."
            )?,
            Some(true) => writeln!(
                out,
                "# Ranks share a GPU, so this measures its memory and not a link between GPUs."
            )?,
            None => {}
        }
        if communicator.host_count() > 1 {
            let carrier = if is_simulator {
                "a stand-in for NCCL"
            } else {
                "NCCL"
            };
            writeln!(
                out,
                "# {} hosts, with {carrier} between them.",
                communicator.host_count()
            )?;
        }
        let [names, units] = [
            [
                "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong",
            ],
            [
                "(B)",
                "(elements)",
                "",
                "",
                "",
                "(us)",
                "(GB/s)",
                "(GB/s)",
                "",
            ],
        ];
        writeln!(out, "#\n#{:51}{:^35}{:^35}", "", "out-of-place", "in-place")?;
        for [size, count, ty, op, root, time, algbw, busbw, wrong] in [names, units] {
            let half = format!("  {time:>9}  {algbw:>7}  {busbw:>7} {wrong:>6}");
            writeln!(
                out,
                "#{size:>11}  {count:>12}  {ty:>8}  {op:>6}  {root:>6}{half}{half}"
            )?;
        }
        Ok(())
    }

    fn rows<T: Scalar>(&mut self, datatype: Datatype) -> Outcome<()> {
        let arguments = self.arguments;
        let collective = self.arguments.collective;
        let count = self.ranks[0].rank_count();
        let mut ranks = self
            .ranks
            .iter()
            .map(|rank| Rank::<T>::new(rank, self.range.1 / size_of::<T>()))
            .collect::<Result<Vec<_>, _>>()?;
        let ops = if collective.reduces() {
            expand(arguments.op, Op::All)
        } else {
            vec![Op::Sum]
        };
        for (op, &root) in ops
            .into_iter()
            .flat_map(|op| self.roots.iter().map(move |root| (op, root)))
        {
            for size in arguments.sizes(self.range) {
                // nccl-tests rounds each rank's part down to 16 bytes.
                let elements = if collective.has_parts() {
                    size / count / 16 * 16
                } else {
                    size
                } / size_of::<T>();
                let case = Case {
                    collective,
                    ranks: count,
                    count: elements,
                    operator: op.operator(),
                    root,
                    in_place: false,
                };
                let bytes = case.length() * size_of::<T>();
                let op = if collective.reduces() {
                    name(op)
                } else {
                    "none".to_owned()
                };
                let root = if collective.has_root() {
                    root as isize
                } else {
                    -1
                };
                let mut row = format!(
                    "{bytes:12}  {elements:12}  {:>8}  {op:>6}  {root:6}",
                    name(datatype)
                );
                for in_place in [false, true] {
                    // A send has no form in place. As in nccl-tests, it is timed again and not
                    // checked.
                    let exists = !(in_place && collective == Collective::SendRecv);
                    let (time, wrong) = Case {
                        in_place: in_place && exists,
                        ..case
                    }
                    .measure(&self.ranks, &mut ranks, arguments)?;
                    let rate = bytes as f64 / time.as_secs_f64().max(1e-9) / 1e9;
                    let bus_rate = rate * collective.bus_factor(count);
                    let shown = (exists && arguments.check > 0).then(|| wrong.to_string());
                    row += &format!(
                        "  {:9.2}  {rate:7.2}  {bus_rate:7.2} {:>6}",
                        time.as_secs_f64() * 1e6,
                        shown.as_deref().unwrap_or("N/A")
                    );
                    self.wrong += wrong;
                    self.bus_rates.push(bus_rate);
                }
                writeln!(self.out, "{row}")?;
            }
        }
        Ok(())
    }
}

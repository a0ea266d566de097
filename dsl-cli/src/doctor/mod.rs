//! `warpsmith doctor`: whether kernels will run here, and over which path to other hosts.

mod self_test;
mod software;
mod text;
mod topology;
mod verbs;
mod verdict;

use crate::Outcome;
use clap::Args;
use self_test::SelfTest;
use serde::Serialize;
use software::{Cache, Problem, Software};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use topology::{Nic, Pci, Sysfs};
use verdict::{Endpoint, Route, Settings};
use warpsmith::__survey::{Disk, GpuFacts, survey};
use warpsmith::Device;

/// Of the JSON. Fields may be added without changing it.
const FORMAT: u32 = 1;

#[derive(Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Run no kernels
    #[arg(long)]
    no_self_test: bool,
    /// Where sysfs is mounted
    #[arg(long, value_name = "FOLDER", default_value = "/sys")]
    sysfs: PathBuf,
}

#[derive(Default, Serialize)]
struct Gpu {
    /// `None` if only sysfs has it.
    ordinal: Option<usize>,
    name: Option<String>,
    architecture: Option<String>,
    multiprocessors: Option<u32>,
    memory_bytes: Option<usize>,
    cooperative_launch: Option<bool>,
    cluster_launch: Option<bool>,
    host_native_atomics: Option<bool>,
    gpu_direct_rdma: Option<bool>,
    dma_buf: Option<bool>,
    pci: Pci,
    /// Whether it can use the memory of the GPU with each ordinal.
    peer_access: Vec<Option<bool>>,
    problem: Option<Problem>,
}

#[derive(Serialize)]
struct Path {
    /// Its place in the list of GPUs.
    gpu: usize,
    nic: String,
    #[serde(flatten)]
    route: Route,
}

#[derive(Serialize)]
struct Report {
    format: u32,
    version: &'static str,
    /// "gpu", "simulator" or "nothing".
    runs_on: &'static str,
    /// Why it is nothing.
    problem: Option<Problem>,
    software: Software,
    cache: Cache,
    gpus: Vec<Gpu>,
    nics: Vec<Nic>,
    peer_memory: Option<bool>,
    nccl_settings: Settings,
    paths: Vec<Path>,
    self_test: Option<SelfTest>,
}

impl Gpu {
    fn of(ordinal: usize, facts: GpuFacts, sysfs: &Sysfs) -> Self {
        let too_old = facts.capability.is_some_and(|capability| capability < 80);
        Self {
            ordinal: Some(ordinal),
            name: Some(facts.name),
            architecture: facts.capability.map(|capability| format!("sm_{capability}")),
            multiprocessors: facts.multiprocessors,
            memory_bytes: Some(facts.memory_bytes),
            cooperative_launch: facts.cooperative_launch,
            cluster_launch: facts.cluster_launch,
            host_native_atomics: facts.host_native_atomics,
            gpu_direct_rdma: facts.gpu_direct_rdma,
            dma_buf: facts.dma_buf,
            pci: facts.pci_address.map(|address| sysfs.device(&address)).unwrap_or_default(),
            peer_access: facts.peer_access,
            problem: too_old.then(|| {
                Problem::of("Warpsmith needs sm_80 or later\n  help: hide this one with CUDA_VISIBLE_DEVICES")
            }),
        }
    }

    /// The driver's, and then those on the bus that it does not list.
    fn all(sysfs: &Sysfs) -> Vec<Self> {
        let listed = survey().unwrap_or_default().into_iter().enumerate();
        let mut gpus: Vec<_> = listed
            .map(|(ordinal, facts)| Self::of(ordinal, facts, sysfs))
            .collect();
        for address in sysfs.gpus() {
            if !gpus
                .iter()
                .any(|gpu| gpu.pci.address.as_ref() == Some(&address))
            {
                let problem = "the driver does not list it\n  help: check the driver, CUDA_VISIBLE_DEVICES and the container's devices";
                gpus.push(Self {
                    pci: sysfs.device(&address),
                    problem: Some(Problem::of(problem)),
                    ..Self::default()
                });
            }
        }
        gpus
    }
}

impl Report {
    fn make(arguments: &Arguments) -> Self {
        let sysfs = Sysfs(arguments.sysfs.clone());
        let software = Software::find();
        let cache = Cache::find();
        let gpus = Gpu::all(&sysfs);
        let mut nics = sysfs.nics();
        let peer_memory = sysfs.has_peer_memory();
        nics.iter_mut()
            .for_each(|nic| nic.dma_buf = verbs::takes_dma_buf(&nic.name));
        let nccl_settings = Settings::read(software::nccl_variable);
        let mut paths = Vec::new();
        for (
            gpu,
            &Gpu {
                ref pci,
                gpu_direct_rdma,
                dma_buf,
                ..
            },
        ) in gpus.iter().enumerate()
        {
            let route = |nic| {
                verdict::route(
                    &Endpoint {
                        pci,
                        gpu_direct_rdma,
                        dma_buf,
                    },
                    nic,
                    peer_memory,
                    &nccl_settings,
                )
            };
            paths.extend(nics.iter().map(|nic| Path {
                gpu,
                nic: nic.name.clone(),
                route: route(nic),
            }));
        }
        let self_test = (!arguments.no_self_test).then(SelfTest::run);
        let device = Device::open().map(|device| device.properties().is_simulator);
        let problem = (device.as_ref().err().map(Problem::of))
            .or_else(|| software.llvm.problem.clone())
            .or_else(|| Disk::get().err().map(Problem::of))
            .or_else(|| self_test.as_ref()?.failure()?.problem.clone());
        let runs_on = match device {
            Ok(true) if problem.is_none() => "simulator",
            Ok(false) if problem.is_none() => "gpu",
            _ => "nothing",
        };
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            runs_on,
            problem,
            software,
            cache,
            gpus,
            nics,
            peer_memory,
            nccl_settings,
            paths,
            self_test,
        }
    }
}

pub fn run(arguments: &Arguments) -> Outcome {
    if arguments.sysfs.as_os_str() != "/sys" && !arguments.sysfs.is_dir() {
        return Err(format!(
            "--sysfs is `{}`, which is no folder",
            arguments.sysfs.display()
        )
        .into());
    }
    let report = Report::make(arguments);
    let text = if arguments.json {
        serde_json::to_string_pretty(&report)? + "\n"
    } else {
        report.to_string()
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(if report.runs_on == "nothing" {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

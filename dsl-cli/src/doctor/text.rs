//! The report, for people.

use super::software::{Cache, Problem, Software};
use super::topology::{Distance, Pci, Port};
use super::verdict::{Reason, Verdict};
use super::{Gpu, Path, Report};
use std::fmt::{Display, Formatter, Result};

fn known(value: Option<impl Display>) -> String {
    value.map_or("unknown".to_owned(), |value| value.to_string())
}

fn answer(answer: Option<bool>) -> String {
    known(answer.map(|yes| if yes { "yes" } else { "no" }))
}

fn size(bytes: u64) -> String {
    let (shift, unit) = if bytes >> 30 > 0 {
        (30, "GiB")
    } else {
        (20, "MiB")
    };
    format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift))
}

fn row(f: &mut Formatter, name: &str, value: impl Display) -> Result {
    writeln!(
        f,
        "  {name:20} {}",
        value.to_string().replace('\n', &format!("\n{:21}", ""))
    )
}

/// With its remedy on the next line.
fn explained(cause: &str, remedy: &Option<String>) -> String {
    cause.to_owned()
        + &remedy
            .as_ref()
            .map(|remedy| format!("\n  help: {remedy}"))
            .unwrap_or_default()
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&explained(&self.cause, &self.remedy))
    }
}

impl Display for Pci {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(
            f,
            "{}, NUMA node {}, link {}",
            known(self.address.as_ref()),
            known(self.numa_node),
            known(self.link.as_ref())
        )?;
        self.max_link
            .iter()
            .filter(|_| self.max_link != self.link)
            .try_for_each(|most| write!(f, " of {most}"))
    }
}

impl Gpu {
    fn label(&self) -> String {
        self.ordinal.map_or_else(
            || format!("GPU at {}", known(self.pci.address.as_ref())),
            |ordinal| format!("GPU {ordinal}"),
        )
    }

    fn write(&self, f: &mut Formatter) -> Result {
        writeln!(
            f,
            "\n{}{}",
            self.label(),
            self.name
                .as_ref()
                .map(|name| format!(": {name}"))
                .unwrap_or_default()
        )?;
        self.problem
            .iter()
            .try_for_each(|problem| row(f, "cannot be used", problem))?;
        if self.ordinal.is_some() {
            let memory = known(self.memory_bytes.map(|bytes| size(bytes as u64)));
            row(
                f,
                "architecture",
                format_args!(
                    "{}, {} SMs, {memory}",
                    known(self.architecture.as_ref()),
                    known(self.multiprocessors)
                ),
            )?;
            row(f, "cooperative launch", answer(self.cooperative_launch))?;
            row(f, "cluster launch", answer(self.cluster_launch))?;
            row(f, "host-native atomics", answer(self.host_native_atomics))?;
            row(f, "GPUDirect RDMA", answer(self.gpu_direct_rdma))?;
            row(f, "DMA-BUF", answer(self.dma_buf))?;
        }
        row(f, "PCI", &self.pci)
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Direct => "direct",
        Verdict::Staged => "staged",
        Verdict::Unused => "unused",
        Verdict::Unknown => "unknown",
    }
}

fn cells(cells: impl Iterator<Item = String>, width: usize) -> String {
    cells
        .map(|cell| format!("{cell:width$} "))
        .collect::<String>()
        .trim_end()
        .to_owned()
}

impl Report {
    fn software(&self, f: &mut Formatter) -> Result {
        let Software {
            llvm, driver, nccl, ..
        } = &self.software;
        let Cache {
            path,
            bytes,
            max_bytes,
            problem,
        } = &self.cache;
        writeln!(f, "Warpsmith {}", self.version)?;
        for (name, component) in [("libLLVM", llvm), ("driver", driver), ("NCCL", nccl)] {
            match &component.problem {
                Some(problem) => row(
                    f,
                    name,
                    format_args!(
                        "missing, and needed for {}\n  {problem}",
                        component.needed_for
                    ),
                ),
                None => row(
                    f,
                    name,
                    Vec::from_iter(
                        [&component.version, &component.path]
                            .into_iter()
                            .flatten()
                            .cloned(),
                    )
                    .join(", "),
                ),
            }?;
        }
        match (path, problem) {
            (None, None) => row(f, "cache", "off"),
            (_, Some(problem)) => row(
                f,
                "cache",
                format_args!("{}\n  {problem}", known(path.as_ref())),
            ),
            (Some(path), _) => row(
                f,
                "cache",
                format_args!(
                    "{path}, {} of {}",
                    known(bytes.map(size)),
                    known(max_bytes.map(size))
                ),
            ),
        }
    }

    fn peer_access(&self, f: &mut Formatter) -> Result {
        let listed: Vec<_> = self
            .gpus
            .iter()
            .filter(|gpu| gpu.ordinal.is_some())
            .collect();
        if listed.is_empty() {
            return Ok(());
        }
        writeln!(f, "\nPeer access")?;
        row(
            f,
            "to the memory of",
            cells(listed.iter().map(|gpu| gpu.label()), 7),
        )?;
        listed.iter().try_for_each(|gpu| {
            row(
                f,
                &gpu.label(),
                cells(gpu.peer_access.iter().copied().map(answer), 7),
            )
        })?;
        if listed
            .iter()
            .any(|gpu| gpu.peer_access.contains(&Some(false)))
        {
            row(
                f,
                "",
                "the ranks of a host all need it\n  help: choose GPUs that have it with CUDA_VISIBLE_DEVICES",
            )?;
        }
        Ok(())
    }

    fn network(&self, f: &mut Formatter) -> Result {
        let settings = &self.nccl_settings;
        for nic in &self.nics {
            writeln!(f, "\nNIC {}", nic.name)?;
            for Port {
                number,
                state,
                rate,
                link_layer,
            } in &nic.ports
            {
                row(
                    f,
                    &format!("port {number}"),
                    [state, link_layer, rate]
                        .map(|part| known(part.as_ref()))
                        .join(", "),
                )?;
            }
            row(f, "DMA-BUF", answer(nic.dma_buf))?;
            row(f, "PCI", &nic.pci)?;
        }
        writeln!(f, "\nBetween hosts")?;
        row(
            f,
            "peer-memory module",
            known(
                self.peer_memory
                    .map(|is_loaded| if is_loaded { "loaded" } else { "not loaded" }),
            ),
        )?;
        row(
            f,
            "NCCL_NET_GDR_LEVEL",
            settings.gdr_level.map_or("LOC", Distance::name),
        )?;
        row(f, "NCCL_DMABUF_ENABLE", u8::from(settings.dma_buf_enabled))?;
        settings
            .ignored
            .iter()
            .try_for_each(|assignment| row(f, "ignored by NCCL", format_args!("{assignment:?}")))?;
        if self.nics.is_empty() {
            let none = "none, so NCCL stages data through the host, and sends it over sockets\n  \
                        help: for RDMA, load the NIC's driver, and give a container /dev/infiniband";
            return row(f, "RDMA NICs", none);
        } else if self.paths.is_empty() {
            return Ok(());
        }
        writeln!(
            f,
            "\nPaths: direct is GPUDirect RDMA, and staged is through the host's memory"
        )?;
        let cell = |Path { route, .. }: &Path| {
            format!(
                "{} {}",
                route.distance.map_or("?", Distance::name),
                word(route.verdict)
            )
        };
        row(
            f,
            "",
            cells(self.nics.iter().map(|nic| nic.name.clone()), 12),
        )?;
        for (gpu, paths) in self.gpus.iter().zip(self.paths.chunks(self.nics.len())) {
            row(f, &gpu.label(), cells(paths.iter().map(cell), 12))?;
        }
        let mut said = Vec::new();
        for route in self.paths.iter().map(|path| &path.route) {
            for reason @ Reason { cause, remedy } in &route.reasons {
                if !said.contains(&(route.verdict, reason)) {
                    said.push((route.verdict, reason));
                    row(
                        f,
                        &format!("{} where", word(route.verdict)),
                        explained(cause, remedy),
                    )?;
                }
            }
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.software(f)?;
        self.gpus.iter().try_for_each(|gpu| gpu.write(f))?;
        self.peer_access(f)?;
        self.network(f)?;
        if let Some(test) = &self.self_test {
            match (test.on_simulator, test.device_count) {
                (None, _) => writeln!(f, "\nSelf-test"),
                (Some(true), _) => writeln!(f, "\nSelf-test, on the simulator"),
                (_, count) => writeln!(
                    f,
                    "\nSelf-test, on {count} GPU{}",
                    if count == 1 { "" } else { "s" }
                ),
            }?;
            for check in &test.checks {
                match &check.problem {
                    Some(problem) => row(f, check.name, format_args!("FAILED: {problem}")),
                    None => row(f, check.name, format_args!("ok, {:.2} s", check.seconds)),
                }?;
            }
        }
        match (
            self.runs_on,
            self.self_test.as_ref().and_then(|test| test.failure()),
        ) {
            ("gpu", _) => writeln!(f, "\nKernels run here, on the GPU."),
            ("simulator", _) => writeln!(f, "\nKernels run here, on the simulator."),
            (_, Some(check)) => writeln!(f, "\nThe self-test fails here, at `{}`.", check.name),
            _ => writeln!(
                f,
                "\nNo kernel can run here: {}",
                known(self.problem.as_ref())
            ),
        }
    }
}

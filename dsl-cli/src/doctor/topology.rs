//! What sysfs says of PCI devices and RDMA network cards.

use serde::Serialize;
use std::fs;
use std::path::{Path, PathBuf};

/// NCCL looks for the same, which `nvidia-peermem` and its forerunners make.
const PEER_MEMORY: [&str; 3] = [
    "module/nvidia_peermem/version",
    "kernel/mm/memory_peers/nv_mem/version",
    "kernel/mm/memory_peers/nv_mem_nc/version",
];

/// Between two PCI devices, nearest first, by NCCL's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Distance {
    /// Through one switch.
    Pix,
    /// Through several.
    Pxb,
    /// Through a CPU.
    Phb,
    /// Between NUMA nodes.
    Sys,
}

impl Distance {
    pub fn name(self) -> &'static str {
        ["PIX", "PXB", "PHB", "SYS"][self as usize]
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Pci {
    pub address: Option<String>,
    /// Such as "32.0 GT/s x16". An idle GPU lowers its speed.
    pub link: Option<String>,
    pub max_link: Option<String>,
    pub numa_node: Option<u32>,
    /// Those between it and its CPU, nearest first.
    #[serde(skip)]
    switches: Option<Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct Port {
    pub number: u32,
    /// Such as "ACTIVE".
    pub state: Option<String>,
    pub rate: Option<String>,
    /// "InfiniBand" or "Ethernet".
    pub link_layer: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Nic {
    pub name: String,
    pub pci: Pci,
    pub ports: Vec<Port>,
    /// Whether it can register a DMA-BUF, which sysfs does not say.
    pub dma_buf: Option<bool>,
}

pub struct Sysfs(pub PathBuf);

fn read(file: PathBuf) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

/// With `mlx5_2` before `mlx5_10`.
fn entries(folder: PathBuf) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries
        .map(|entry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            )
        })
        .collect();
    entries.sort_by_key(|(name, _)| (name.len(), name.clone()));
    entries
}

/// Such as `0000:3b:00.1`.
fn is_address(name: &str) -> bool {
    let widths: Vec<_> = name
        .split([':', '.'])
        .map(|part| u32::from_str_radix(part, 16).map_or(0, |_| part.len()))
        .collect();
    matches!(widths[..], [4..=8, 2, 2, 1])
}

impl Pci {
    /// Of the device that this link leads to, or that holds it.
    fn behind(link: &Path) -> Option<Self> {
        let path = link.canonicalize().ok()?;
        let name = |folder: &Path| {
            folder
                .file_name()?
                .to_str()
                .filter(|name| is_address(name))
                .map(str::to_owned)
        };
        let device = path.ancestors().find(|folder| name(folder).is_some())?;
        let link = |kind: &str| {
            let [speed, width] =
                ["speed", "width"].map(|part| read(device.join(format!("{kind}_link_{part}"))));
            Some(format!(
                "{} x{}",
                speed
                    .filter(|speed| !speed.starts_with("Unknown"))?
                    .trim_end_matches(" PCIe"),
                width?
            ))
        };
        // A switch is two bridges: the port that leads to the device, and above that the one that
        // leads to the CPU.
        let switches = device
            .ancestors()
            .map_while(name)
            .skip(2)
            .step_by(2)
            .collect();
        let numa_node = read(device.join("numa_node")).and_then(|node| node.parse().ok());
        Some(Self {
            address: name(device),
            link: link("current"),
            max_link: link("max"),
            numa_node,
            switches: Some(switches),
        })
    }

    /// Like NCCL, this takes devices that have no NUMA node to be on the same one.
    pub fn distance(&self, other: &Self) -> Option<Distance> {
        let ours = self.switches.as_ref()?;
        let theirs = other.switches.as_ref()?;
        Some(match ours.iter().any(|switch| theirs.contains(switch)) {
            true if ours[0] == theirs[0] => Distance::Pix,
            true => Distance::Pxb,
            false if self.numa_node == other.numa_node => Distance::Phb,
            false => Distance::Sys,
        })
    }
}

impl Nic {
    pub fn is_down(&self) -> bool {
        !self.ports.is_empty()
            && self
                .ports
                .iter()
                .all(|port| port.state.as_ref().is_some_and(|state| state != "ACTIVE"))
    }
}

impl Sysfs {
    pub fn device(&self, address: &str) -> Pci {
        Pci::behind(&self.0.join("bus/pci/devices").join(address)).unwrap_or(Pci {
            address: Some(address.to_owned()),
            ..Pci::default()
        })
    }

    /// The address of each of NVIDIA's display and 3D controllers, whether or not a driver has it.
    pub fn gpus(&self) -> Vec<String> {
        let is_gpu = |device: &Path| {
            read(device.join("vendor")).is_some_and(|vendor| vendor == "0x10de")
                && read(device.join("class")).is_some_and(|class| class.starts_with("0x03"))
        };
        let devices = entries(self.0.join("bus/pci/devices")).into_iter();
        devices
            .filter(|(_, device)| is_gpu(device))
            .map(|(address, _)| address)
            .collect()
    }

    pub fn nics(&self) -> Vec<Nic> {
        let port = |(number, port): (String, PathBuf)| Port {
            number: number.parse().unwrap_or(0),
            state: read(port.join("state"))
                .and_then(|state| Some(state.rsplit(' ').next()?.to_owned())),
            rate: read(port.join("rate")),
            link_layer: read(port.join("link_layer")),
        };
        let nic = |(name, nic): (String, PathBuf)| Nic {
            name,
            pci: Pci::behind(&nic.join("device")).unwrap_or_default(),
            ports: entries(nic.join("ports")).into_iter().map(port).collect(),
            dma_buf: None,
        };
        entries(self.0.join("class/infiniband"))
            .into_iter()
            .map(nic)
            .collect()
    }

    /// A sandbox may hide the modules.
    pub fn has_peer_memory(&self) -> Option<bool> {
        let is_loaded = PEER_MEMORY.iter().any(|file| self.0.join(file).exists());
        (is_loaded || !entries(self.0.join("module")).is_empty()).then_some(is_loaded)
    }
}

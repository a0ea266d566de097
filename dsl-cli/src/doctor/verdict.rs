//! Whether NCCL moves data straight between a GPU and a network card.

use super::topology::{Distance, Nic, Pci};
use serde::Serialize;

/// NCCL's variables, as it reads them.
#[derive(Debug, Serialize)]
pub struct Settings {
    /// The farthest that GPUDirect RDMA is used over, if at all.
    #[serde(serialize_with = "level_name")]
    pub gdr_level: Option<Distance>,
    pub dma_buf_enabled: bool,
    pub infiniband_enabled: bool,
    /// NCCL_IB_HCA.
    pub nics: Option<String>,
    /// It takes the place of what sysfs says.
    pub topology_file: Option<String>,
    /// Assignments that NCCL cannot read, and passes over.
    pub ignored: Vec<String>,
}

fn level_name<S: serde::Serializer>(
    level: &Option<Distance>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(level.map_or("LOC", Distance::name))
}

/// Whether NCCL_IB_HCA, such as `^=mlx5_1,mlx5_2:1`, leaves any port of this card in.
fn is_chosen(choice: &str, nic: &Nic) -> bool {
    let (is_inverted, choice) = choice
        .strip_prefix('^')
        .map_or((false, choice), |rest| (true, rest));
    let (is_exact, choice) = choice
        .strip_prefix('=')
        .map_or((false, choice), |rest| (true, rest));
    let is_listed = |number: u32| {
        choice
            .split(',')
            .filter(|entry| !entry.is_empty())
            .any(|entry| {
                let (name, port) = entry
                    .split_once(':')
                    .map_or((entry, None), |(name, port)| (name, port.parse().ok()));
                (nic.name == name || !is_exact && nic.name.starts_with(name))
                    && port.is_none_or(|port: u32| port == number)
            })
    };
    nic.ports
        .iter()
        .any(|port| is_listed(port.number) != is_inverted)
}

/// The number that it starts with.
fn number(text: &str) -> Option<u64> {
    text.split(|letter: char| !letter.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

fn level(text: &str) -> Option<Option<Distance>> {
    Some(match (text, number(text)) {
        ("LOC" | "NVL" | "NVB" | "C2C", _) | (_, Some(0)) => None,
        ("PIX", _) | (_, Some(1)) => Some(Distance::Pix),
        ("PXB" | "P2C" | "PXN", _) | (_, Some(2)) => Some(Distance::Pxb),
        ("PHB", _) | (_, Some(3)) => Some(Distance::Phb),
        ("SYS", _) | (_, Some(_)) => Some(Distance::Sys),
        _ => return None,
    })
}

impl Settings {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let mut ignored = Vec::new();
        let mut text = |name: &str, is_valid: fn(&str) -> bool| {
            let text = variable(name).filter(|text| !text.is_empty())?;
            ignored.extend((!is_valid(&text)).then(|| format!("{name}={text}")));
            Some(text)
        };
        let gdr_level =
            text("NCCL_NET_GDR_LEVEL", |text| level(text).is_some()).and_then(|text| level(&text));
        let [dma_buf, no_infiniband] = ["NCCL_DMABUF_ENABLE", "NCCL_IB_DISABLE"].map(|name| {
            text(name, |text| number(text.trim()).is_some()).and_then(|text| number(text.trim()))
        });
        Self {
            gdr_level: gdr_level.unwrap_or(Some(Distance::Pxb)),
            dma_buf_enabled: dma_buf != Some(0),
            infiniband_enabled: no_infiniband.unwrap_or(0) == 0
                && text("NCCL_NET", |_| true).is_none_or(|net| !net.eq_ignore_ascii_case("socket")),
            nics: text("NCCL_IB_HCA", |_| true),
            topology_file: text("NCCL_TOPO_FILE", |_| true),
            ignored,
        }
    }
}

/// What the rule needs to know of a GPU.
pub struct Endpoint<'a> {
    pub pci: &'a Pci,
    pub gpu_direct_rdma: Option<bool>,
    pub dma_buf: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Direct,
    /// Through the host's memory.
    Staged,
    /// NCCL does not use this card.
    Unused,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reason {
    pub cause: String,
    pub remedy: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Route {
    pub distance: Option<Distance>,
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
}

/// Whether a condition of GPUDirect RDMA holds, and if it does not or may not, why.
type Condition = (Option<bool>, Reason);

fn condition(holds: Option<bool>, [no, unknown]: [(&str, &str); 2]) -> Condition {
    let (cause, remedy) = if holds.is_some() { no } else { unknown };
    (
        holds,
        Reason {
            cause: cause.to_owned(),
            remedy: Some(remedy.to_owned()),
        },
    )
}

/// The answer that one of them decides, or else `None` if any is unknown.
fn decide(answers: &[Option<bool>], decisive: bool) -> Option<bool> {
    if answers.contains(&Some(decisive)) {
        Some(decisive)
    } else {
        (!answers.contains(&None)).then_some(!decisive)
    }
}

fn nearness(distance: Option<Distance>, settings: &Settings) -> Condition {
    let Some(level) = settings.gdr_level else {
        return condition(
            Some(false),
            [("NCCL_NET_GDR_LEVEL turns GPUDirect RDMA off", "unset it"); 2],
        );
    };
    let known = distance.filter(|_| settings.topology_file.is_none());
    let holds = if level == Distance::Sys {
        Some(true)
    } else {
        known.map(|distance| distance <= level)
    };
    let name = distance.map_or("", Distance::name);
    let far = format!(
        "a distance of {name} is beyond NCCL_NET_GDR_LEVEL, which is {}",
        level.name()
    );
    let remedy =
        format!("use a nearer NIC, or measure whether NCCL_NET_GDR_LEVEL={name} is faster");
    let unknown = match settings.topology_file {
        Some(_) => "NCCL_TOPO_FILE gives NCCL distances of its own",
        None => "sysfs does not say where on the PCI bus both are",
    };
    condition(
        holds,
        [
            (&far, &remedy),
            (
                unknown,
                "NCCL_DEBUG=INFO shows `GDRDMA` on each channel that uses it",
            ),
        ],
    )
}

/// Gives whether DMA-BUF can be used too.
fn registration(
    gpu: &Endpoint,
    nic: &Nic,
    peer_memory: Option<bool>,
    settings: &Settings,
) -> (Condition, Option<bool>) {
    let dma_buf = decide(
        &[Some(settings.dma_buf_enabled), gpu.dma_buf, nic.dma_buf],
        false,
    );
    let (lack, mend) = match (settings.dma_buf_enabled, gpu.dma_buf, nic.dma_buf) {
        (false, ..) => ("NCCL_DMABUF_ENABLE is 0", "unset NCCL_DMABUF_ENABLE"),
        (_, Some(false), _) => (
            "the GPU has no DMA-BUF",
            "install NVIDIA's open kernel modules",
        ),
        (.., Some(false)) => (
            "the NIC has no DMA-BUF",
            "use Linux 5.12 and rdma-core 34, or later",
        ),
        (_, None, _) => (
            "the driver has not said whether the GPU has DMA-BUF",
            "ask on a machine with the driver",
        ),
        _ => (
            "libibverbs has not said whether the NIC has DMA-BUF",
            "install it, with access to /dev/infiniband",
        ),
    };
    let module = if peer_memory.is_some() {
        "the peer-memory module is not loaded"
    } else {
        "sysfs shows no modules"
    };
    let cause = format!("{module}, and {lack}");
    let remedy = format!("`modprobe nvidia-peermem`, or {mend}");
    (
        condition(
            decide(&[peer_memory, dma_buf], true),
            [(&cause, &remedy); 2],
        ),
        dma_buf,
    )
}

pub fn route(gpu: &Endpoint, nic: &Nic, peer_memory: Option<bool>, settings: &Settings) -> Route {
    let distance = gpu.pci.distance(&nic.pci);
    let only = |verdict, cause: &str, remedy: Option<&str>| Route {
        distance,
        verdict,
        reasons: vec![Reason {
            cause: cause.to_owned(),
            remedy: remedy.map(str::to_owned),
        }],
    };
    if !settings.infiniband_enabled {
        return only(
            Verdict::Unused,
            "NCCL_IB_DISABLE or NCCL_NET has NCCL use sockets",
            Some("unset it"),
        );
    } else if settings
        .nics
        .as_ref()
        .is_some_and(|choice| !is_chosen(choice, nic))
    {
        return only(Verdict::Unused, "NCCL_IB_HCA leaves the NIC out", None);
    } else if nic.is_down() {
        return only(
            Verdict::Unused,
            "the NIC has no active port",
            Some("check its cable and the subnet manager"),
        );
    }
    let able = [
        (
            "the GPU has no GPUDirect RDMA",
            "use a data-centre or workstation GPU",
        ),
        (
            "the driver has not said whether the GPU has GPUDirect RDMA",
            "ask on a machine with the driver",
        ),
    ];
    let (registers, dma_buf) = registration(gpu, nic, peer_memory, settings);
    let conditions = [
        condition(gpu.gpu_direct_rdma, able),
        registers,
        nearness(distance, settings),
    ];
    let holds = decide(&conditions.each_ref().map(|(holds, _)| *holds), false);
    let verdict = match holds {
        Some(true) if dma_buf == Some(true) => {
            return only(Verdict::Direct, "both sides have DMA-BUF", None);
        }
        Some(true) => return only(Verdict::Direct, "the peer-memory module is loaded", None),
        Some(false) => Verdict::Staged,
        None => Verdict::Unknown,
    };
    let reasons = conditions
        .into_iter()
        .filter(|(one, _)| *one == holds)
        .map(|(_, reason)| reason)
        .collect();
    Route {
        distance,
        verdict,
        reasons,
    }
}

//! `warpsmith doctor`, on sysfs trees that the tests make.

// No driver can be made to say what a test wants, so the rule is also called directly.
#[path = "../../src/doctor/topology.rs"]
#[allow(dead_code, reason = "the command uses the rest")]
mod topology;
#[path = "../../src/doctor/verdict.rs"]
mod verdict;

use crate::{command, fails, succeeds};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;
use topology::Sysfs;
use verdict::{Endpoint, Settings, Verdict, route};

const GPU: &str = "ffff:05:00.0";

struct Tree(TempDir);

impl Tree {
    fn write(&self, file: PathBuf, text: &str) {
        fs::create_dir_all(self.0.path().join(file.parent().unwrap())).unwrap();
        fs::write(self.0.path().join(file), format!("{text}\n")).unwrap();
    }

    fn link(&self, link: PathBuf, target: PathBuf) {
        fs::create_dir_all(self.0.path().join(link.parent().unwrap())).unwrap();
        symlink(self.0.path().join(target), self.0.path().join(link)).unwrap();
    }

    /// `chain` is the root port, two bridges for each switch, and the device.
    fn device(&self, chain: &str, files: [(&str, &str); 3]) -> PathBuf {
        let mut folder = PathBuf::from(format!("devices/pciffff:{}", &chain[..2]));
        folder.extend(chain.split(' ').map(|address| format!("ffff:{address}")));
        files
            .iter()
            .for_each(|(file, text)| self.write(folder.join(file), text));
        self.link(
            PathBuf::from("bus/pci/devices").join(folder.file_name().unwrap()),
            folder.clone(),
        );
        folder
    }

    fn nic(&self, name: &str, place: Option<(&str, &str)>, state: &str) {
        let folder = PathBuf::from("class/infiniband").join(name);
        for (file, text) in [
            ("state", state),
            ("rate", "400 Gb/sec (4X NDR)"),
            ("link_layer", "InfiniBand"),
        ] {
            self.write(folder.join("ports/1").join(file), text);
        }
        if let Some((chain, node)) = place {
            let device = self.device(
                chain,
                [
                    ("vendor", "0x15b3"),
                    ("class", "0x020700"),
                    ("numa_node", node),
                ],
            );
            self.link(folder.join("device"), device);
        }
    }

    /// One GPU behind two switches, and a NIC at each distance, one on no bus, and one that is
    /// down.
    fn new() -> Self {
        let tree = Self(TempDir::new().unwrap());
        let gpu = tree.device(
            "00:01.0 01:00.0 02:00.0 03:00.0 04:00.0 05:00.0",
            [
                ("vendor", "0x10de"),
                ("class", "0x030200"),
                ("numa_node", "0"),
            ],
        );
        for (file, text) in [
            ("current_link_speed", "2.5 GT/s PCIe"),
            ("current_link_width", "16"),
            ("max_link_speed", "32.0 GT/s PCIe"),
            ("max_link_width", "16"),
        ] {
            tree.write(gpu.join(file), text);
        }
        tree.device(
            "00:03.0 30:00.0",
            [
                ("vendor", "0x10de"),
                ("class", "0x068000"),
                ("numa_node", "0"),
            ],
        );
        tree.nic(
            "mlx5_0",
            Some(("00:01.0 01:00.0 02:00.0 03:00.0 04:01.0 06:00.0", "0")),
            "4: ACTIVE",
        );
        tree.nic(
            "mlx5_1",
            Some(("00:01.0 01:00.0 02:01.0 07:00.0", "0")),
            "4: ACTIVE",
        );
        tree.nic("mlx5_2", Some(("00:02.0 20:00.0", "0")), "4: ACTIVE");
        tree.nic(
            "mlx5_3",
            Some(("80:01.0 81:00.0 82:00.0 83:00.0", "1")),
            "4: ACTIVE",
        );
        tree.nic("mlx5_4", None, "4: ACTIVE");
        tree.nic(
            "mlx5_10",
            Some(("00:01.0 01:00.0 02:00.0 03:00.0 04:01.0 06:00.1", "0")),
            "1: DOWN",
        );
        tree.write("module/mlx5_ib/version".into(), "1");
        tree
    }

    fn doctor(&self, flags: &str) -> Command {
        let mut command = command(&format!("doctor --no-self-test {flags} --sysfs"));
        command
            .arg(self.0.path())
            .env("NCCL_CONF_FILE", self.0.path().join("nccl.conf"));
        command
    }
}

fn parsed(command: &mut Command) -> Value {
    serde_json::from_str(&succeeds(command)).unwrap()
}

/// One field of each element of a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

#[test]
fn the_verdict_follows_nccls_rule() {
    let tree = Tree::new();
    let sysfs = Sysfs(tree.0.path().to_owned());
    // Whether the GPU has RDMA, the module is loaded, and the GPU and the NIC have DMA-BUF.
    let judge = |facts: &str, variables: &str| {
        let [gpu_direct_rdma, peer_memory, dma_buf, takes] = [0, 1, 2, 3]
            .map(|at| facts.as_bytes()[at])
            .map(|fact| (fact != b'?').then_some(fact == b'y'));
        let find = |name: &str| {
            variables
                .split(' ')
                .find_map(|set| Some(set.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        let settings = Settings::read(find);
        let pci = sysfs.device(GPU);
        let mut nics = sysfs.nics();
        nics.iter_mut().for_each(|nic| nic.dma_buf = takes);
        Vec::from_iter(nics.iter().map(|nic| {
            route(
                &Endpoint {
                    pci: &pci,
                    gpu_direct_rdma,
                    dma_buf,
                },
                nic,
                peer_memory,
                &settings,
            )
        }))
    };
    let letter = |verdict| match verdict {
        Verdict::Direct => 'D',
        Verdict::Staged => 's',
        Verdict::Unused => '-',
        Verdict::Unknown => '?',
    };
    for (facts, variables, expected, cause) in [
        ("yynn", "", "DDss?-", "the peer-memory module is loaded"),
        ("ynyy", "", "DDss?-", "both sides have DMA-BUF"),
        ("y?yy", "", "DDss?-", "both sides have DMA-BUF"),
        (
            "yy??",
            "NCCL_DMABUF_ENABLE=0",
            "DDss?-",
            "the peer-memory module is loaded",
        ),
        (
            "ynyy",
            "NCCL_DMABUF_ENABLE=0",
            "sssss-",
            "not loaded, and NCCL_DMABUF_ENABLE is 0",
        ),
        ("ynny", "", "sssss-", "the GPU has no DMA-BUF"),
        ("ynyn", "", "sssss-", "the NIC has no DMA-BUF"),
        ("yny?", "", "??ss?-", "libibverbs has not said"),
        ("y?nn", "", "??ss?-", "sysfs shows no modules"),
        ("nyyy", "", "sssss-", "the GPU has no GPUDirect RDMA"),
        ("?yyy", "", "??ss?-", "the driver has not said"),
        (
            "yyyy",
            "NCCL_NET_GDR_LEVEL=LOC",
            "sssss-",
            "turns GPUDirect RDMA off",
        ),
        (
            "yyyy",
            "NCCL_NET_GDR_LEVEL=0",
            "sssss-",
            "turns GPUDirect RDMA off",
        ),
        ("yyyy", "NCCL_NET_GDR_LEVEL=PIX", "Dsss?-", "DMA-BUF"),
        ("yyyy", "NCCL_NET_GDR_LEVEL=3", "DDDs?-", "DMA-BUF"),
        ("yyyy", "NCCL_NET_GDR_LEVEL=SYS", "DDDDD-", "DMA-BUF"),
        ("yyyy", "NCCL_NET_GDR_LEVEL=9", "DDDDD-", "DMA-BUF"),
        ("yyyy", "NCCL_NET_GDR_LEVEL=sys", "DDss?-", "DMA-BUF"),
        (
            "yyyy",
            "NCCL_TOPO_FILE=topo.xml",
            "?????-",
            "NCCL_TOPO_FILE",
        ),
        ("yyyy", "NCCL_IB_DISABLE=1", "------", "sockets"),
    ] {
        let routes = judge(facts, variables);
        assert_eq!(
            String::from_iter(routes.iter().map(|route| letter(route.verdict))),
            expected,
            "{facts} {variables}"
        );
        assert!(
            routes[0].reasons[0].cause.contains(cause),
            "{facts} {variables}: {routes:?}"
        );
        let is_mended =
            |route: &verdict::Route| route.reasons.iter().all(|reason| reason.remedy.is_some());
        assert!(
            routes
                .iter()
                .all(|route| route.verdict == Verdict::Direct || is_mended(route))
        );
    }
}

#[test]
fn it_reads_gpus_nics_and_their_distances_from_sysfs() {
    let tree = Tree::new();
    let doctor = |flags| {
        let mut command = tree.doctor(flags);
        command
            .env("CUDA_VISIBLE_DEVICES", "")
            .env("WARPSMITH_DEVICE", "sim");
        command
    };
    let report = parsed(&mut doctor("--json"));
    let pci = json!({"address": GPU, "link": "2.5 GT/s x16", "max_link": "32.0 GT/s x16", "numa_node": 0});
    assert_eq!(
        (
            column(&report["gpus"], "pci"),
            column(&report["gpus"], "dma_buf")
        ),
        (json!([pci]), json!([null]))
    );
    assert_eq!(
        column(&report["nics"], "name"),
        json!(["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3", "mlx5_4", "mlx5_10"])
    );
    assert_eq!(
        column(&report["paths"], "distance"),
        json!(["PIX", "PXB", "PHB", "SYS", null, "PIX"])
    );
    assert_eq!(
        column(&report["paths"], "verdict"),
        json!([
            "unknown", "unknown", "staged", "staged", "unknown", "unused"
        ])
    );
    assert_eq!(report["peer_memory"], false);

    tree.write("kernel/mm/memory_peers/nv_mem/version".into(), "1.3");
    tree.write(
        "nccl.conf".into(),
        "# A comment\nNCCL_NET_GDR_LEVEL=PHB\nNCCL_DMABUF_ENABLE=off",
    );
    let text = succeeds(&mut doctor(""))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for part in [
        "peer-memory module loaded NCCL_NET_GDR_LEVEL PHB NCCL_DMABUF_ENABLE 1 ignored by NCCL \"NCCL_DMABUF_ENABLE=off\"",
        "NIC mlx5_10 port 1 DOWN, InfiniBand, 400 Gb/sec (4X NDR) DMA-BUF unknown PCI ffff:06:00.1, NUMA node 0, link unknown",
        "PIX unknown PXB unknown PHB unknown SYS staged ? unknown PIX unused",
        "staged where a distance of SYS is beyond NCCL_NET_GDR_LEVEL, which is PHB help: use a nearer NIC",
    ] {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
    assert_eq!(
        parsed(doctor("--json").env("NCCL_NET_GDR_LEVEL", "1"))["nccl_settings"]["gdr_level"],
        "PIX"
    );
    assert_eq!(
        parsed(doctor("--json").env("NCCL_NET_GDR_LEVEL", "0"))["nccl_settings"]["gdr_level"],
        "LOC"
    );
    for (variable, value, used) in [
        (
            "NCCL_IB_HCA",
            "mlx5_1,mlx5_3:1,mlx5_4:2",
            vec!["mlx5_1", "mlx5_3"],
        ),
        (
            "NCCL_IB_HCA",
            "^=mlx5,mlx5_0,mlx5_2",
            vec!["mlx5_1", "mlx5_3", "mlx5_4"],
        ),
        ("NCCL_NET", "Socket", vec![]),
    ] {
        let report = parsed(doctor("--json").env(variable, value));
        let paths = report["paths"].as_array().unwrap().iter();
        let paths = paths
            .filter(|path| path["gpu"] == report["paths"][0]["gpu"] && path["verdict"] != "unused");
        assert_eq!(
            Vec::from_iter(paths.map(|path| path["nic"].as_str().unwrap())),
            used,
            "{value}"
        );
    }
}

/// Its first card takes a DMA-BUF, its second does not, and its third cannot be opened.
const VERBS: &str = r#"
#include <errno.h>
static const char *cards[] = {"mlx5_0", "mlx5_1", "mlx5_2", 0};
const char **ibv_get_device_list(int *count) { return cards; }
void ibv_free_device_list(void *list) {}
const char *ibv_get_device_name(const char *card) { return card; }
const char *ibv_open_device(const char *card) { return card == cards[2] ? 0 : card; }
const char *ibv_alloc_pd(const char *card) { return card; }
int ibv_dealloc_pd(void *domain) { return errno = 0; }
int ibv_close_device(void *context) { return 0; }
void *ibv_reg_dmabuf_mr(const char *card) { errno = card == cards[0] ? EBADF : EOPNOTSUPP; return 0; }
"#;

#[test]
fn it_asks_libibverbs_about_dma_buf() {
    let tree = Tree::new();
    tree.write("verbs.c".into(), VERBS);
    succeeds(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o", "libibverbs.so.1", "verbs.c"])
            .current_dir(tree.0.path()),
    );
    let report = parsed(tree.doctor("--json").env("LD_LIBRARY_PATH", tree.0.path()));
    assert_eq!(
        column(&report["nics"], "dma_buf"),
        json!([true, false, null, null, null, null])
    );
}

#[test]
fn it_tests_the_machine_and_says_what_to_do_about_what_is_missing() {
    let cache = TempDir::new().unwrap();
    fs::write(cache.path().join(format!("{:032}.ptx1", 0)), [0; 5000]).unwrap();
    let missing = [
        ("WARPSMITH_NCCL", "/no\"where"),
        ("WARPSMITH_DEVICE", "sim"),
    ];
    let report = parsed(
        command("doctor --json")
            .envs(missing)
            .env("WARPSMITH_CACHE", cache.path()),
    );
    assert_eq!(
        column(&report["self_test"]["checks"], "name"),
        json!(["open", "compile", "launch", "barrier", "all-reduce"])
    );
    assert_eq!(
        column(&report["self_test"]["checks"], "problem"),
        json!([null, null, null, null, null])
    );
    assert_eq!(
        (&report["runs_on"], &report["cache"]["bytes"]),
        (&json!("simulator"), &json!(8192))
    );
    let text = |pointer| {
        report["software"]
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap()
    };
    assert!(
        text("/llvm/path").contains("libLLVM")
            && text("/nccl/problem/cause").contains("`/no\"where`")
    );
    assert!(text("/nccl/problem/remedy").contains("install NCCL"));
    assert_eq!(
        report["software"]["libdevice"],
        json!({"needed_for": "nothing", "version": null, "path": null, "problem": null})
    );

    let output = command("doctor")
        .env("WARPSMITH_LLVM", "/nowhere")
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        !output.status.success() && text.contains("help: set WARPSMITH_LLVM"),
        "{text}"
    );
    assert!(
        text.ends_with("The self-test fails here, at `compile`.\n"),
        "{text}"
    );
    let output = command("doctor --no-self-test")
        .env("WARPSMITH_DEVICE", "tpu")
        .output()
        .unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stdout).contains("here: WARPSMITH_DEVICE is `tpu`")
    );
    let text = succeeds(command("doctor --no-self-test").env("WARPSMITH_CACHE", "/proc/none"));
    assert!(
        text.contains("/proc/none") && text.contains("it cannot be written to"),
        "{text}"
    );
    fails(
        &mut command("doctor --sysfs /nowhere"),
        "`/nowhere`, which is no folder",
    );
}

//! How CUDA sources are planned, on fixtures.

use insta::assert_snapshot;
use kernwright_probes::{Fixture, Machine};

use crate::layouts::*;
use crate::support::*;

const LIBRARY: &str = "[library.codec]\nportable = 'c/host.cpp'\ncuda = 'c/*.cu'\n";
const CUDA_11_7: &str = "sm_35 sm_37 sm_50 sm_52 sm_53 sm_60 sm_61 sm_62 sm_70 sm_72 sm_75 sm_80 sm_86 sm_87";
const CUDA_13: &str = "sm_75 sm_80 sm_86 sm_87 sm_88 sm_89 sm_90 sm_100 sm_110 sm_103 sm_120 sm_121";

fn sources(manifest: &str) -> Sources {
    Sources::new(manifest, &[("c/host.cpp", ""), ("c/a.cu", ""), ("c/b.cu", ""), ("c/k.c", "")])
}

fn with_toolkit(tree: Fixture, release: (u32, u32)) -> Fixture {
    tree.toolkit("/usr/local/cuda", release).library("/usr/local/cuda/lib64/libcudadevrt.a")
}

fn listing(tree: &Fixture, codes: &str) -> Machine {
    tree.machine().var("PATH", "/usr/bin").answers("nvcc", &["--list-gpu-code"], codes)
}

/// The parts of the fat binary in the plan's first nvcc command.
fn codes(plan: &str) -> String {
    let command = plan.lines().find(|line| line.contains("-gencode")).unwrap_or_else(|| panic!("{plan}"));
    command.split(' ').filter_map(|word| Some(word.split_once(",code=")?.1)).collect::<Vec<&str>>().join(" ")
}

#[test]
fn a_library_with_a_device_link() {
    let (_folder, tree) = computer();
    let tree = with_toolkit(tree, (13, 0)).folder("/usr/local/cuda/include/cccl");
    let manifest = "flags = ['-Wall']\n[library.codec]\nportable = 'c/host.cpp'\ndefines = { TILE = 4 }\n\
                    cuda = { source = 'c/*.cu', flags = ['--use_fast_math'] }\n\
                    cuda_architectures = [80, 90]\nseparate_compilation = true\n";
    let plan = sources(manifest).plan(&listing(&tree, CUDA_13));
    let host = plan.lines().find(|line| line.contains("portable: g++")).unwrap();
    holds(host, &["include/cccl", "-DKERNWRIGHT_HAS_CUDA"]);
    assert_snapshot!(plan);
}

#[test]
fn with_no_gpu_the_default_set_is_built_and_named() {
    let (_folder, tree) = computer();
    let tree = with_toolkit(tree, (13, 0));
    let plan = sources(LIBRARY).plan(&listing(&tree, CUDA_13));
    assert_eq!(codes(&plan), "sm_75 sm_80 sm_90 sm_100 sm_120 compute_120");
    holds(&plan, &["no GPU to build for, so CUDA code is built for the default GPUs: sm_75 sm_80"]);

    let quiet = sources(&format!("cuda_architectures = 'default'\n{LIBRARY}")).plan(&listing(&tree, CUDA_13));
    assert_eq!(codes(&quiet), codes(&plan));
    lacks(&quiet, &["cargo::warning"]);
    let future = sources(LIBRARY).plan(&listing(&tree, "sm_100 sm_140 sm_141"));
    assert_eq!(codes(&future), "sm_100 sm_140 compute_140");
}

#[test]
fn by_default_a_program_is_for_this_computers_gpus_unless_it_is_shipped() {
    let (_folder, tree) = computer();
    let tree = with_toolkit(tree, (13, 0)).file("/usr/bin/nvidia-smi", "");
    let machine = || listing(&tree, CUDA_13).answers("nvidia-smi", &[], "9.0\n8.6\n9.0\n");
    let (local, shipped) =
        (sources(LIBRARY).plan(&machine()), sources(LIBRARY).plan(&machine().var("KERNWRIGHT_LINK", "portable")));
    assert_eq!(codes(&local), "sm_86 sm_90 compute_90");
    holds(&local, &["rustc-cfg=codec_cuda_arch=\"sm_86\"", "rustc-check-cfg=cfg(codec_cuda_arch, values(any()))"]);
    assert_eq!(codes(&shipped), "sm_75 sm_80 sm_90 sm_100 sm_120 compute_120");
    lacks(&format!("{local}{shipped}"), &["cargo::warning"]);
}

#[test]
fn min_arch_keeps_a_source_from_older_gpus_and_from_no_others() {
    let (_folder, tree) = computer();
    let tree = with_toolkit(tree, (13, 0));
    for (list, min_arch, expected) in [
        ("75,80", "80", "sm_80 compute_80"),
        ("75,80,90", "'sm_86'", "sm_86 sm_90 compute_90"),
        ("75-virtual,100-real", "90", "sm_100 compute_90"),
        ("75", "80", "sm_80 compute_80"),
    ] {
        let library =
            sources(&format!("[library.codec]\ncuda = ['c/*.cu', {{ source = 'c/a.cu', min_arch = {min_arch} }}]"));
        let plan = library.plan(&listing(&tree, CUDA_13).var("CUDAARCHS", list));
        let (pattern, own) = plan.split_once("c/b.cu").unwrap();
        holds(pattern, &["compute_75"]);
        assert_eq!((codes(own).as_str(), plan.matches("c/a.cu").count()), (expected, 1));
    }
}

#[test]
fn lists_in_every_spelling() {
    let (_folder, tree) = computer();
    let (tree, library) = (with_toolkit(tree, (13, 0)), sources(&format!("{LIBRARY}cuda_architectures = [8.6, 9.0]")));
    assert_eq!(codes(&library.plan(&listing(&tree, CUDA_13))), "sm_86 sm_90 compute_90");
    for (variable, list, expected) in [
        ("KERNWRIGHT_CUDA_ARCHITECTURES", "75,86,90", "sm_75 sm_86 sm_90 compute_90"),
        ("KERNWRIGHT_CUDA_ARCHITECTURES", " sm_120 8.0+PTX 80\r\n", "sm_80 sm_120 compute_80 compute_120"),
        ("CUDAARCHS", "75-virtual;90a-real", "sm_90a compute_75"),
        ("CUDA_COMPUTE_CAP", "89", "sm_89 compute_89"),
    ] {
        assert_eq!(codes(&library.plan(&listing(&tree, CUDA_13).var(variable, list))), expected);
    }
    let own = sources("[library.codec]\ncuda = { source = 'c/a.cu', flags = ['-arch=sm_86'] }");
    lacks(&own.plan(&listing(&tree, CUDA_13)), &["-gencode", "cargo::warning"]);
}

#[test]
fn a_detected_gpu_falls_back_and_a_requested_one_fails() {
    let (_folder, tree) = computer();
    let (tree, library) = (with_toolkit(tree, (11, 7)).file("/usr/bin/nvidia-smi", ""), sources(LIBRARY));
    let asking = |list: &str| listing(&tree, CUDA_11_7).var("KERNWRIGHT_CUDA_ARCHITECTURES", list);
    let plan = library.plan(&asking("native").answers("nvidia-smi", &[], "8.9\n7.5\n"));
    assert_eq!(codes(&plan), "sm_75 sm_86 compute_86");
    holds(&plan, &["cargo::warning=CUDA 11.7 does not know this computer's GPU, sm_89"]);

    let plan = library.plan(&asking("native").answers("nvidia-smi", &[], "No devices were found\n"));
    assert_eq!(codes(&plan), "sm_60 sm_70 sm_80 compute_80");
    assert_snapshot!(library.plan(&asking("89")));
    let mirror = library.plan(&listing(&tree, CUDA_13).var("CUDAARCHS", "70"));
    holds(&mirror, &["error: CUDAARCHS: ", "CUDA 12.9 is the last toolkit with sm_70"]);
}

#[test]
fn a_cross_build_takes_the_targets_tree_and_asks_no_gpu() {
    let (_folder, tree) = computer();
    let tree = with_toolkit(tree, (13, 0)).file("/usr/bin/nvidia-smi", "");
    let library = sources(&format!("{LIBRARY}cuda_architectures = 'native'"));
    let machine = |tree: &Fixture| listing(tree, CUDA_13).target(ARM).answers("nvidia-smi", &[], "8.9\n");
    holds(&library.plan(&machine(&tree)), &["error: ", "targets/sbsa-linux"]);

    let tree = tree.target(ARM).cuda_tree("/usr/local/cuda/targets/sbsa-linux", (13, 0));
    let plan = library.plan(&machine(&tree));
    holds(&plan, &["-ccbin aarch64-linux-gnu-g++ -target-dir sbsa-linux", "since this is a cross build"]);
    lacks(&plan, &["lib64", "x86_64-linux", "sm_89"]);
    holds(&codes(&plan), &["sm_87", "sm_110"]);
}

#[test]
fn every_call_of_nvcc_has_the_chosen_host_compiler() {
    let (_folder, tree) = computer();
    let tree = with_toolkit(tree, (13, 0)).file("/usr/bin/g++-14", "").file("/usr/bin/g++-10", "");
    let library = sources(&format!("{LIBRARY}separate_compilation = true"));
    for (machine, expected) in [
        (listing(&tree, CUDA_13).var("CXX", "ccache g++-14"), "g++-14"),
        (listing(&tree, CUDA_13).var("NVCC_CCBIN", "g++-10"), "g++-10"),
        (listing(&tree, CUDA_13).rejects(&["g++"]).rejects(&["g++-14"]), "g++-10"),
    ] {
        let plan = library.plan(&machine);
        let calls: Vec<&str> = plan.lines().filter(|line| line.starts_with("  cuda: ")).collect();
        assert_eq!(calls.len(), 2, "{plan}");
        calls.iter().for_each(|call| holds(call, &[&format!("-ccbin $FIXTURE/usr/bin/{expected} ")]));
        lacks(&calls.concat(), &["ccache", "allow-unsupported"]);
    }
}

#[test]
fn windows_matches_rusts_c_runtime() {
    let (_folder, tree) = computer();
    let tree = tree.target(WINDOWS).cuda_headers("/CUDA/include", (13, 0)).file("/CUDA/bin/nvcc.exe", "");
    let tree = tree.library("/CUDA/lib/x64/cudart_static.lib");
    let machine = || listing(&tree, CUDA_13).host(WINDOWS).var("CUDA_PATH", "/CUDA");
    let plan = sources(LIBRARY).plan(&machine());
    holds(&plan, &["nvcc.exe -ccbin cl.exe", "-Xcompiler=-MD"]);
    lacks(&plan, &["-fPIC", "stdc++"]);
    holds(&sources(LIBRARY).plan(&machine().var("CARGO_CFG_TARGET_FEATURE", "crt-static")), &["-Xcompiler=-MT"]);
}

#[test]
fn the_runtime_is_static_unless_the_manifest_links_it() {
    let (_folder, tree) = computer();
    let machine = listing(&with_toolkit(tree, (13, 0)), CUDA_13);
    holds(&sources(LIBRARY).plan(&machine), &["rustc-link-lib=static=cudart"]);
    let plan = sources(&format!("{LIBRARY}[sdk.cuda]\nlink = ['cudart']")).plan(&machine);
    holds(&plan, &["rustc-link-lib=dylib=cudart"]);
    lacks(&plan, &["static=cudart"]);
}

#[test]
fn without_a_toolkit() {
    let (_folder, tree) = computer();
    holds(&sources(LIBRARY).plan(&tree.machine()), &["error: CUDA is needed by `demo`"]);
    let off = sources("[library.codec]\ncuda = { source = 'c/a.cu', feature = 'gpu' }");
    let optional = sources(&format!("{LIBRARY}[sdk.cuda]\noptional = true"));
    for plan in [off.plan(&tree.machine()), optional.plan(&tree.machine())] {
        holds(&plan, &["rustc-check-cfg=cfg(codec_cuda)", "rustc-check-cfg=cfg(has_cuda)"]);
        lacks(&plan, &["error", "rustc-cfg=codec_cuda", "KERNWRIGHT_HAS_CUDA"]);
    }
    holds(&off.plan(&tree.machine().feature("gpu")), &["error: CUDA is needed"]);
}

#[test]
fn documentation_needs_no_sdk_for_any_backend() {
    let manifest = "[library.codec]\ncuda = 'c/a.cu'\nhip = 'c/a.cu'\nsycl = 'c/host.cpp'\nhexagon = 'c/k.c'\n\
                    idl = 'codec.idl'\n[kernel.k]\nsignature = 'fn(n: usize, x: &mut [f32; n])'\nportable = 'c/k.c'\n\
                    cuda = { source = 'c/a.cu', global = ['n'] }\n[module.m]\ncuda = 'c/*.cu'\nhip = 'c/a.cu'";
    let library = sources(manifest);
    let told = library.builds(&library.machine().var("DOCS_RS", "1").var("PATH", "/nowhere"));
    holds(
        &told,
        &["cfg=codec_cuda", "cfg=codec_hip", "cfg=codec_sycl", "cfg=codec_hexagon", "cfg=m_cuda", "cfg=m_hip"],
    );
    lacks(&told, &["rustc-link"]);
}

#[test]
fn a_kernels_image_is_made_by_the_hosts_toolkit_and_links_nothing() {
    let (_folder, tree) = computer();
    let manifest = "cuda_architectures = [80, 90]\n[kernel.k]\nsignature = 'fn(n: usize, x: &mut [f32; n])'\n\
                    portable = 'c/k.c'\ncuda = { source = 'c/a.cu', global = ['n'] }";
    let (tree, kernel) = (with_toolkit(tree, (13, 0)), sources(manifest));
    let plan = kernel.plan(&listing(&tree, CUDA_13).target(ARM));
    holds(&plan, &["nvcc -ccbin g++", "fatbinary"]);
    lacks(&plan, &["=cudart"]);

    let wheels = "/env/lib/python3.12/site-packages/nvidia";
    let tree = tree.cuda_headers(&format!("{wheels}/cuda_runtime/include"), (12, 9));
    let tree = tree.library(&format!("{wheels}/cuda_nvrtc/lib/libnvrtc.so.12"));
    let machine = tree.machine().var("VIRTUAL_ENV", "/env").answers("libnvrtc.so.12", &[], "75 80 90");
    assert_snapshot!(kernel.plan(&machine));
}

#[test]
fn sources_of_one_device_link_choose_the_same_gpus() {
    let (_folder, tree) = computer();
    let machine = listing(&with_toolkit(tree, (13, 0)), CUDA_13);
    let plan = |flags: &str| {
        let manifest = format!(
            "[library.l]\nseparate_compilation = true\n\
             cuda = [{{ source = 'a.cu', flags = ['-arch=sm_80'] }}, {{ source = 'b.cu', flags = [{flags}] }}]"
        );
        Sources::new(&manifest, &[("a.cu", ""), ("b.cu", "")]).plan(&machine)
    };
    holds(&plan("'-arch', 'sm_80', '-G'"), &["-dlink"]);
    holds(&plan("'-arch', 'sm_90'"), &["`a.cu` and `b.cu` are linked together"]);
}

#[test]
fn mistakes_name_their_line() {
    let (_folder, tree) = computer();
    let machine = listing(&with_toolkit(tree, (13, 0)), CUDA_13);
    let mistakes = [
        "cuda = 'c/a.cu'\ncuda_architectures = ['ampere']",
        "cuda = 'c/a.cu'\ncuda_architectures = []",
        "cuda = 'c/a.cu'\ncuda_architectures = [true]",
        "cuda = 'c/a.cu'\ncuda_architecture = [80]",
        "cuda = 'c/A.cu'",
        "cuda = { source = 'c/a.cu', include = 'inc' }",
        "portable = 'c/k.c'\nseparate_compilation = true",
        "cuda = { source = 'c/a.cu', min_arch = 200 }",
        "cuda = { source = 'c/a.cu', min_arch = 80, flags = ['-arch=sm_86'] }",
        "cuda = { source = 'c/a.cu', arch_options = [{ min_arch = 90, flags = ['-G'] }] }",
        "portable = { source = 'c/k.c', arch_options = [{ min_arch = 90 }] }",
        "[module.m]\nptx = true",
        "[module.m]\ncuda = 'c/a.cu'\nflags = ['-G']",
        "[module.m]\nopencl = { source = 'c/k.c', min_arch = 80 }",
        "[module.codec]\ncuda = 'c/a.cu'",
        "idl = 'codec.idl'",
        "hexagon = 'c/k.c'\nidl = 'my codec.idl'",
    ];
    assert_snapshot!(mistakes.map(|keys| sources(&format!("[library.codec]\n{keys}")).plan(&machine)).join("\n"));
}

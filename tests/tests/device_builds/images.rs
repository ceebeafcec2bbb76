//! The CUDA code that a kernel embeds, from nvcc and from NVRTC.

use kernwright_probes::Machine;
use kernwright_tests::installed;

use crate::layouts::ARM;
use crate::support::*;

const MANIFEST: &str = r#"
cuda_architectures = [75, 90]
[type.Block]
fields = { scale = "f32", qs = "[i8; 4]" }

[kernel.sum]
signature = "fn(n: usize, x: &[Block; n], y: &mut [i64; n]) -> f32"
portable = "sum.c"
cuda = { source = "cu/sum.cu", global = ["n"], defines = { SOURCE = '"factor.cuh"' } }
"#;
const BLOCK: &str = "#include <stddef.h>\n#include <stdint.h>\ntypedef struct { float scale; int8_t qs[4]; } Block;\n";
const PORTABLE: &str = "#include \"cu/block.h\"\nfloat sum(size_t n, const Block *x, int64_t *y) { return 0; }";
const GOOD: &str =
    "extern \"C\" __global__ void sum(uint64_t n, const Block *__restrict__ x, int64_t *y, float *total)";

fn source(declaration: &str) -> String {
    format!(
        "\u{feff}#include <math.h>\r\n#include <cuda_fp16.h>\r\n#include \"block.h\"\r\n#include SOURCE\r\n\
         {declaration} {{ *total = fmaxf(FACTOR * x->scale, -INFINITY); }}"
    )
}

fn kernel() -> Sources {
    let files = [("sum.c", PORTABLE), ("cu/block.h", BLOCK), ("cu/factor.cuh", "#define FACTOR 2.5f\n")];
    let kernel = Sources::new(MANIFEST, &files);
    kernel.write("cu/sum.cu", &source(GOOD));
    kernel
}

fn active(kernel: &Sources, name: &str) -> Machine {
    kernel.machine().var("VIRTUAL_ENV", installed(name))
}

fn image(kernel: &Sources) -> Vec<u8> {
    std::fs::read(kernel.out("devices/0.image")).unwrap()
}

/// Builds with the toolkit `name`, edits a header, and then breaks the definition in each way.
fn follows_and_checks_its_source(name: &str, magic: &[u8]) -> Vec<u8> {
    let kernel = kernel();
    let told = kernel.builds(&active(&kernel, name));
    holds(&told, &["/cu/factor.cuh\n", "/cu/block.h\n"]);
    lacks(&told, &["cargo::warning", "cudart-", "nvrtc-"]);
    let first = image(&kernel);
    assert!(first.starts_with(magic));
    let text = String::from_utf8_lossy(&first);
    assert_eq!(text.matches("\x7fELF").count(), 2);
    holds(&text, &[".target sm_90", ".entry sum(", "0f40200000"]);

    kernel.builds(&active(&kernel, name));
    assert_eq!((kernel.compiled_and_reused().0, image(&kernel)), (0, first.clone()));

    // Only PTX from here on, which is quicker.
    let machine = || active(&kernel, name).var("KERNWRIGHT_CUDA_ARCHITECTURES", "75-virtual");
    kernel.write("cu/sum.cu", &source(&GOOD.replace("uint64_t", "unsigned long long").replace("int64_t", "long")));
    kernel.builds(&machine());
    kernel.write("cu/factor.cuh", "#define FACTOR 3.5f\n");
    kernel.builds(&machine().target(ARM));
    holds(&String::from_utf8_lossy(&image(&kernel)), &["0f40600000"]);

    let expected = "expected: __global__ void sum(uint64_t n, const Block *x, int64_t *y, float *result)";
    for (right, wrong, message) in [
        ("uint64_t n", "uint32_t n", expected),
        ("const Block", "Block", expected),
        ("extern \"C\" ", "", "does not define the kernel `sum`"),
        ("__global__", "__device__", "does not define the kernel `sum`"),
        ("sum", "summ", "<signature of sum in kernels.toml>"),
    ] {
        kernel.write("cu/sum.cu", &source(&GOOD.replace(right, wrong)));
        holds(&kernel.build(&machine()).unwrap_err(), &[message]);
    }
    let shared = "__device__ __noinline__ float *room() { extern __shared__ float array[]; return array; }\n";
    let sharing = source(&format!("{shared}{GOOD}")).replace("*total =", "*total = room()[n] +");
    kernel.write("cu/sum.cu", &sharing);
    holds(&kernel.build(&machine()).unwrap_err(), &["`sum` in `cu/sum.cu` has an `extern __shared__` array"]);
    kernel.write("cu/sum.cu", &source(GOOD));
    kernel.write("cu/block.h", &format!("#ifdef __CUDACC__\n#define qs pad[2], qs\n#endif\n{BLOCK}#undef qs\n"));
    holds(&kernel.build(&machine()).unwrap_err(), &["size_of_Block_differs_from_the_manifest"]);
    first
}

#[test]
#[ignore = "needs CUDA 13 from pip and a cross gcc"]
fn nvcc_makes_a_fat_binary() {
    follows_and_checks_its_source("pip-cu13", &0xba55_ed50_u32.to_le_bytes());
}

#[test]
#[ignore = "needs CUDA 12 from pip and a cross gcc"]
fn nvrtc_serves_where_there_is_no_nvcc() {
    let image = follows_and_checks_its_source("pip-cu12", b"kwimages");
    let (mut rest, mut parts) = (&image[8..], Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let part;
        (part, rest) = after.split_at(u64::from_le_bytes(*length) as usize);
        assert!(part.len().is_multiple_of(8) && part.ends_with(&[0]));
        // The architecture is the lowest byte of an ELF file's flags.
        parts.push(if part.starts_with(b"\x7fELF") { part[48].to_string() } else { "PTX".to_owned() });
    }
    assert_eq!(parts, ["90", "75", "PTX"]);
}

#[test]
#[ignore = "needs CUDA 12 from pip"]
fn nvrtc_takes_the_usual_headers_and_the_default_gpus() {
    let kernel = kernel();
    let headers = "cstdint float.h limits.h cuda_runtime.h cuda_bf16.h cooperative_groups.h cuda/std/limits";
    let includes: String = headers.split(' ').map(|name| format!("#include <{name}>\n")).collect();
    let body = "{ std::uint8_t most = UINT8_MAX; *total = most * FLT_MAX + INT_MAX; cooperative_groups::this_grid(); }";
    kernel.write("cu/sum.cu", &format!("{includes}#include \"block.h\"\n{GOOD} {body}"));
    let told = kernel.builds(&active(&kernel, "pip-cu12").var("KERNWRIGHT_CUDA_ARCHITECTURES", "default"));
    lacks(&told, &["cargo::warning"]);
    assert_eq!(String::from_utf8_lossy(&image(&kernel)).matches("\x7fELF").count(), 6);
}

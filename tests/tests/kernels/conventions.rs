//! The generated test finds assembly that gives the right answer and breaks a rule of its calling convention.
#![cfg(target_arch = "x86_64")]

use kernwright_tests::{Downstream, run};

use crate::planted::verdict;

/// Each kernel's name, the instructions that it runs after it has its answer, and what its report holds.
type Breaches = &'static [(&'static str, &'static str, &'static str)];

const PASSES: &str = "passed";

#[rustfmt::skip]
const SYSV: Breaches = &[
    ("right", "push rbx; xor ebx, ebx; pop rbx; mov [rsp - 8], rax; xor esi, esi; pxor xmm9, xmm9", PASSES),
    ("own_argument", "mov [rsp + 8], rax", PASSES),
    ("rbx", "inc rbx", "did not preserve rbx"),
    ("rbp", "mov ebp, ebp", "did not preserve rbp"),
    ("swapped", "xchg r12, r13", "did not preserve r12"),
    ("r15", "mov r15, rax", "did not preserve r15"),
    ("stack", "mov byte ptr [rsp + 16], 0", "wrote to its caller's stack"),
    ("far_stack", "mov [rsp + 600], rax", "wrote to its caller's stack"),
    ("pointer", "ret 8", "did not preserve the stack pointer"),
    ("direction", "std", "direction flag"),
    ("flush", "stmxcsr [rsp - 4]; or dword ptr [rsp - 4], 0x8000; ldmxcsr [rsp - 4]", "rounded or flushed"),
    ("x87", "mov word ptr [rsp - 2], 0x27f; fldcw [rsp - 2]", "x87 control word"),
    ("mmx", "movd mm0, eax", "`emms`"),
    ("upper", "vpcmpeqd ymm12, ymm0, ymm0", "`vzeroupper`"),
    ("wide_stack", "vmovaps [rsp - 40], ymm0", "crashed"),
    ("narrow", "lea rax, [rdi + rsi]", "relies on the unused upper bits of a narrow argument"),
    ("narrow_on_stack", "mov rcx, [rsp + 8]; shr rcx, 32; add rax, rcx", "unused upper bits"),
    ("illegal", "ud2", "an instruction that this CPU lacks"),
];

#[rustfmt::skip]
const WIN64: Breaches = &[
    ("right", "mov [rsp + 8], rax; mov [rsp + 32], rax; mov [rsp + 56], rax; pxor xmm5, xmm5", PASSES),
    ("rsi", "xor esi, esi", "did not preserve rsi"),
    ("xmm6", "movq xmm6, xmm6", "did not preserve xmm6"),
    ("xmm15", "pxor xmm15, xmm15", "did not preserve xmm15"),
    ("stack", "mov [rsp + 64], rax", "wrote to its caller's stack"),
    ("narrow", "mov eax, ecx; mov edx, edx; add rax, rdx", "unused upper bits"),
];

#[rustfmt::skip]
const ARM: Breaches = &[
    ("right", "mov x9, #0; movi v7.16b, #0; mov v8.d[1], x9; movi v16.16b, #0", PASSES),
    ("x19", "mov x19, #0", "did not preserve x19"),
    ("x29", "mov x29, sp", "did not preserve x29"),
    ("d8", "fmov d8, x0", "did not preserve d8"),
    ("stack", "str x0, [sp]", "wrote to its caller's stack"),
    ("pointer", "sub sp, sp, #16", "did not preserve the stack pointer"),
    ("flush", "mrs x9, fpcr; orr x9, x9, #0x1000000; msr fpcr, x9", "rounded or flushed"),
    ("narrow", "lsr w9, w1, #8; add x0, x0, x9", "unused upper bits"),
    ("crash", "ldr x9, [x19]", "crashed"),
];

/// Kernels that add their first two arguments. `start` is the assembly up to the answer, with `NAME` for the entry.
fn add_kernels(user: &Downstream, prefix: &str, breaches: Breaches, start: &str, variant: &str) -> String {
    let (mut manifest, mut assembly) = (String::new(), String::new());
    for (name, instructions, _) in breaches {
        assembly += &format!("{}\n{instructions}\nret\n", start.replace("NAME", &format!("{prefix}_{name}")));
        manifest += &format!(
            "[kernel.{prefix}_{name}]\nsignature = 'fn(a: u32, b: u8, c: i64, d: i64, e: i64, f: i64, g: u32) -> u64'\n\
             portable = {{ rust = 'crate::add' }}\n{variant}, source = '{prefix}.S' }}\n"
        );
    }
    user.file(&format!("{prefix}.S"), assembly);
    manifest
}

fn user(name: &str) -> Downstream {
    let user = Downstream::new(name);
    let add = "fn add(a: u32, b: u8, _: i64, _: i64, _: i64, _: i64, _: u32) -> u64 { u64::from(a) + u64::from(b) }";
    user.file("src/lib.rs", user.read("src/lib.rs") + add);
    user
}

fn assert_reports(output: &str, prefix: &str, breaches: Breaches, variant: &str) {
    for (name, _, report) in breaches {
        let line = verdict(output, &format!("{prefix}_{name}"), variant);
        assert!(line.contains(report) || line.contains("this CPU cannot run it"), "{prefix}_{name}: {line}");
    }
}

#[test]
fn both_conventions_of_x86_64_are_checked_with_rust_optimised_or_not() {
    let user = user("conventions");
    let start = ".intel_syntax noprefix\n.globl NAME\nNAME:";
    let sysv = format!("{start} mov eax, edi; movzx r10d, sil; add rax, r10");
    let win64 = format!("{start} mov eax, ecx; movzx r10d, dl; add rax, r10");
    let manifest = add_kernels(&user, "sysv", SYSV, &sysv, "avx2 = { abi = 'sysv64'")
        + &add_kernels(&user, "win64", WIN64, &win64, "sse2 = { abi = 'win64'");
    user.file("kernels.toml", manifest);
    for level in [0, 1] {
        let level = format!("--config=profile.dev.package.conventions.opt-level={level}");
        let output = user.cargo(&["test", "--lib", &level]).fails().text();
        assert_reports(&output, "sysv", SYSV, "avx2");
        assert_reports(&output, "win64", WIN64, "sse2");
    }
}

#[test]
#[ignore = "needs the aarch64 platform"]
fn the_convention_of_aarch64_is_checked() {
    let user = user("arm_convention");
    let start = ".globl NAME\n.type NAME, %function\nNAME: mov w0, w0; add x0, x0, w1, uxtb";
    user.file("kernels.toml", add_kernels(&user, "arm", ARM, start, "neon = { target = 'aarch64-unknown-linux-gnu'"));
    let output = run(&mut crate::test_on_aarch64(user.command(&[]))).fails().text();
    assert_reports(&output, "arm", ARM, "neon");
}

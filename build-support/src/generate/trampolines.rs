//! Assembly that defines each export of a library as a jump to the chosen variant. It touches no register that can hold
//! an argument, so it needs no signature.

use kernwright_probes::{ObjectFormat, Target, fingerprint};

use super::LibraryPlan;

/// The registers that either convention of x86-64 passes arguments in, and the one that holds where to go on.
const X86_SAVED: [&str; 9] = ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11"];
/// Windows lets a function use this many bytes above its return address.
const X86_SHADOW: usize = 32;
const VECTOR_ARGUMENTS: usize = 8;

/// Whether there are trampolines for `target`.
pub(crate) fn exist_for(target: &Target) -> bool {
    matches!(target.arch.as_str(), "x86_64" | "aarch64") && target.pointer_width == 64
}

/// The lines of one library's assembly.
struct Writer<'a> {
    library: &'a LibraryPlan,
    format: ObjectFormat,
    /// A word that is 0 until the variant is chosen, and then its position from 1.
    chosen: String,
    /// Code that chooses, and then starts the trampoline again.
    first_call: String,
    lines: Vec<String>,
}

/// A `global_asm!` that calls `kw_choose`.
pub(super) fn all(library: &LibraryPlan, target: &Target) -> String {
    // Link-time optimisation puts the assembly of all crates in one file.
    let id = fingerprint(&[&library.variants[0].suffix]);
    let (chosen, first_call) = (format!("kw_chosen_{id}"), format!("kw_first_call_{id}"));
    let mut writer = Writer { library, format: target.format(), chosen, first_call, lines: Vec::new() };
    let is_x86 = target.arch == "x86_64";
    writer.add(&[".data", ".p2align 2", &format!("{}: .long 0", writer.chosen), ".text", ".p2align 4"]);
    if is_x86 {
        writer.x86_first_call();
    } else {
        writer.arm_first_call();
    }
    for (position, symbol) in library.symbols.iter().enumerate() {
        writer.open(symbol, &format!("{id}_{position}"));
        if is_x86 {
            writer.x86_jump(symbol);
        } else {
            writer.arm_jump(symbol);
        }
        writer.close(symbol);
    }
    let lines: String = writer.lines.iter().map(|line| format!("    {line:?},\n")).collect();
    let options = if is_x86 { "    options(att_syntax),\n" } else { "" };
    format!("\n::core::arch::global_asm!(\n{lines}    choose = sym kw_choose,\n{options});\n")
}

impl Writer<'_> {
    fn add(&mut self, lines: &[&str]) {
        for line in lines {
            self.lines.push((*line).to_owned());
        }
    }

    /// Starts a function. On ELF it gets a section of its own, so that the linker can drop an export that is not used.
    fn open(&mut self, symbol: &str, id: &str) {
        if self.format == ObjectFormat::Elf {
            self.add(&[&format!(".section .text.kw_{id},\"ax\",%progbits"), &format!(".type \"{symbol}\",%function")]);
        }
        self.add(&[&format!(".globl \"{symbol}\""), ".p2align 4", &format!("\"{symbol}\":"), "2:"]);
    }

    fn close(&mut self, symbol: &str) {
        if self.format == ObjectFormat::Elf {
            self.add(&[&format!(".size \"{symbol}\", . - \"{symbol}\""), ".text"]);
        }
    }

    fn x86_jump(&mut self, symbol: &str) {
        self.add(&["endbr64", &format!("movl {}(%rip), %r11d", self.chosen)]);
        for (position, variant) in self.library.variants.iter().enumerate() {
            let jump = format!("jmp \"{symbol}{}\"", variant.suffix);
            self.add(&[&format!("cmpl ${}, %r11d", position + 1), "jne 3f", &jump, "3:"]);
        }
        self.add(&["leaq 2b(%rip), %r11", &format!("jmp {}", self.first_call)]);
    }

    /// An odd number of pushes aligns the stack for the call.
    fn x86_first_call(&mut self) {
        let frame = X86_SHADOW + 16 * VECTOR_ARGUMENTS;
        let slot = |register: usize| X86_SHADOW + 16 * register;
        self.lines.push(format!("{}:", self.first_call));
        for register in X86_SAVED {
            self.lines.push(format!("pushq %{register}"));
        }
        self.lines.push(format!("subq ${frame}, %rsp"));
        for index in 0..VECTOR_ARGUMENTS {
            self.lines.push(format!("movups %xmm{index}, {}(%rsp)", slot(index)));
        }
        self.add(&["call {choose}", &format!("movl %eax, {}(%rip)", self.chosen)]);
        for index in 0..VECTOR_ARGUMENTS {
            self.lines.push(format!("movups {}(%rsp), %xmm{index}", slot(index)));
        }
        self.lines.push(format!("addq ${frame}, %rsp"));
        for register in X86_SAVED.iter().rev() {
            self.lines.push(format!("popq %{register}"));
        }
        self.add(&["jmpq *%r11"]);
    }

    /// Leaves in x16 the page of the word, and returns the operand that addresses it.
    fn arm_chosen(&mut self) -> String {
        let chosen = self.chosen.clone();
        if self.format == ObjectFormat::MachO {
            self.lines.push(format!("adrp x16, {chosen}@PAGE"));
            return format!("[x16, {chosen}@PAGEOFF]");
        }
        self.lines.push(format!("adrp x16, {chosen}"));
        format!("[x16, :lo12:{chosen}]")
    }

    /// A linker may put code that uses x16 and x17 in the way of a branch, so where to go on is kept in x9.
    fn arm_jump(&mut self, symbol: &str) {
        // `bti c`, spelled for assemblers that lack it.
        self.add(&["hint #34"]);
        let chosen = self.arm_chosen();
        self.lines.push(format!("ldr w16, {chosen}"));
        for (position, variant) in self.library.variants.iter().enumerate() {
            let jump = format!("b \"{symbol}{}\"", variant.suffix);
            self.add(&[&format!("cmp w16, #{}", position + 1), "b.ne 3f", &jump, "3:"]);
        }
        self.add(&["adr x9, 2b", &format!("b {}", self.first_call)]);
    }

    /// Saves x0 to x7 for arguments, x8 for the address of a result, x9, and q0 to q7.
    fn arm_first_call(&mut self) {
        let mut pairs: Vec<String> = Vec::new();
        for pair in 0..5 {
            pairs.push(format!("x{}, x{}, [sp, #{}]", 2 * pair, 2 * pair + 1, 16 + 16 * pair));
        }
        for pair in 0..VECTOR_ARGUMENTS / 2 {
            pairs.push(format!("q{}, q{}, [sp, #{}]", 2 * pair, 2 * pair + 1, 96 + 32 * pair));
        }
        self.add(&[&format!("{}:", self.first_call), "stp x29, x30, [sp, #-224]!", "mov x29, sp"]);
        for pair in &pairs {
            self.lines.push(format!("stp {pair}"));
        }
        self.add(&["bl {choose}"]);
        let chosen = self.arm_chosen();
        self.lines.push(format!("str w0, {chosen}"));
        for pair in &pairs {
            self.lines.push(format!("ldp {pair}"));
        }
        self.add(&["ldp x29, x30, [sp], #224", "mov x17, x9", "br x17"]);
    }
}

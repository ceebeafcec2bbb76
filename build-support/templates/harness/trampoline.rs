// Calls native code with every register under control, and sees what it left in them.
//
// The call is made from a frame that is aligned to its size, so that the way back is found from the stack pointer
// alone, even if the callee has moved that a little. The frame ends with the `State`'s address and the old pointer.

extern crate std;
use core::cell::Cell;
use core::mem::offset_of;

pub const IS_AVAILABLE: bool = cfg!(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_endian = "little",
    target_pointer_width = "64"
));
/// The stack from the arguments on, which is written before the call and read after it.
pub const STACK_BYTES: usize = 1024;

#[derive(Clone)]
#[repr(C, align(16))]
pub struct State {
    /// By their numbers in instructions.
    pub integers: [u64; 32],
    pub vectors: [[u64; 2]; 16],
    /// The upper halves of `ymm0` to `ymm15`, after the call.
    pub uppers: [[u64; 2]; 16],
    pub stack: [u8; STACK_BYTES],
    pub entry: *const (),
    /// How far into the frame the call is made. It varies, since a stack is aligned to only 16 bytes.
    pub depth: usize,
    pub has_avx: u64,
    /// The stack pointer before and after.
    pub pointers: [u64; 2],
    /// MXCSR or FPCR, before and after.
    pub controls: [u64; 2],
    pub flags: u64,
    pub x87_control: u64,
    /// What `fnstenv` stores: the control word first, and the tags third.
    pub x87_after: [u32; 8],
    resume: usize,
    /// That which ended the call, or 0.
    pub signal: i32,
}

std::thread_local! {
    static RUNNING: Cell<*mut State> = const { Cell::new(core::ptr::null_mut()) };
}

impl State {
    /// Junk in every register and on the stack, all different.
    pub const JUNK: State = {
        const fn junk(index: usize) -> u64 {
            (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 0x4000_0001_8080_8080
        }
        // SAFETY: it is all numbers and a pointer.
        let mut state: State = unsafe { core::mem::zeroed() };
        let mut index = 0;
        while index < STACK_BYTES {
            state.integers[index % 32] = junk(index % 32);
            state.vectors[index % 16] = [junk(32 + index % 16), junk(48 + index % 16)];
            state.stack[index] = (junk(64 + index) >> 40) as u8 | 0x80;
            index += 1;
        }
        state
    };

    /// # Safety
    /// `entry` can be called with these registers and this stack.
    pub unsafe fn call(&mut self) {
        let state: *mut State = self;
        RUNNING.set(state);
        // SAFETY: the caller's promise.
        unsafe { enter(state) };
        RUNNING.set(core::ptr::null_mut());
    }
}

pub fn is_running() -> bool {
    !RUNNING.get().is_null()
}

/// Goes on as if the running call had returned.
///
/// # Safety
/// Only for a signal's handler, while [`is_running`].
pub unsafe fn abandon(signal: i32) {
    // SAFETY: the trampoline's frame is still on the stack, and it restores every register that Rust relies on.
    unsafe {
        let state = RUNNING.replace(core::ptr::null_mut());
        (*state).signal = signal;
        let (pointer, resume) = ((*state).pointers[0], (*state).resume);
        #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
        core::arch::asm!("mov rsp, {}", "jmp {}", in(reg) pointer, in(reg) resume, options(noreturn));
        #[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
        core::arch::asm!("mov sp, {}", "ret {}", in(reg) pointer, in(reg) resume, options(noreturn));
    }
}

#[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
unsafe fn enter(state: *mut State) {
    // SAFETY: the caller vouches for the call. Each register is either restored or named as changed.
    unsafe {
        core::arch::asm!(
            r"
            push rbx
            push rbp
            mov rbp, rsp
            sub rsp, 2048
            and rsp, -2048
            mov [rsp + 2032], r11
            mov [rsp + 2040], rbp
            add rsp, [r11 + {depth}]
            mov [r11 + {pointers}], rsp
            lea rax, [rip + 3f]
            mov [r11 + {resume}], rax
            lea rsi, [r11 + {stack}]
            mov rdi, rsp
            mov ecx, {stack_bytes}
            rep movsb
            stmxcsr [r11 + {controls}]
            fnstcw [r11 + {x87_control}]
            cmp qword ptr [r11 + {has_avx}], 0
            je 2f
            vzeroupper
            2:
            .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movups xmm\n, [r11 + {vectors} + 16 * \n]
            .endr
            mov rax, [r11]
            mov rcx, [r11 + 8]
            mov rdx, [r11 + 16]
            mov rbx, [r11 + 24]
            mov rbp, [r11 + 40]
            mov rsi, [r11 + 48]
            mov rdi, [r11 + 56]
            .irp n, 8, 9, 10, 12, 13, 14, 15
            mov r\n, [r11 + 8 * \n]
            .endr
            call qword ptr [r11 + {entry}]
            3:
            mov r10, rsp
            and r10, -2048
            mov r11, [r10 + 2032]
            mov [r11 + {pointers} + 8], rsp
            mov rsp, [r11 + {pointers}]
            mov [r11], rax
            mov [r11 + 16], rdx
            mov [r11 + 24], rbx
            mov [r11 + 40], rbp
            mov [r11 + 48], rsi
            mov [r11 + 56], rdi
            .irp n, 12, 13, 14, 15
            mov [r11 + 8 * \n], r\n
            .endr
            pushfq
            pop qword ptr [r11 + {flags}]
            cld
            cmp qword ptr [r11 + {has_avx}], 0
            je 4f
            .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            vextractf128 [r11 + {uppers} + 16 * \n], ymm\n, 1
            .endr
            vzeroupper
            4:
            .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            movups [r11 + {vectors} + 16 * \n], xmm\n
            .endr
            stmxcsr [r11 + {controls} + 8]
            ldmxcsr [r11 + {controls}]
            fnstenv [r11 + {x87_after}]
            fninit
            fldcw [r11 + {x87_control}]
            mov rsi, rsp
            lea rdi, [r11 + {stack}]
            mov ecx, {stack_bytes}
            rep movsb
            mov rsp, [r10 + 2040]
            pop rbp
            pop rbx
            ",
            vectors = const offset_of!(State, vectors),
            uppers = const offset_of!(State, uppers),
            stack = const offset_of!(State, stack),
            stack_bytes = const STACK_BYTES,
            entry = const offset_of!(State, entry),
            depth = const offset_of!(State, depth),
            has_avx = const offset_of!(State, has_avx),
            pointers = const offset_of!(State, pointers),
            controls = const offset_of!(State, controls),
            flags = const offset_of!(State, flags),
            x87_control = const offset_of!(State, x87_control),
            x87_after = const offset_of!(State, x87_after),
            resume = const offset_of!(State, resume),
            inout("r11") state => _,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("sysv64"),
        );
    }
}

#[cfg(all(target_arch = "aarch64", target_pointer_width = "64"))]
unsafe fn enter(state: *mut State) {
    // SAFETY: the caller vouches for the call. Each register is either restored or named as changed.
    unsafe {
        core::arch::asm!(
            r"
            stp x19, x29, [sp, #-16]!
            mov x9, sp
            sub x10, x9, #2048
            and sp, x10, #-2048
            str x17, [sp, #2032]
            str x9, [sp, #2040]
            ldr x10, [x17, #{depth}]
            add sp, sp, x10
            mov x10, sp
            str x10, [x17, #{pointers}]
            adr x11, 3f
            str x11, [x17, #{resume}]
            add x11, x17, #{stack}
            mov x12, #{stack_bytes}
            2:
            subs x12, x12, #16
            ldr q0, [x11, x12]
            str q0, [x10, x12]
            b.ne 2b
            mrs x10, fpcr
            str x10, [x17, #{controls}]
            .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
            ldr q\n, [x17, #({vectors} + 16 * \n)]
            ldr x\n, [x17, #(8 * \n)]
            .endr
            .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
            ldr x\n, [x17, #(8 * \n)]
            .endr
            ldr x16, [x17, #{entry}]
            blr x16
            3:
            mov x9, sp
            and x16, x9, #-2048
            ldr x17, [x16, #2032]
            str x9, [x17, #({pointers} + 8)]
            ldr x10, [x17, #{pointers}]
            mov sp, x10
            .irp n, 0, 1, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
            str x\n, [x17, #(8 * \n)]
            .endr
            .irp n, 0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15
            str q\n, [x17, #({vectors} + 16 * \n)]
            .endr
            mrs x9, fpcr
            str x9, [x17, #({controls} + 8)]
            ldr x9, [x17, #{controls}]
            msr fpcr, x9
            add x11, x17, #{stack}
            mov x12, #{stack_bytes}
            4:
            subs x12, x12, #16
            ldr q0, [x10, x12]
            str q0, [x11, x12]
            b.ne 4b
            ldr x9, [x16, #2040]
            mov sp, x9
            ldp x19, x29, [sp], #16
            ",
            vectors = const offset_of!(State, vectors),
            stack = const offset_of!(State, stack),
            stack_bytes = const STACK_BYTES,
            entry = const offset_of!(State, entry),
            depth = const offset_of!(State, depth),
            pointers = const offset_of!(State, pointers),
            controls = const offset_of!(State, controls),
            resume = const offset_of!(State, resume),
            inout("x17") state => _,
            out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
            out("x25") _, out("x26") _, out("x27") _, out("x28") _,
            clobber_abi("C"),
        );
    }
}

#[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_pointer_width = "64")))]
unsafe fn enter(_: *mut State) {
    unreachable!("callers ask `IS_AVAILABLE` first");
}

// The calling conventions: where each argument goes, and what a function must leave as it found it.

extern crate std;
use super::arguments::{Arguments, Buffer, Passed, Step};
use super::numbers::Number;
use super::trampoline::{STACK_BYTES, State};
use std::{format, string::String, vec::Vec};

#[derive(Clone, Copy, PartialEq)]
pub enum Convention {
    SysV,
    Win64,
    Arm,
    /// Apple's packs the stack, and has the caller extend narrow integers.
    AppleArm,
}

/// Why a call through the trampoline is not to be trusted.
pub enum Fault {
    Signal(i32),
    Broke(String),
}

const X86_NAMES: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];

impl Convention {
    /// `abi` is as Rust's `extern` has it.
    pub fn of(abi: &str) -> Convention {
        match abi {
            _ if cfg!(all(target_arch = "aarch64", target_vendor = "apple")) => Convention::AppleArm,
            _ if cfg!(target_arch = "aarch64") => Convention::Arm,
            "win64" => Convention::Win64,
            "C" if cfg!(windows) => Convention::Win64,
            _ => Convention::SysV,
        }
    }

    fn is_arm(self) -> bool {
        matches!(self, Convention::Arm | Convention::AppleArm)
    }

    fn integer_arguments(self) -> &'static [usize] {
        match self {
            Convention::SysV => &[7, 6, 2, 1, 8, 9],
            Convention::Win64 => &[1, 2, 8, 9],
            _ => &[0, 1, 2, 3, 4, 5, 6, 7],
        }
    }

    fn saved_integers(self) -> &'static [usize] {
        match self {
            Convention::SysV => &[3, 5, 12, 13, 14, 15],
            Convention::Win64 => &[3, 5, 6, 7, 12, 13, 14, 15],
            _ => &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
        }
    }

    /// The registers that a struct or a result travels in, or `None` if it goes through memory.
    fn pieces(self, value: &Buffer, is_struct: bool) -> Option<Vec<Piece>> {
        let (size, first) = (value.element_bytes, value.runs[0].number);
        let words = |is_float: &dyn Fn(usize) -> bool| {
            let piece = |offset: usize| Piece { offset, bytes: (size - offset).min(8), is_float: is_float(offset) };
            Some((0..size).step_by(8).map(piece).collect())
        };
        let is_like_first = value.runs.iter().all(|run| run.number.class == first.class);
        match self {
            _ if !is_struct => words(&|_| is_in_vectors(first)),
            Convention::Win64 if size.is_power_of_two() && size <= 8 => words(&|_| false),
            Convention::SysV if size <= 16 => words(&|word| {
                let overlaps = |offset: usize, bytes: usize| offset < word + 8 && word < offset + bytes;
                value
                    .runs
                    .iter()
                    .all(|run| run.number.is_float() || !overlaps(run.offset, run.count * run.number.bytes))
            }),
            _ if self.is_arm() && first.is_float() && is_like_first && size <= 4 * first.bytes => {
                let piece = |offset: usize| Piece { offset, bytes: first.bytes, is_float: true };
                Some((0..size).step_by(first.bytes).map(piece).collect())
            }
            _ if self.is_arm() && size <= 16 => words(&|_| false),
            _ => None,
        }
    }
}

/// A half float goes as its bits.
fn is_in_vectors(number: Number) -> bool {
    number.is_float() && number.bytes > 2
}

/// The bytes of a value that one register holds.
struct Piece {
    offset: usize,
    bytes: usize,
    is_float: bool,
}

/// A call as it is being laid out.
pub struct Call {
    convention: Convention,
    state: State,
    /// How many registers of each kind are taken.
    integers: usize,
    vectors: usize,
    /// The bytes of stack that belong to the callee.
    stack: usize,
    /// The structs that go by reference, which the callee may change.
    copies: Vec<Vec<u128>>,
    result: Option<(*mut u8, Vec<Piece>)>,
}

impl Call {
    /// `None` if the arguments take more stack than the trampoline has. With `is_dirty`, the bits that an argument
    /// leaves unused hold junk, as they may in any real call.
    ///
    /// # Safety
    /// `pointers` are the buffers of a case that has `values`.
    pub unsafe fn new(
        convention: Convention,
        arguments: &Arguments,
        step: &Step,
        (values, pointers): (&[i128], &[*mut u8]),
        is_dirty: bool,
    ) -> Option<Call> {
        let stack = if convention == Convention::Win64 { 32 } else { 0 };
        let mut call =
            Call { convention, state: State::JUNK, integers: 0, vectors: 0, stack, copies: Vec::new(), result: None };
        if let Some(index) = step.result {
            let buffer = &arguments.buffers[index];
            match convention.pieces(buffer, !buffer.runs[0].path.is_empty()) {
                Some(pieces) => call.result = Some((pointers[index], pieces)),
                None if convention.is_arm() => call.state.integers[8] = pointers[index] as u64,
                None => call.pointer(pointers[index])?,
            }
        }
        for parameter in step.parameters {
            match *parameter {
                Passed::Scalar(index) => call.scalar(arguments.scalars[index].number, values[index], is_dirty)?,
                Passed::Pointer(index) => call.pointer(pointers[index])?,
                Passed::Struct(index) => {
                    let buffer = &arguments.buffers[index];
                    // SAFETY: the buffer has one element.
                    call.structure(buffer, unsafe {
                        core::slice::from_raw_parts(pointers[index], buffer.element_bytes)
                    })?;
                }
            }
        }
        Some(call)
    }

    fn pointer(&mut self, pointer: *mut u8) -> Option<()> {
        self.word(&(pointer as u64).to_le_bytes(), 8, false)
    }

    fn scalar(&mut self, number: Number, value: i128, is_dirty: bool) -> Option<()> {
        // Compilers for these rely on the caller to extend an integer to 32 bits.
        let extends = matches!(self.convention, Convention::SysV | Convention::AppleArm);
        let defined = match number.bytes {
            _ if !is_dirty => 8,
            bytes if extends => bytes.max(4),
            bytes => bytes,
        };
        self.word(&number.bits(value).to_le_bytes()[..defined], number.bytes, is_in_vectors(number))
    }

    /// One argument of `size` bytes, whose register gets `bytes` and keeps the rest of its junk.
    fn word(&mut self, bytes: &[u8], size: usize, is_float: bool) -> Option<()> {
        if self.free(is_float) > 0 {
            self.load(bytes, is_float);
            Some(())
        } else if self.convention == Convention::AppleArm {
            self.push(&bytes[..size], size)
        } else {
            self.push(bytes, 8)
        }
    }

    fn structure(&mut self, buffer: &Buffer, bytes: &[u8]) -> Option<()> {
        let Some(pieces) = self.convention.pieces(buffer, true) else {
            if self.convention == Convention::SysV {
                return self.push(bytes, 8);
            }
            let mut copy: Vec<u128> = std::vec![0; bytes.len().div_ceil(16)];
            let start: *mut u8 = copy.as_mut_ptr().cast();
            // SAFETY: the copy is new, and at least as long.
            unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            self.copies.push(copy);
            return self.pointer(start);
        };
        let floats = pieces.iter().filter(|piece| piece.is_float).count();
        if floats <= self.free(true) && pieces.len() - floats <= self.free(false) {
            for piece in pieces {
                self.load(&bytes[piece.offset..][..piece.bytes], piece.is_float);
            }
            return Some(());
        }
        // On Arm, no later argument takes the registers that were too few for this one.
        match floats {
            _ if !self.convention.is_arm() => {}
            0 => self.integers = 8,
            _ => self.vectors = 8,
        }
        self.push(bytes, if self.convention == Convention::AppleArm && floats > 0 { buffer.alignment } else { 8 })
    }

    fn free(&self, is_float: bool) -> usize {
        match self.convention {
            Convention::Win64 => 4 - self.integers,
            _ if is_float => 8 - self.vectors,
            convention => convention.integer_arguments().len() - self.integers,
        }
    }

    fn load(&mut self, bytes: &[u8], is_float: bool) {
        let register = if is_float {
            &mut self.state.vectors[self.vectors][0]
        } else {
            &mut self.state.integers[self.convention.integer_arguments()[self.integers]]
        };
        let mut word = register.to_le_bytes();
        word[..bytes.len()].copy_from_slice(bytes);
        *register = u64::from_le_bytes(word);
        // On Windows an argument takes its place in both sets of registers.
        let takes_both = self.convention == Convention::Win64;
        self.vectors += usize::from(is_float || takes_both);
        self.integers += usize::from(!is_float || takes_both);
    }

    fn push(&mut self, bytes: &[u8], alignment: usize) -> Option<()> {
        let start = self.stack.next_multiple_of(alignment);
        self.stack = (start + bytes.len()).next_multiple_of(alignment);
        // The rest is watched for writes.
        self.state.stack[..STACK_BYTES - 128].get_mut(start..start + bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// Makes the call, stores its result, and checks what it left. `turn` varies the stack's alignment.
    ///
    /// # Safety
    /// `entry` is a function of this convention, which may be called with these arguments.
    pub unsafe fn make(mut self, entry: *const (), has_assembly: bool, turn: usize) -> Result<(), Fault> {
        (self.state.entry, self.state.depth) = (entry, 512 + turn % 4 * 16);
        #[cfg(target_arch = "x86_64")]
        {
            // A compiler answers for its own code, and gcc leaves `vzeroupper` out when it optimises for size.
            self.state.has_avx = u64::from(has_assembly && std::arch::is_x86_feature_detected!("avx"));
        }
        let before = self.state.clone();
        // SAFETY: the caller's promise.
        unsafe { self.state.call() };
        if self.state.signal != 0 {
            return Err(Fault::Signal(self.state.signal));
        }
        if let Some((place, pieces)) = &self.result {
            let (mut integers, mut vectors) = ([0, if self.convention.is_arm() { 1 } else { 2 }].to_vec(), 0);
            for piece in pieces {
                let word = if piece.is_float {
                    self.state.vectors[vectors][0]
                } else {
                    self.state.integers[integers.remove(0)]
                };
                vectors += usize::from(piece.is_float);
                // SAFETY: the piece lies within the result's buffer.
                unsafe { place.add(piece.offset).copy_from_nonoverlapping(word.to_le_bytes().as_ptr(), piece.bytes) };
            }
        }
        self.breach(&before).map_or(Ok(()), |breach| Err(Fault::Broke(breach)))
    }

    /// The first rule of the convention that the call broke.
    fn breach(&self, before: &State) -> Option<String> {
        let (convention, after) = (self.convention, &self.state);
        let unsaved = |register: String| Some(format!("it did not preserve {register}"));
        for &number in convention.saved_integers() {
            if after.integers[number] != before.integers[number] {
                return match X86_NAMES.get(number) {
                    _ if convention.is_arm() => unsaved(format!("x{number}")),
                    Some(name) => unsaved((*name).into()),
                    None => unsaved(format!("r{number}")),
                };
            }
        }
        for number in 6..16 {
            let (old, new) = (before.vectors[number], after.vectors[number]);
            if convention == Convention::Win64 && old != new {
                return unsaved(format!("xmm{number}"));
            } else if convention.is_arm() && number >= 8 && old[0] != new[0] {
                return unsaved(format!("d{number}"));
            }
        }
        let callers = self.stack.next_multiple_of(8);
        // The low bits of MXCSR record exceptions, which any arithmetic may raise.
        let control_bits = if convention.is_arm() { u64::MAX } else { 0xffc0 };
        let problem = if after.pointers[0] != after.pointers[1] {
            "it did not preserve the stack pointer"
        } else if after.stack[callers..] != before.stack[callers..] {
            "it wrote to its caller's stack"
        } else if (after.controls[0] ^ after.controls[1]) & control_bits != 0 {
            "it changed how floats are rounded or flushed, and did not change that back"
        } else if convention.is_arm() {
            return None;
        } else if after.flags & 0x400 != 0 {
            "it left the direction flag set"
        } else if after.x87_after[0] as u16 != after.x87_control as u16 {
            "it changed the x87 control word"
        } else if after.x87_after[2] as u16 != 0xffff {
            "it left the MMX or x87 registers in use; `emms` frees them"
        } else if after.uppers != [[0; 2]; 16] {
            "it left the upper halves of the vector registers in use, which slows SSE code; end with `vzeroupper`"
        } else {
            return None;
        };
        Some(problem.into())
    }
}

//! How a source of each language is edited, and how a test sees the edit.

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// Or C++.
    C,
    Nasm,
    /// As PTX.
    Cuda,
}

impl Language {
    /// A definition of `edit_INDEX`, which gives `value` and the header's macro.
    pub fn edit(self, index: usize, value: i32) -> String {
        let (name, sum) = (format!("edit_{index}"), format!("{value} + BENCH_REVISION"));
        match self {
            Self::C => format!("#ifdef __cplusplus\nextern \"C\"\n#endif\nint {name}(void) {{ return {sum}; }}\n"),
            Self::Nasm => format!("section .text\nglobal {name}\n{name}:\n    mov eax, {sum}\n    ret\n"),
            Self::Cuda => format!("__device__ int {name} = {sum};\n"),
        }
    }

    pub fn define(self, revision: i32) -> String {
        let mark = if self == Self::Nasm { '%' } else { '#' };
        format!("{mark}define BENCH_REVISION {revision}\n")
    }

    /// The crate's whole Rust.
    pub fn test(self) -> &'static str {
        match self {
            Self::C | Self::Nasm => include_str!("../../programs/edited.rs"),
            Self::Cuda => include_str!("../../programs/edited_ptx.rs"),
        }
    }
}

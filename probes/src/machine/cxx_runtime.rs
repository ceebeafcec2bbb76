//! The C++ runtime that a program is linked with, chosen as `cc` chooses it.

use std::path::Path;

use super::{Compiler, Family, Machine, Trial};
use crate::{Directive, Error, ObjectFormat, Result};

const REFUSES_LIBCXX: &str = "#include <cstddef>\n#ifdef _LIBCPP_VERSION\n#error the library is libc++\n#endif\n";

impl Machine {
    /// What links the runtime of the C++ code that `compiler` made: the one that `CXXSTDLIB` names, or else the target's or
    /// the compiler's own. It is static in a static program, and with `CXXSTDLIB_STATIC`.
    ///
    /// # Errors
    /// If a static program needs one that the compiler has no archive of.
    pub fn cxx_runtime(&self, compiler: &Compiler) -> Result<Vec<Directive>> {
        let Some(name) = self.cxx_runtime_name(compiler)? else { return Ok(Vec::new()) };
        if name.contains('=') {
            return Ok(vec![Directive::LinkLib(name)]);
        }
        let sysroot = match &*self.target.os {
            "wasi" => self.env_path("WASI_SYSROOT").map(|root| root.join("lib").join(&self.target.triple)),
            "linux" if self.target.arch == "wasm32" => self.env_path("WASM_MUSL_SYSROOT").map(|root| root.join("lib")),
            _ => None,
        };
        let mut directives = Vec::new();
        if let Some(folder) = sysroot {
            directives.push(Directive::LinkSearch(folder));
            directives.extend(["static=c++", "static=c++abi"].map(|library| Directive::LinkLib(library.into())));
        } else if !self.has_static_cxx_runtime() || name == "c++_shared" {
            directives.push(Directive::LinkLib(name));
        } else if matches!(self.target.format(), ObjectFormat::Wasm | ObjectFormat::MachO) {
            // Their linkers cannot be told to take an archive, so rustc must find it.
            directives.push(Directive::LinkLib(format!("static={name}")));
        } else {
            directives.extend(self.folder_of_archive(compiler, &name)?);
            directives.push(Directive::LinkLib(format!("static:-bundle={name}")));
            if name == "c++" && self.target.os == "linux" {
                directives.push(Directive::LinkLib("static:-bundle=c++abi".into()));
            }
        }
        Ok(directives)
    }

    fn has_static_cxx_runtime(&self) -> bool {
        self.is_static() || Self::is_on(self.target_env_even_if_empty("CXXSTDLIB_STATIC").as_deref())
    }

    fn cxx_runtime_name(&self, compiler: &Compiler) -> Result<Option<String>> {
        if let Some(named) = self.target_env_even_if_empty("CXXSTDLIB") {
            return Ok(Some(named).filter(|name| !name.is_empty() && name != "none"));
        }
        let target = &self.target;
        let name = match target.os.as_str() {
            _ if target.is_msvc() => return Ok(None),
            "none" | "unknown" => return Ok(None),
            "android" => "c++_shared",
            "freebsd" | "openbsd" | "aix" | "wasi" => "c++",
            _ if target.vendor == "apple" || target.env == "ohos" || ["llvm", "pauthtest"].contains(&&*target.abi) => {
                "c++"
            }
            _ if self.uses_libcxx(compiler)? => "c++",
            _ => "stdc++",
        };
        Ok(Some(name.to_owned()))
    }

    /// A clang may have been built to use libc++, as Zig's is.
    fn uses_libcxx(&self, compiler: &Compiler) -> Result<bool> {
        if let Some(named) = compiler.args.iter().rev().find_map(|flag| flag.strip_prefix("-stdlib=")) {
            return Ok(named == "libc++");
        }
        if compiler.family != Family::Clang || compiler.args.iter().any(|flag| flag.starts_with("-nostdinc")) {
            return Ok(false);
        }
        let trial = self.try_compile(compiler, &[], "cpp", REFUSES_LIBCXX)?;
        Ok(matches!(trial, Trial::Rejected { message } if message.contains("the library is libc++")))
    }

    /// The folder of the compiler's own `lib<name>.a`, where rustc's linker may be another compiler's.
    fn folder_of_archive(&self, compiler: &Compiler, name: &str) -> Result<Option<Directive>> {
        // Zig builds its runtimes as it links.
        if compiler.family != Family::Gcc {
            return Ok(None);
        }
        let file = format!("lib{name}.a");
        let Ok(answer) = self.run_command(compiler.command().arg(format!("-print-file-name={file}"))) else {
            return Ok(None);
        };
        let path = Path::new(answer.stdout.trim());
        if path == Path::new(&file) {
            let cause = if self.is_static() { "the program is static (crt-static)" } else { "CXXSTDLIB_STATIC is set" };
            return Err(Error::new(format!("{file} is needed by `{}`, since {cause}", self.package().0))
                .detail(format!("{} has none", compiler.program.display()))
                .help("install it (Fedora: libstdc++-static), or name a compiler that has it in CXX"));
        }
        let folder =
            path.parent().map(super::files::resolved).filter(|_| self.is_cross() || self.target_env("CXX").is_some());
        // The system's folders are never put on the search path.
        let is_shared = |folder: &Path| folder.join("libc.so").exists() && !self.is_cross();
        Ok(folder.filter(|folder| !is_shared(folder)).map(Directive::LinkSearch))
    }

    fn target_env_even_if_empty(&self, name: &str) -> Option<String> {
        self.target_env(name);
        self.target_spellings(name).iter().find_map(|spelling| {
            let key = self.key(spelling);
            let (_, value) = self.variables.iter().find(|(known, _)| *known == key)?;
            Some(value.to_string_lossy().into_owned())
        })
    }
}

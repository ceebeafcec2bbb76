//! What existing C projects need: the examples, sources in other crates, bindings and compiler caches.

mod bindings;
mod folders;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod ports;
mod projects;
#[cfg(unix)]
mod sccache;

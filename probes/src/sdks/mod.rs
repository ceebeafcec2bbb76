//! One module for each SDK, holding only its layout.

pub mod cuda;
pub mod hexagon;
pub mod ndk;
mod oneapi;
pub mod opencl;
pub mod qnn;
mod rocm;

use crate::Description;

const ALL: &[fn() -> Description] = &[
    opencl::describe,
    cuda::describe,
    hexagon::describe,
    qnn::describe,
    ndk::describe,
    rocm::describe,
    oneapi::describe,
];

impl Description {
    /// Every SDK that kernwright knows.
    pub fn all() -> Vec<Self> {
        ALL.iter().map(|describe| Self { is_built_in: true, ..describe() }).collect()
    }

    /// The SDK that kernwright knows by `name`.
    pub fn known(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|known| known.name == name)
    }
}

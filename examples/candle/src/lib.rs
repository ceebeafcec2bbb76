//! candle-kernels' eleven modules, and its static library.

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

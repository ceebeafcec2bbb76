//! rav1e's assembly for block distortion, unmodified, behind safe functions.
//!
//! ```
//! let (dark, light) = ([10; 64], [13; 64]);
//! assert_eq!(rav1e_example::sad_8x8(&dark, 8, &light, 8), 192);
//! // A negative stride takes the rows from the bottom up.
//! assert_eq!(rav1e_example::satd_8x8(&dark, 8, &light, -8), 24);
//! ```

mod plain;

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

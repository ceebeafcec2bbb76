//! Empty: this package only makes Cargo download rav1e.

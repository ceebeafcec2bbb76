//! Empty: this package only has Cargo download the sources.

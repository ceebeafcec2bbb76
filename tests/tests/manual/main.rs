//! The manual's examples work, and its links lead somewhere.

mod guide;
mod pages;
mod reader;

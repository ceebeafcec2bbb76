//! kernwright as a stranger gets it: from its packages, and from a git URL.

mod layers;
mod limits;
mod packages;
mod stored;

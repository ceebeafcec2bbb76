//! kernwright as a stranger gets it: from its packages, from a git URL, and from the manual.

mod layers;
mod limits;
mod manual;
mod packages;
mod stored;

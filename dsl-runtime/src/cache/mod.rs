//! Compiles each kernel once for each specialisation and architecture, and loads it once on each
//! GPU.
//!
//! What is compiled stays for the life of the process, as the host's own code does.

mod artifact;
pub mod bundle;
pub mod compiled;
mod digest;
mod disk;
mod export;
pub mod family;
pub mod loaded;

pub use artifact::{Artifact, Recipe, to_bytes};
pub use digest::{Digest, build_of};
pub use disk::{Disk, Kind};
pub use family::Entry;
pub use loaded::{all_loaded, artifact, compile, load};

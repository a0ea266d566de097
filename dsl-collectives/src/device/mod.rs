//! What runs on the device: the protocols, the rings, and the records that ranks and hosts
//! exchange.
//!
//! It knows a rank only as an [`endpoint::Endpoint`], and imports nothing from the other folders.

pub mod algorithms;
pub mod call;
pub mod channel;
mod diagnosis;
pub mod endpoint;
pub mod failure;
mod fifo;
pub mod link;
pub mod ll;
pub mod mailbox;
pub mod pairs;
pub mod reduction;
pub mod region;
pub mod session;
pub mod span;
mod standoff;
pub mod step;

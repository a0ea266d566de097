//! The communicator on the host: making one, queueing its calls, and watching its peers.

pub mod communicator;
mod connect;
mod hosts;
mod in_kernel;
mod join;
pub mod kernels;
mod mean;
pub mod notice;
mod operations;
pub mod operator;
pub mod plan;
pub mod rail;
pub mod request;
pub mod watcher;

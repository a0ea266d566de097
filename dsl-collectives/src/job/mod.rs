//! Finding the ranks of a job: the launcher's variables, sockets, the secret, and which ranks share
//! a host.

mod address;
pub mod connection;
mod door;
mod launcher;
pub mod lobby;
pub mod member;
pub mod regions;
pub mod rendezvous;
pub mod roster;
mod secret;

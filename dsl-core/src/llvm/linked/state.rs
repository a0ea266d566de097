//! A thread's *state*, which every linked function gets as a hidden parameter.
//!
//! These are the offsets of its fields. Each number and address takes 8 bytes.

/// 0, or why every function is to return at once: [`PANICKED`] or [`OVERFLOWED`].
pub const OUTCOME: u64 = 0;
/// The lowest stack pointer that recursion may reach.
pub const FLOOR: u64 = 8;
/// The number of the call's message.
pub const MESSAGE: u64 = 16;
pub const LINE: u64 = 24;
/// The address and the length of the file's name.
pub const FILE: u64 = 32;
/// The address and the length of the panic's text.
pub const TEXT: u64 = 48;
/// In a checked kernel, room for text that has been formatted.
pub const BUFFER: u64 = 64;

pub const PANICKED: u64 = 1;
pub const OVERFLOWED: u64 = 2;

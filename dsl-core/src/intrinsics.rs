//! The few operations that inline PTX cannot express. `warpsmith-device` wraps each in a documented
//! function.
//!
//! The evaluator knows these by name. On the host most panic.
#![doc(hidden)]

use crate::Pod;
use crate::probe::only_on_device;

/// Reads a special register that LLVM models, such as `tid.x`.
pub fn special_register(_name: &'static str) -> u32 {
    only_on_device()
}

/// Allocates `length` elements of shared memory, at a multiple of at least `align`. `like` gives
/// their type.
pub fn shared<T>(_like: *const T, _length: usize, _align: usize) -> *mut T {
    only_on_device()
}

/// Calls `work`, whose shared arrays then give their memory to those of later phases.
pub fn shared_phase<R>(_work: impl FnOnce() -> R) -> R {
    only_on_device()
}

/// The number of a new note.
pub fn new_note() -> usize {
    only_on_device()
}

/// The first known `value` that any part of the kernel has given for this note.
pub fn note(_number: usize, _value: u64) -> u64 {
    only_on_device()
}

/// The start of dynamic shared memory. `like` gives the type.
pub fn dynamic_shared<T>(_like: *const T) -> *mut T {
    only_on_device()
}

/// A slice of `length` copies of `value` that lives as long as the thread, in registers if it can.
pub fn registers<T>(_value: T, _length: usize) -> &'static mut [T] {
    only_on_device()
}

/// Records that a pointer is a multiple of `bytes`, which must be known.
pub fn assume_aligned<T>(pointer: *const T, _bytes: usize) -> *mut T {
    pointer.cast_mut()
}

/// Casts a pointer even to a type that the device lays out otherwise than the host, for bytes that
/// are only read back as the same type. `like` gives it.
pub fn cast_opaque<T, U>(_pointer: *const T, _like: *const U) -> *mut U {
    only_on_device()
}

/// The value that has the bytes of `values`, and then zeros. Their number must be known. `like`
/// gives the type.
pub fn recast<T: Pod, U: Pod>(_values: &[T], _like: *const U) -> U {
    only_on_device()
}

/// The size of a type as the device lays it out. `like` gives the type.
pub fn device_size<T>(_like: *const T) -> usize {
    only_on_device()
}

/// What a pointer is known to be a multiple of.
pub fn known_alignment<T>(_pointer: *const T) -> usize {
    only_on_device()
}

/// Whether a pointer is known to lead to memory that nothing writes during the launch.
pub fn is_read_only<T>(_pointer: *const T) -> bool {
    only_on_device()
}

/// Whether a pointer is known to lead to one of the thread's own variables.
pub fn is_local<T>(_pointer: *const T) -> bool {
    only_on_device()
}

/// `".global"` or `".shared"` if a pointer is known to be in that space, and otherwise `""`.
pub fn state_space<T>(_pointer: *const T) -> &'static str {
    only_on_device()
}

/// The address in an option of a reference, without a branch. For `None` it is unspecified. `like`
/// gives the type.
pub fn address_if_some<R, T>(_option: Option<R>, _like: *const T) -> *mut T {
    only_on_device()
}

/// How many bytes at the start of dynamic shared memory the kernel's shared arrays take.
pub fn pooled_bytes() -> u32 {
    only_on_device()
}

/// 90 if the kernel is compiled for `sm_90`.
pub fn architecture() -> u32 {
    only_on_device()
}

/// Whether the kernel counts threads or warps. This and the next two are only for the code that the
/// compiler calls last.
pub fn may_trap() -> bool {
    only_on_device()
}

/// Whether it has a `roll_call`.
pub fn has_roll_call() -> bool {
    only_on_device()
}

/// A byte of shared memory for each thread.
pub fn roll_call() -> *mut u8 {
    only_on_device()
}

/// Calls `exit_if_spoiled`, if the kernel `may_trap`.
pub fn guard_start() {
    only_on_device()
}

/// Has the kernel launched before the one in front of it has ended. It then has no
/// `guard_start` but those that it calls.
pub fn start_early() {
    only_on_device()
}

/// Whether the kernel calls `start_early`.
pub fn starts_early() -> bool {
    only_on_device()
}

/// Notes whether the code that follows may have a `wgmma` in flight. A function that calls it or
/// `has_products_in_flight` must write some code of its own, or its call could be remembered.
pub fn note_products_in_flight(_are_they: bool) {
    only_on_device()
}

/// What `note_products_in_flight` was last told.
pub fn has_products_in_flight() -> bool {
    only_on_device()
}

/// Four words of the thread's own, which start as zeros, and are the same at every call. `like`
/// gives the type.
pub fn thread_notes(_like: *const [usize; 4]) -> *mut [usize; 4] {
    only_on_device()
}

/// Panics with a message's number and words.
pub fn raise(_message: &[u64]) -> ! {
    only_on_device()
}

/// Lowers the kernel's `max_threads` to a known number.
pub fn limit_threads(_threads: usize) {
    only_on_device()
}

/// The kernel's `max_threads` times its `min_blocks`, or 0 unless it has both.
pub fn resident_threads() -> usize {
    only_on_device()
}

/// Stops compilation with `message` unless `condition` is known and true.
#[inline]
pub fn require(condition: bool, message: &'static str) {
    assert!(condition, "{message}");
}

/// Whether a value is known when the kernel is compiled. On the host every value is.
pub fn is_known<T>(_value: T) -> bool {
    true
}

/// The same number, but not known until LLVM has it.
///
/// The evaluator passes over a loop again whenever it finds that another variable changes. Use this
/// on one that changes only in a later round, so that the first pass finds it.
pub fn as_dynamic(number: u32) -> u32 {
    number
}

/// The largest power of two that a number is known to be a multiple of. For 0 it is the largest
/// there is.
pub fn known_factor(number: usize) -> usize {
    1 << number.trailing_zeros().min(usize::BITS - 1)
}

/// Records that a number is a multiple of `factor`, a known power of two.
pub fn assume_multiple(number: usize, _factor: usize) -> usize {
    number
}

/// Calls `check`. If that is certain to panic, compilation stops with the panic's message instead.
pub fn check_early(check: impl FnOnce()) {
    check();
}

/// Calls an exported function with a tuple of arguments: `original` on the host, and its bitcode in
/// a kernel. `like` gives the result's type.
#[inline]
pub fn call_linked<A, R>(
    _linked: crate::linked::Linked,
    original: impl FnOnce(A) -> R,
    arguments: A,
    _like: *const R,
) -> R {
    original(arguments)
}

/// Ends the thread.
pub fn exit() -> ! {
    only_on_device()
}

/// The hidden parameter through which a kernel reaches its stream's status. `like` gives the type.
pub fn launch_context<T>(_like: *const T) -> T {
    only_on_device()
}

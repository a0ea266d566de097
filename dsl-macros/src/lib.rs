//! The attributes and macros of Warpsmith. Use them through the `warpsmith` crate.
//!
//! They give the code no meaning. They keep each item as it was written, and add its syntax tree, a
//! probe through which rustc reports what it inferred, and a kernel's launcher.

mod adt;
mod attributes;
mod body;
mod context;
mod core_methods;
mod derives;
mod device;
mod errors;
mod expansion;
mod function;
mod generics;
mod imported_methods;
mod item;
mod kernel;
mod library;
mod module;
mod names;
mod outside;
mod positions;
mod ptx;
mod sibling;
mod template;

use proc_macro::TokenStream;

/// Makes a function an entry point that the host can launch.
///
/// Its body can use `println!`, and can panic. Beside the function it defines a type of the same
/// name, with these associated functions. Each has the function's generics, and the last three take
/// its `#[comptime]` parameters after their own.
///
/// | Function | Does |
/// | --- | --- |
/// | `launch(&device_or_stream, grid, arguments…)` | Queues the kernel. |
/// | `prepare(&device)` | Compiles and loads it now, and gives a `Kernel` to inspect. |
/// | `max_resident_blocks(&device, threads)` | Gives the largest cooperative grid. |
/// | `compile(arch)` | Gives its PTX for an architecture, with no device. |
///
/// | Option | Meaning |
/// | --- | --- |
/// | `max_threads = N` | No block has more threads, so each may use more registers. |
/// | `min_blocks = N` | With `max_threads`: use few enough registers for `N` blocks to share an SM. |
/// | `stack = N` | Each thread has `N` bytes for recursion, and not 4,096. A kernel with none has no stack. |
/// | `fast_math` | Floats may be fused and reordered, and division, `sqrt` and the like are approximate. |
/// | `allow_spills` | No warning if it spills registers. |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), item.into()).into()
}

/// Makes a `fn`, `impl`, `trait`, `struct`, `enum` or `macro_rules!` usable in kernels. The host
/// can still use it.
///
/// Put it above any `#[derive]`, so that it covers the derived traits. `#[device(pod)]` also makes
/// a `#[repr(C)]` struct without padding plain data, for tensors and shared memory. A buffer can
/// hold any marked type that is `Copy`.
///
/// On an inline module, or on an invocation of a marked macro, it marks each item inside.
/// `#[device(skip)]` leaves one of those, or one method of an `impl` or trait, to the host.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    device::expand(options.into(), item.into()).into()
}

/// Inline PTX, in the manner of `asm!`. It is `unsafe`, and panics on the host.
///
/// The template's strings are joined by newlines. `{}`, `{0}` and `{name}` stand for operands, `{{`
/// and `}}` for braces.
///
/// | Operand | Becomes |
/// | --- | --- |
/// | `in(reg) value` | A register of the value's width: a predicate for a `bool`, a `{a, b}` list for an array, a generic address for a reference or pointer. |
/// | `in(global) reference`, `in(shared) reference` | An address in that space. A reference into another is refused. |
/// | `in(address) reference` | An address in the space that `state_space(reference)` names. |
/// | `in(guard) condition` | `@p`, or nothing if the condition is known to hold. |
/// | `in(optional) option` | A comma and a register for `Some`, nothing for `None`. Which it is must be known. |
/// | `out(reg) place`, `inout(reg) place` | A register, or a list, that is written to the place. |
/// | `in(reg) *slice`, `inout(reg) *slice` | A list, for a slice whose length is known. |
/// | `const value` | The text of a known number or `&str`: an immediate, or part of an opcode. |
///
/// By default the code is never moved, removed or duplicated, and may touch any memory.
/// `options(…)` changes that:
///
/// | Option | Meaning |
/// | --- | --- |
/// | `nomem`, `readonly` | It touches no memory, or writes none. |
/// | `pure` | With one of those: it has no effect but its outputs. |
/// | `divergent` | It does not involve other threads, so it may be duplicated. |
/// | `counts_threads` | It would hang if a thread ended early, so a panic in this kernel traps, and loses the CUDA context. |
/// | `counts_warps` | It would hang only if a whole warp ended early. A panic then traps only if its block does not end within a second or two. |
/// | `arch = "sm_90"`, `ptx = "8.0"` | The oldest architecture and PTX version that have the instruction. `arch` can list several, such as `"sm_90a, sm_100f"`. |
#[proc_macro]
pub fn ptx(input: TokenStream) -> TokenStream {
    syn::parse_macro_input!(input as ptx::Invocation)
        .on_host()
        .into()
}

/// The second stage of `#[device]` on a type. As a derive, it sees the type once rustc has applied
/// each `#[cfg]` in it.
#[doc(hidden)]
#[proc_macro_derive(Describe, attributes(described))]
pub fn describe(item: TokenStream) -> TokenStream {
    adt::describe(&syn::parse_macro_input!(item)).into()
}

/// Goes on with `#[device]` or `#[kernel]`, once rustc has expanded the macros in the item.
#[doc(hidden)]
#[proc_macro]
pub fn resume(tokens: TokenStream) -> TokenStream {
    expansion::resume(tokens.into()).into()
}

/// Declares methods of `core` to the probe, and defines those that have a body.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn core_methods(owner: TokenStream, item: TokenStream) -> TokenStream {
    core_methods::expand(
        syn::parse_macro_input!(owner),
        syn::parse_macro_input!(item),
    )
    .into()
}

/// `#[device]` for the library that stands in for `core`. On a function it may name the module or
/// type that it is of. On a trait it names a type that keeps all the provided methods.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn library(owner: TokenStream, item: TokenStream) -> TokenStream {
    library::expand(&owner.to_string(), syn::parse_macro_input!(item)).into()
}

/// Writes the `impl`s of `Reaches`.
#[doc(hidden)]
#[proc_macro]
pub fn receiver_positions(_: TokenStream) -> TokenStream {
    positions::expand().into()
}

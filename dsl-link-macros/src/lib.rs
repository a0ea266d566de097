//! The `export` attribute. Use it through the `warpsmith-link` crate.
//!
//! A crate that has it is compiled twice, for the host and for the device. The attribute cannot
//! tell which, so it writes the items for both, each behind a `#[cfg]`.

mod function;
mod structure;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Error, Item};

/// Lets kernels call a function, or pass a struct to one. The host can still use it.
///
/// A function's body is any `no_std` Rust. It takes plain values, and references to them and slices
/// of them, and returns a plain value. Those are numbers, `bool`, `char`, arrays, and structs that
/// have this mark and `#[repr(C)]`. Put the mark above any `#[derive]`.
///
/// | Option | On | Meaning |
/// | --- | --- | --- |
/// | `stack = N` | A function | Its recursion may use `N` bytes of each thread's stack, and not 4,096. |
/// | `pod` | A struct | It has no padding, and buffers and shared memory can hold it. |
#[proc_macro_attribute]
pub fn export(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let expanded = syn::parse(tokens.clone()).and_then(|item| match item {
        Item::Fn(item) => function::expand(options.into(), &item),
        Item::Struct(item) => structure::mark(options.into(), &item),
        other => Err(Error::new_spanned(
            other,
            "`#[export]` goes on a free function or a struct",
        )),
    });
    let expanded = expanded.unwrap_or_else(|error| {
        let error = error.into_compile_error();
        let tokens = proc_macro2::TokenStream::from(tokens);
        quote!(#error #tokens)
    });
    expanded.into()
}

/// The second stage of `#[export]` on a struct. As a derive, it sees the struct once rustc has
/// applied each `#[cfg]` in it.
#[doc(hidden)]
#[proc_macro_derive(Plain)]
pub fn plain(item: TokenStream) -> TokenStream {
    structure::describe(&syn::parse_macro_input!(item))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

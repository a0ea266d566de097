//! `#[library]`: `#[device]` for the code that stands in for `core`.
//!
//! That code has no generics. It is written over a placeholder type, and the compiler runs it on
//! whatever values it is given. So each function is compiled once, here, and registered under the
//! name that the compiler looks it up by.

use crate::context::Context;
use crate::errors::Errors;
use crate::function;
use crate::{adt, device};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Generics, Ident, ImplItem, Item, TraitItem};

fn registration(owner: &str, name: &Ident, item: &TokenStream) -> TokenStream {
    let name = name.to_string();
    quote! {
        const _: () = {
            use ::warpsmith::__private as __w;
            #[used]
            static REGISTRATION: extern "C" fn() = __w::marker(&|| __w::Registration::Library {
                owner: #owner,
                name: #name,
                item: __w::function_item(#item, #item as *const ()),
            });
        };
    }
}

pub fn expand(owner: &str, item: Item) -> TokenStream {
    let mut errors = Errors::default();
    let mut registrations = TokenStream::new();
    let expanded = match item {
        Item::Fn(mut item) => {
            let none = Generics::default();
            let context = Context {
                is_library: true,
                ..Context::free(&none)
            };
            function::mark(
                &mut item.attrs,
                &mut item.sig,
                &mut item.block,
                &context,
                None,
                &mut errors,
            );
            registrations = registration(owner, &item.sig.ident, &item.sig.ident.to_token_stream());
            item.into_token_stream()
        }
        Item::Impl(block) => {
            let ty = &block.self_ty;
            let implemented = block.trait_.as_ref().map(|(_, path, _)| quote!(as #path));
            for method in &block.items {
                let ImplItem::Fn(syn::ImplItemFn {
                    sig: syn::Signature { ident, .. },
                    ..
                }) = method
                else {
                    continue;
                };
                registrations.extend(registration(
                    &quote!(#ty).to_string(),
                    ident,
                    &quote!(<#ty #implemented>::#ident),
                ));
            }
            device::expand_impl(block, true, &mut errors)
        }
        Item::Trait(block) => {
            let name = &block.ident;
            let implementor = quote::format_ident!("{owner}");
            for method in &block.items {
                let TraitItem::Fn(syn::TraitItemFn {
                    sig,
                    default: Some(_),
                    ..
                }) = method
                else {
                    continue;
                };
                let ident = &sig.ident;
                registrations.extend(registration(
                    &name.to_string(),
                    ident,
                    &quote!(<#implementor as #name>::#ident),
                ));
            }
            device::expand_trait(block, true, false, &mut errors)
        }
        Item::Struct(item) => adt::mark(item.into(), Some(quote!(library))),
        other => {
            errors.at(
                &other,
                "`#[library]` goes on a `fn`, `impl`, `trait` or `struct`",
            );
            other.into_token_stream()
        }
    };
    quote!(#errors #expanded #registrations)
}

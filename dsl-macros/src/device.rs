//! `#[device]`.

use crate::errors::Errors;
use crate::function::{self, Owner};
use crate::{adt, generics};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Ident, ImplItem, Item, ItemImpl, ItemTrait, TraitItem, Type};

const ITEMS: &str = "`#[device]` goes on a `fn`, `impl`, `trait`, `struct` or `enum`";

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(item) = errors.check(crate::item::parse(&tokens)) else { return quote!(#errors #tokens) };
    let pod = syn::parse2::<Ident>(options.clone()).is_ok_and(|option| option == "pod");
    if pod && !matches!(item, Item::Struct(_)) {
        errors.at(&options, "only a struct can be `pod`");
    } else if !pod && !options.is_empty() {
        errors.at(&options, "expected `#[device]` or `#[device(pod)]`");
    }

    let expanded = match item {
        Item::Fn(mut item) => {
            function::mark(&mut item.attrs, &mut item.sig, &mut item.block, &Owner::Module, &mut errors);
            let companion = function::companion(&item);
            quote!(#item #companion)
        }
        Item::Impl(item) => expand_impl(item, &mut errors),
        Item::Trait(item) => expand_trait(item, &mut errors),
        Item::Struct(item) => adt::expand(&item.into(), pod, &mut errors),
        Item::Enum(item) => adt::expand(&item.into(), false, &mut errors),
        other => {
            errors.at(&other, ITEMS);
            other.into_token_stream()
        }
    };
    quote!(#errors #expanded)
}

fn expand_impl(mut block: ItemImpl, errors: &mut Errors) -> TokenStream {
    let mut base = generics::bare(&block.self_ty);
    while let Type::Reference(reference) = base {
        base = generics::bare(&reference.elem);
    }
    let owner = match &block.trait_ {
        Some((_, path, _)) => Owner::TraitImpl { name: path.to_token_stream(), base: base.to_token_stream() },
        None => Owner::Type,
    };
    let mut siblings = Vec::new();
    for item in &mut block.items {
        match item {
            ImplItem::Fn(method) => {
                // A trait's siblings are in the trait itself.
                if matches!(owner, Owner::Type) {
                    siblings.push(function::sibling(&method.attrs, &method.vis, &method.sig, &owner));
                }
                function::mark(&mut method.attrs, &mut method.sig, &mut method.block, &owner, errors);
            }
            ImplItem::Macro(item) => {
                errors.at(item, "`#[device]` cannot see into a macro; have it write the whole `impl`")
            }
            _ => {}
        }
    }
    block.items.extend(siblings.into_iter().map(ImplItem::Verbatim));
    block.into_token_stream()
}

fn expand_trait(mut block: ItemTrait, errors: &mut Errors) -> TokenStream {
    let (name, (_, arguments, _)) = (&block.ident, block.generics.split_for_impl());
    let owner = Owner::Trait(quote!(#name #arguments));
    let mut siblings = Vec::new();
    for item in &mut block.items {
        match item {
            TraitItem::Fn(method) => {
                siblings.push(function::sibling(&method.attrs, &syn::Visibility::Inherited, &method.sig, &owner));
                if let Some(body) = &mut method.default {
                    function::mark(&mut method.attrs, &mut method.sig, body, &owner, errors);
                }
            }
            TraitItem::Macro(item) => {
                errors.at(item, "`#[device]` cannot see into a macro; have it write the whole trait")
            }
            _ => {}
        }
    }
    block.items.extend(siblings.into_iter().map(TraitItem::Verbatim));
    block.into_token_stream()
}

//! `#[device]`.

use crate::errors::Errors;
use crate::function::{self, Context, Owner};
use crate::generics::{for_static, has_parameters, without_references};
use crate::{adt, attributes, namesake, sibling};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Generics, Ident, ImplItem, Item, ItemImpl, ItemTrait, TraitItem, parse_quote};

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
            let none = Generics::default();
            function::mark(&mut item.attrs, &mut item.sig, &mut item.block, &Context::free(&none), None, &mut errors);
            let companion = function::companion(&item);
            quote!(#item #companion)
        }
        Item::Impl(item) => expand_impl(item, false, &mut errors),
        Item::Trait(item) => expand_trait(item, false, &mut errors),
        Item::Struct(item) => adt::mark(item.into(), pod.then(|| quote!(pod))),
        Item::Enum(item) => adt::mark(item.into(), None),
        other => {
            errors.at(&other, ITEMS);
            other.into_token_stream()
        }
    };
    quote!(#errors #expanded)
}

pub fn expand_impl(mut block: ItemImpl, is_library: bool, errors: &mut Errors) -> TokenStream {
    attributes::refuse_macros(&block.attrs, errors);
    spell_out_len(&mut block);
    let namesakes = (!is_library).then(|| namesake::test(&block));
    let header = ItemImpl { items: Vec::new(), ..block.clone() };
    let owner = header.trait_.as_ref().map_or(Owner::Type, |(_, path, _)| Owner::Trait(path.to_token_stream()));
    let context = Context { owner, generics: &header.generics, implementor: Some(&header.self_ty), is_library };
    let names = block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(method) => Some((sibling::conditions(&method.attrs), method.sig.ident.unraw().to_string())),
        _ => None,
    });
    let names: Vec<_> = names.collect();
    let has_next = names.iter().any(|(_, name)| name == "next");
    let names: Vec<_> = names.iter().map(|(conditions, name)| quote!(#conditions #name)).collect();

    let mut beside = Vec::new();
    let mut outside = Vec::new();
    for item in &mut block.items {
        match item {
            ImplItem::Fn(method) => {
                // A trait's siblings are in the trait itself.
                if header.trait_.is_none() && method.sig.receiver().is_some() {
                    beside.push(sibling::of(&method.attrs, &method.vis, &method.sig, &context.owner, None));
                }
                if header.trait_.is_none() && !is_library {
                    beside.push(namesake::mark(&method.attrs, &method.sig));
                }
                let membership = membership(&header, &names, has_next).filter(|_| !is_library);
                outside.push(function::mark(
                    &mut method.attrs,
                    &mut method.sig,
                    &mut method.block,
                    &context,
                    membership,
                    errors,
                ));
            }
            ImplItem::Macro(item) => {
                errors.at(item, "`#[device]` cannot see into a macro; have it write the whole `impl`")
            }
            _ => {}
        }
    }
    block.items.extend(beside.into_iter().map(ImplItem::Verbatim));
    let registration = register_ord(&block);
    quote!(#block #registration #namesakes #(#outside)*)
}

/// An expression for what a method of a trait's `impl` tells of that.
fn membership(header: &ItemImpl, names: &[TokenStream], has_next: bool) -> Option<TokenStream> {
    header.trait_.as_ref()?;
    let (_, base) = without_references(&header.self_ty);
    let is_fused = if has_next { quote!(__w::is_fused::<Self>()) } else { quote!(false) };
    Some(quote!(__w::Membership::of::<#base>(&[#(#names),*], #is_fused)))
}

fn implements(block: &ItemImpl, name: &str) -> bool {
    block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last()).is_some_and(|last| last.ident == name)
}

/// An `impl` is known to be marked only by a method that is registered, and `ExactSizeIterator` requires none.
fn spell_out_len(block: &mut ItemImpl) {
    if implements(block, "ExactSizeIterator") && block.items.is_empty() {
        block.items.push(parse_quote! {
            fn len(&self) -> usize {
                let (lower, upper) = ::core::iter::Iterator::size_hint(self);
                ::core::assert_eq!(upper, ::core::option::Option::Some(lower));
                lower
            }
        });
    }
}

/// For the same reason: `Ord::max` and its kin do not call `cmp`, so nothing else may register it.
fn register_ord(block: &ItemImpl) -> Option<TokenStream> {
    let (_, path, _) =
        block.trait_.as_ref().filter(|_| implements(block, "Ord") && !has_parameters(&block.generics))?;
    let ty = for_static(&block.self_ty);
    Some(
        quote!(const _: () = { #[used] static REGISTRATION: fn() -> *const () = || <#ty as #path>::cmp as *const (); };),
    )
}

pub fn expand_trait(mut block: ItemTrait, is_library: bool, errors: &mut Errors) -> TokenStream {
    attributes::refuse_macros(&block.attrs, errors);
    let generics = block.generics.clone();
    let (name, (_, arguments, _)) = (&block.ident, generics.split_for_impl());
    let owner = Owner::Trait(quote!(#name #arguments));
    let context = Context { owner, generics: &generics, implementor: None, is_library };
    let mut siblings = Vec::new();
    for item in &mut block.items {
        match item {
            TraitItem::Fn(method) => {
                if method.sig.receiver().is_some() {
                    let visibility = syn::Visibility::Inherited;
                    siblings.push(sibling::of(&method.attrs, &visibility, &method.sig, &context.owner, None));
                }
                if let Some(body) = &mut method.default {
                    function::mark(&mut method.attrs, &mut method.sig, body, &context, None, errors);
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

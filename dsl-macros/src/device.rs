//! `#[device]`.

use crate::context::{Context, Owner};
use crate::errors::Errors;
use crate::function;
use crate::generics::{for_static, has_impl_trait, has_parameters, mentions, without_references};
use crate::sibling::Kind;
use crate::{adt, attributes, expansion, module, sibling};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Generics, Ident, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Meta, ReturnType,
    TraitItem, Visibility, parse_quote,
};

const ITEMS: &str =
    "`#[device]` goes on a `fn`, `impl`, `trait`, `struct`, `enum`, inline `mod` or macro";

const OPAQUE_MACRO: &str = "`#[device]` cannot see into this macro";

const AS_IN_THE_TRAIT: &str = "device code needs the result written as the trait has it";

/// An option for a function inside an `impl` of a trait, which that puts in scope.
const NESTED: &str = "__nested";
/// An option for Warpsmith's own traits, whose methods have no namesakes. Their re-exports would
/// show [`announcement`].
const UNCONFIRMED: &str = "__unconfirmed";

pub fn expand(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let option = syn::parse2::<Ident>(options.clone())
        .map(|option| option.to_string())
        .unwrap_or_default();
    if option == "skip" {
        return tokens;
    }
    let Some(mut item) = errors.check(crate::item::parse(&tokens)) else {
        return quote!(#errors #tokens);
    };
    let has_code = match &item {
        Item::Macro(call) => call.ident.is_none(),
        item => matches!(item, Item::Fn(_) | Item::Impl(_) | Item::Trait(_)),
    };
    let attribute = quote!(#[::warpsmith::__private::device(#options)]);
    if has_code && let Some(step) = expansion::step(&attribute, &mut item, &mut errors) {
        return quote!(#errors #step);
    }
    let pod = option == "pod";
    if pod && !matches!(item, Item::Struct(_)) {
        errors.at(&options, "only a struct can be `pod`");
    } else if !options.is_empty() && !["pod", NESTED, UNCONFIRMED].contains(&option.as_str()) {
        errors.at(
            &options,
            "expected `#[device]`, `#[device(pod)]` or `#[device(skip)]`",
        );
    }

    let expanded = match item {
        Item::Fn(mut item) => {
            let none = Generics::default();
            let context = Context {
                is_nested: option == NESTED,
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
            item.into_token_stream()
        }
        Item::Impl(item) => expand_impl(item, false, &mut errors),
        Item::Trait(item) => expand_trait(item, false, option != UNCONFIRMED, &mut errors),
        Item::Struct(item) => adt::mark(item.into(), pod.then(|| quote!(pod))),
        Item::Enum(item) => adt::mark(item.into(), None),
        Item::Mod(item) => module::mark(item),
        Item::Macro(item) if item.ident.is_some() => expansion::mark(item, &mut errors),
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
    if block.trait_.is_some() {
        MarkNested.visit_item_impl_mut(&mut block);
    }
    let header = ItemImpl {
        items: Vec::new(),
        ..block.clone()
    };
    let owner = match &header.trait_ {
        _ if implements(&header, "Drop") => {
            Owner::Trait(quote!(::warpsmith::__private::Destructor))
        }
        Some((_, path, _)) => Owner::Trait(path.to_token_stream()),
        None => Owner::Type,
    };
    let context = Context {
        owner,
        generics: &header.generics,
        implementor: Some(&header.self_ty),
        is_library,
        is_nested: false,
    };
    let membership = membership(&block).filter(|_| !is_library);

    let mut beside = Vec::new();
    let mut outside = Vec::new();
    for item in &mut block.items {
        match item {
            ImplItem::Fn(method) => {
                if module::take_skip(&mut method.attrs) {
                    continue;
                }
                // A trait's siblings are in the trait itself.
                if header.trait_.is_none() && method.sig.receiver().is_some() {
                    beside.push(sibling::of(
                        &method.vis,
                        &method.sig,
                        &context.owner,
                        Kind::Unconfirmed,
                    ));
                }
                // A caller would see the further bounds, and its probe only those of the trait.
                if header.trait_.is_some()
                    && matches!(&method.sig.output, ReturnType::Type(_, ty) if has_impl_trait(ty))
                {
                    method.attrs.push(
                        parse_quote!(#[deny(refining_impl_trait, reason = #AS_IN_THE_TRAIT)]),
                    );
                }
                outside.push(function::mark(
                    &mut method.attrs,
                    &mut method.sig,
                    &mut method.block,
                    &context,
                    membership.clone(),
                    errors,
                ));
            }
            ImplItem::Macro(item) => errors.at(item, OPAQUE_MACRO),
            _ => {}
        }
    }
    block
        .items
        .extend(beside.into_iter().map(ImplItem::Verbatim));
    let registration = register_ord(&block);
    quote!(#block #registration #(#outside)*)
}

/// An expression for what a method of a trait's `impl` tells of that.
fn membership(block: &ItemImpl) -> Option<TokenStream> {
    block.trait_.as_ref()?;
    let (_, base) = without_references(&block.self_ty);
    let methods = block.items.iter().filter_map(|item| {
        if let ImplItem::Fn(method) = item {
            Some(method)
        } else {
            None
        }
    });
    let has_next = methods
        .clone()
        .any(|method| method.sig.ident.unraw() == "next");
    let names = methods.map(|method| method.sig.ident.unraw().to_string());
    let is_fused = if has_next {
        quote!(__w::is_fused::<Self>())
    } else {
        quote!(false)
    };
    Some(quote!(__w::Membership::of::<#base>(&[#(#names),*], #is_fused)))
}

fn implements(block: &ItemImpl, name: &str) -> bool {
    block
        .trait_
        .as_ref()
        .and_then(|(_, path, _)| path.segments.last())
        .is_some_and(|last| last.ident == name)
}

/// An `impl` is known to be marked only by a method that is registered, and `ExactSizeIterator`
/// requires none.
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
    let (_, path, _) = block
        .trait_
        .as_ref()
        .filter(|_| implements(block, "Ord") && !has_parameters(&block.generics))?;
    let ty = for_static(&block.self_ty);
    Some(
        quote!(const _: () = { #[used] static REGISTRATION: fn() -> *const () = || <#ty as #path>::cmp as *const (); };),
    )
}

/// Tells the marked functions inside an `impl` where they are.
struct MarkNested;

impl VisitMut for MarkNested {
    fn visit_item_fn_mut(&mut self, function: &mut ItemFn) {
        visit_mut::visit_item_fn_mut(self, function);
        for attribute in &mut function.attrs {
            if let Meta::Path(path) = &attribute.meta
                && path
                    .segments
                    .last()
                    .is_some_and(|last| last.ident == "device")
            {
                let option = Ident::new(NESTED, Span::call_site());
                attribute.meta = parse_quote!(#path(#option));
            }
        }
    }
}

/// Makes each call of a trait's method raise a lint that is otherwise allowed, and which a probe
/// expects.
fn announcement() -> Attribute {
    parse_quote!(#[cfg_attr(not(doc), deprecated(since = "TBD", note = "never: `#[device]` confirms calls by this"))])
}

/// rust-analyzer would strike out each method that has an [`announcement`].
fn is_in_editor() -> bool {
    std::env::current_exe().is_ok_and(|program| program.ends_with("rust-analyzer-proc-macro-srv"))
}

fn is_deprecated(attributes: &[Attribute]) -> bool {
    let is_it = |attribute: &Attribute| attribute.path().is_ident("deprecated");
    let may_be = |attribute: &Attribute| {
        attribute.path().is_ident("cfg_attr")
            && mentions(attribute, &[Ident::new("deprecated", Span::call_site())])
    };
    attributes
        .iter()
        .any(|attribute| is_it(attribute) || may_be(attribute))
}

pub fn expand_trait(
    mut block: ItemTrait,
    is_library: bool,
    is_confirmed: bool,
    errors: &mut Errors,
) -> TokenStream {
    attributes::refuse_macros(&block.attrs, errors);
    let is_confirmed = is_confirmed && !is_deprecated(&block.attrs) && !is_in_editor();
    let generics = block.generics.clone();
    let name = &block.ident;
    let (_, arguments, _) = generics.split_for_impl();
    let owner = Owner::Trait(quote!(#name #arguments));
    let context = Context {
        owner,
        generics: &generics,
        implementor: None,
        is_library,
        is_nested: false,
    };
    let mut siblings = Vec::new();
    for item in &mut block.items {
        match item {
            TraitItem::Fn(method) => {
                if module::take_skip(&mut method.attrs) {
                    continue;
                }
                if method.sig.receiver().is_some() {
                    let mut kind = Kind::Unconfirmed;
                    if is_confirmed && !is_deprecated(&method.attrs) {
                        method.attrs.push(announcement());
                        kind = Kind::Announced;
                    }
                    siblings.push(sibling::of(
                        &Visibility::Inherited,
                        &method.sig,
                        &context.owner,
                        kind,
                    ));
                }
                if let Some(body) = &mut method.default {
                    function::mark(
                        &mut method.attrs,
                        &mut method.sig,
                        body,
                        &context,
                        None,
                        errors,
                    );
                }
            }
            TraitItem::Macro(item) => errors.at(item, OPAQUE_MACRO),
            _ => {}
        }
    }
    block
        .items
        .extend(siblings.into_iter().map(TraitItem::Verbatim));
    block.into_token_stream()
}

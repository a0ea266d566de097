//! A method's *sibling*: a method with the same parameters, which a probe calls in its place.
//!
//! rustc resolves, coerces and infers for it as it does for the original, and its result's type
//! leads to the original's function item. A method that has none is not device code, so calling it
//! fails `cargo check`.

use crate::context::{Owner, allow_lints};
use crate::generics::{has_impl_trait, moves_self, never_aliased};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, GenericParam, Ident, ReturnType, Signature, Type, TypeParamBound, Visibility,
    parse_quote,
};

/// A sibling names the type of each `impl Trait` argument. So that a call with a turbofish knows
/// how many more generics to leave to inference, a method that has generics of its own gets exactly
/// this many more. One further generic stands for the type that is expected of the result.
pub const EXTRA_GENERICS: usize = 6;

/// The suffix shows in rustc's error when there is no sibling, so it reads as an explanation.
pub fn name(method: &Ident) -> Ident {
    format_ident!("{method}_in_device_code", span = method.span())
}

/// The signature of the sibling, whose result names `callee`.
pub fn signature(original: &Signature, receiver: Option<&Type>, callee: &TokenStream) -> Signature {
    let mut signature = Signature {
        ident: name(&original.ident),
        constness: None,
        asyncness: None,
        ..original.clone()
    };
    let mut named = NameImplTraits(Vec::new());
    let mut types = Vec::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        match input {
            FnArg::Receiver(own) => {
                types.push(receiver.unwrap_or(&own.ty).clone());
                if receiver.is_some() {
                    *own = parse_quote!(self);
                }
            }
            FnArg::Typed(typed) => {
                let name = format_ident!("__parameter{index}");
                typed.attrs.clear();
                *typed.pat = parse_quote!(#name);
                named.visit_type_mut(&mut typed.ty);
                types.push((*typed.ty).clone());
            }
        }
    }
    let generics = &mut signature.generics;
    let has_own = generics
        .params
        .iter()
        .any(|parameter| !matches!(parameter, GenericParam::Lifetime(_)));
    let padding = named.0.len()..if has_own { EXTRA_GENERICS } else { 0 };
    generics.params.extend(named.0);
    for index in padding {
        let name = format_ident!("__Unused{index}");
        generics.params.push(parse_quote!(#name));
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!((): ::warpsmith::__private::Same<#name>));
    }

    generics.params.push(parse_quote!(__Expected));

    let mut result = match &original.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => never_aliased(ty),
    };
    DropCaptures.visit_type_mut(&mut result);
    signature.output = parse_quote!(-> ::warpsmith::__private::Call<#result, fn(#(#types),*), #callee, __Expected>);
    signature
}

/// How a call of a method is told from one of a namesake with the same `self`.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// It needs nothing, since it is inherent, or no namesake is to be expected.
    Unconfirmed,
    /// It is of a marked trait, and raises a lint.
    Announced,
    /// It is of one of `core`'s traits, and uses an import. Its call reveals this fact too.
    OfCore(&'a Type),
}

/// The sibling of a method whose function item the compiler needs.
pub fn of(visibility: &Visibility, original: &Signature, owner: &Owner, kind: Kind) -> TokenStream {
    let w = quote!(::warpsmith::__private);
    // A sibling's `impl Trait` is not the original's, so the two results cannot be compared.
    let is_opaque = matches!(&original.output, ReturnType::Type(_, ty) if has_impl_trait(ty));
    let result = if is_opaque {
        quote!(#w::Opaque)
    } else {
        quote!(#w::Named)
    };
    let (confirmation, reveals) = match kind {
        Kind::Unconfirmed => (quote!(#w::Unconfirmed), quote!(())),
        Kind::Announced => (quote!(#w::Announced), quote!(())),
        Kind::OfCore(reveals) => (quote!(#w::OfCore), quote!(#reveals)),
    };
    let mut signature = signature(
        original,
        None,
        &quote!(#w::Declared<impl #w::Callee, #confirmation, #result, #reveals>),
    );
    // A trait may declare a method that moves an unsized `Self`, but cannot give it a body.
    if matches!(owner, Owner::Trait(_)) && moves_self(original) {
        signature
            .generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(Self: Sized));
    }
    let arguments = signature.inputs.iter().map(|input| match input {
        FnArg::Receiver(receiver) => receiver.self_token.into_token_stream(),
        FnArg::Typed(typed) => typed.pat.to_token_stream(),
    });
    let call = crate::context::item_call(original, &arguments.collect::<Vec<_>>());
    let item = owner.item(original);
    let allow = allow_lints();
    quote! {
        #allow #[doc(hidden)] #[inline]
        #visibility #signature {
            let __item = #item;
            #w::call(#call, #w::Declared(#w::item(move || (__item, __item as *const ())), ::core::marker::PhantomData))
        }
    }
}

/// Replaces each `impl Trait` by a type parameter, which it lists.
struct NameImplTraits(Vec<GenericParam>);

impl VisitMut for NameImplTraits {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = ty {
            let name = format_ident!("__Argument{}", self.0.len());
            self.0.push(parse_quote!(#name: #bounds));
            *ty = parse_quote!(#name);
        }
    }
}

/// Removes `use<…>`, which would have to list the added generics.
struct DropCaptures;

impl VisitMut for DropCaptures {
    fn visit_type_impl_trait_mut(&mut self, opaque: &mut syn::TypeImplTrait) {
        let bounds = std::mem::take(&mut opaque.bounds).into_iter();
        opaque.bounds = bounds
            .filter(|bound| !matches!(bound, TypeParamBound::PreciseCapture(_)))
            .collect();
        visit_mut::visit_type_impl_trait_mut(self, opaque);
    }
}

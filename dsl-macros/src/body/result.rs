//! Gives a probed body the result type of the original.

use crate::generics::{bare, nameable};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{GenericArgument, PathArguments, ReturnType, Type, TypeParamBound, parse_quote};

/// An expression, of the function's result type, in which `body` is a closure's.
pub fn returning(output: &ReturnType, body: &TokenStream) -> TokenStream {
    let ty = match output {
        ReturnType::Default => return quote!(__w::once(|| -> () #body)),
        ReturnType::Type(_, ty) => bare(ty),
    };
    let Type::ImplTrait(opaque) = ty else {
        let ty = nameable(ty);
        return quote!(__w::once(|| -> #ty #body));
    };

    // The bounds steer inference. A nested function cannot see the outer generics, so each type in a bound is passed in.
    let mut types = Abstracted(Vec::new());
    let mut bounds: Vec<_> = opaque.bounds.iter().filter(|bound| can_abstract(bound)).cloned().collect();
    bounds.iter_mut().for_each(|bound| types.visit_type_param_bound_mut(bound));
    let (names, types): (Vec<_>, Vec<_>) = types.0.into_iter().unzip();
    quote! {{
        fn __bounded<#(#names,)* __Result: Sized #(+ #bounds)*>(_: impl FnOnce() -> __Result) -> __Result { loop {} }
        __bounded::<#(#types,)* _>(|| #body)
    }}
}

/// A trait's own parameters may have bounds that we cannot see. The compiler checks that leaving one out did no harm.
fn can_abstract(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(bound) = bound else { return false };
    bound.lifetimes.is_none()
        && bound.path.segments.iter().all(|segment| match &segment.arguments {
            PathArguments::AngleBracketed(list) => {
                list.args.iter().all(|argument| matches!(argument, GenericArgument::AssocType(_)))
            }
            _ => true,
        })
}

struct Abstracted(Vec<(syn::Ident, Type)>);

impl VisitMut for Abstracted {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let name = format_ident!("__Type{}", self.0.len());
        let original = std::mem::replace(ty, parse_quote!(#name));
        self.0.push((name, nameable(&original)));
    }
}

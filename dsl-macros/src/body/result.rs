//! Gives a probed body the result type of the original.

use crate::generics::{bare, has_impl_trait, nameable};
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
    if !has_impl_trait(ty) {
        let ty = nameable(ty);
        return quote!(__w::once(|| -> #ty #body));
    }

    // The bounds steer inference. A nested function cannot see the outer generics, so each type is passed in.
    let mut parameters = Abstracted(Vec::new());
    let shape = parameters.shape(ty);
    let (declared, types): (Vec<_>, Vec<_>) = parameters.0.into_iter().unzip();
    quote! {{
        fn __bounded<#(#declared),*>(_: impl FnOnce() -> #shape) -> #shape { loop {} }
        __bounded::<#(#types),*>(|| #body)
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

/// Type parameters, each with its argument.
struct Abstracted(Vec<(TokenStream, Type)>);

impl Abstracted {
    fn parameter(&mut self, bounds: &[TypeParamBound], argument: &Type) -> Type {
        let name = format_ident!("__Type{}", self.0.len());
        self.0.push((quote!(#name: Sized #(+ #bounds)*), nameable(argument)));
        parse_quote!(#name)
    }

    /// The type in terms of parameters. It looks for `impl Trait` only inside types that need no bounds themselves.
    fn shape(&mut self, ty: &Type) -> Type {
        let mut shape = bare(ty).clone();
        match &mut shape {
            Type::ImplTrait(opaque) => {
                let mut bounds: Vec<_> = opaque.bounds.iter().filter(|bound| can_abstract(bound)).cloned().collect();
                bounds.iter_mut().for_each(|bound| self.visit_type_param_bound_mut(bound));
                return self.parameter(&bounds, ty);
            }
            Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(|item| *item = self.shape(item)),
            Type::Path(path) if path.path.segments.first().is_some_and(|first| first.ident == "Option") => {
                if let PathArguments::AngleBracketed(list) = &mut path.path.segments[0].arguments
                    && let Some(GenericArgument::Type(payload)) = list.args.first_mut()
                {
                    *payload = self.shape(payload);
                }
            }
            _ => return self.parameter(&[], ty),
        }
        shape
    }
}

impl VisitMut for Abstracted {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        *ty = self.parameter(&[], ty);
    }
}

//! Gives a probed body the result type of the original.
//!
//! The bounds of an `impl Trait` steer inference, but only a signature can have one. So each
//! becomes a type parameter, of an alias that places it in the result and of a function that bounds
//! it. Neither can see the outer generics, so each type that mentions those is passed in as a
//! parameter too.

use crate::generics::{bare, has_impl_trait, mentions, nameable, parameter_names};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Generics, Ident, PathArguments, ReturnType, Signature, Type, TypeParamBound,
    parse_quote,
};

pub struct Returning {
    /// An expression of the function's result type, in which the body is a closure's.
    pub probe: TokenStream,
    /// Whether every bound steers it.
    pub is_bounded: bool,
}

pub fn returning(signature: &Signature, outer: &Generics, body: &TokenStream) -> Returning {
    let ty = match &signature.output {
        ReturnType::Default => &parse_quote!(()),
        ReturnType::Type(_, ty) => bare(ty),
    };
    if !has_impl_trait(ty) {
        let ty = nameable(ty);
        return Returning {
            probe: quote!(__w::once(|| -> #ty #body)),
            is_bounded: true,
        };
    }

    let generics = [outer, &signature.generics];
    let mut abstraction = Abstraction {
        outer: generics
            .iter()
            .flat_map(|generics| parameter_names(generics))
            .chain([format_ident!("Self")])
            .collect(),
        constants: generics
            .iter()
            .flat_map(|generics| generics.const_params())
            .cloned()
            .collect(),
        parameters: Vec::new(),
        in_bound: false,
        is_bounded: true,
    };
    let mut shape = ty.clone();
    abstraction.visit_type_mut(&mut shape);
    let Abstraction {
        constants,
        parameters,
        is_bounded,
        ..
    } = abstraction;
    let names: Vec<_> = parameters.iter().map(|parameter| &parameter.name).collect();
    let bounds = parameters
        .iter()
        .map(|Parameter { bounds, .. }| quote!(#(#bounds)+*));
    let inferred = parameters.iter().map(|_| quote!(_));
    let arguments = parameters.iter().map(|parameter| &parameter.argument);
    let constant_names: Vec<_> = constants.iter().map(|constant| &constant.ident).collect();
    let constant_types: Vec<_> = constants.iter().map(|constant| &constant.ty).collect();
    let slots = quote!((#(__w::Slot<#names>,)*));
    let probe = quote! {{
        type __Shape<#(#names,)* #(const #constant_names: #constant_types),*> = (#slots, __w::Slot<#shape>);
        fn __bound<#(#names: #bounds,)* #(const #constant_names: #constant_types),*>(_: #slots) {}
        let (__parameters, __result): __Shape<#(#arguments,)* #(#constant_names),*> = __w::conjure();
        __bound::<#(#inferred,)* #(#constant_names),*>(__parameters);
        __w::returning(__result, || #body)
    }};
    Returning { probe, is_bounded }
}

struct Parameter {
    name: Ident,
    bounds: Vec<TypeParamBound>,
    argument: Type,
}

/// Rewrites a type in terms of parameters.
struct Abstraction {
    /// The names that a nested item cannot use.
    outer: Vec<Ident>,
    /// Those among them that are passed in under their own names.
    constants: Vec<syn::ConstParam>,
    parameters: Vec<Parameter>,
    /// Whether the type is in a bound, where rustc would ask for the bounds that it has of its own.
    in_bound: bool,
    is_bounded: bool,
}

impl Abstraction {
    fn parameter(&mut self, bounds: Vec<TypeParamBound>, argument: &Type) -> Type {
        let name = format_ident!("__Type{}", self.parameters.len());
        self.parameters.push(Parameter {
            name: name.clone(),
            bounds,
            argument: nameable(argument),
        });
        parse_quote!(#name)
    }

    fn needs_parameter(&self, ty: &Type) -> bool {
        let is_constant = |path: &syn::TypePath| {
            self.constants
                .iter()
                .any(|constant| path.path.is_ident(&constant.ident))
        };
        match bare(ty) {
            Type::Path(path) if is_constant(path) => false,
            _ => {
                self.in_bound
                    || mentions(ty, &self.outer)
                    || ty.to_token_stream().to_string().contains(['&', '\'', '<'])
            }
        }
    }

    /// A trait's own parameters may have bounds that we cannot see, which only a type that is
    /// written out is sure to meet.
    fn can_abstract(&self, bound: &syn::TraitBound) -> bool {
        let is_plain = |argument: &GenericArgument| match argument {
            GenericArgument::AssocType(_) => true,
            GenericArgument::Constraint(_) | GenericArgument::Lifetime(_) => false,
            _ => {
                !mentions(argument, &self.outer)
                    && !argument.to_token_stream().to_string().contains(['&', '\''])
            }
        };
        bound.lifetimes.is_none()
            && bound
                .path
                .segments
                .iter()
                .all(|segment| match &segment.arguments {
                    PathArguments::AngleBracketed(list) => list.args.iter().all(is_plain),
                    _ => true,
                })
    }

    fn bounds(&mut self, opaque: &syn::TypeImplTrait) -> Vec<TypeParamBound> {
        let was_in_bound = std::mem::replace(&mut self.in_bound, true);
        let mut bounds = Vec::new();
        for bound in &opaque.bounds {
            let TypeParamBound::Trait(mut bound) = bound.clone() else {
                continue;
            };
            if !self.can_abstract(&bound) {
                self.is_bounded = false;
                continue;
            }
            for segment in &mut bound.path.segments {
                match &mut segment.arguments {
                    PathArguments::AngleBracketed(list) => {
                        list.args.iter_mut().for_each(|argument| {
                            if let GenericArgument::AssocType(binding) = argument {
                                self.visit_type_mut(&mut binding.ty);
                            }
                        })
                    }
                    arguments => self.visit_path_arguments_mut(arguments),
                }
            }
            bounds.push(TypeParamBound::Trait(bound));
        }
        self.in_bound = was_in_bound;
        bounds
    }
}

impl VisitMut for Abstraction {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match bare(ty) {
            Type::ImplTrait(opaque) => {
                let bounds = self.bounds(opaque);
                *ty = self.parameter(bounds, ty);
            }
            Type::Tuple(_) if has_impl_trait(ty) => visit_mut::visit_type_mut(self, ty),
            _ if has_impl_trait(ty) && !self.in_bound => visit_mut::visit_type_mut(self, ty),
            _ if self.needs_parameter(ty) => {
                self.is_bounded &= !has_impl_trait(ty);
                *ty = self.parameter(Vec::new(), ty);
            }
            _ => {}
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = Some(parse_quote!('static));
        self.visit_type_mut(&mut reference.elem);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = parse_quote!('static);
    }
}

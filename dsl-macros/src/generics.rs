//! Small rewrites of generics and types.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Generics, Ident, Lifetime, Signature, Type, parse_quote};

/// The names of the type and const parameters.
pub fn parameter_names(generics: &Generics) -> impl Iterator<Item = Ident> {
    generics
        .params
        .iter()
        .filter_map(|parameter| match parameter {
            GenericParam::Lifetime(_) => None,
            GenericParam::Type(parameter) => Some(parameter.ident.clone()),
            GenericParam::Const(parameter) => Some(parameter.ident.clone()),
        })
}

/// Whether there are any type or const parameters.
pub fn has_parameters(generics: &Generics) -> bool {
    parameter_names(generics).next().is_some()
}

/// `::<T, N>` for `<'a, T: Bound, const N: usize>`.
pub fn turbofish(generics: &Generics) -> TokenStream {
    let names = parameter_names(generics);
    quote!(::<#(#names),*>)
}

/// Whether any of the names is among the tokens.
pub fn mentions(tokens: impl ToTokens, names: &[Ident]) -> bool {
    tokens
        .into_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(name) => is_among(&name, names),
            TokenTree::Group(group) => mentions(group.stream(), names),
            _ => false,
        })
}

/// `r#x` is `x`.
pub fn is_among(name: &Ident, names: &[Ident]) -> bool {
    let name = name.unraw();
    names.iter().any(|other| other.unraw() == name)
}

/// How many references a type is written with, and what they lead to.
pub fn without_references(ty: &Type) -> (usize, &Type) {
    match bare(ty) {
        Type::Reference(reference) => {
            let (count, base) = without_references(&reference.elem);
            (count + 1, base)
        }
        base => (0, base),
    }
}

/// The type with `'static` for each of its lifetimes.
pub fn for_static(ty: &Type) -> Type {
    struct Rewrite;
    impl VisitMut for Rewrite {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = parse_quote!('static);
        }
    }
    let mut ty = with_lifetime(ty, &parse_quote!('static));
    Rewrite.visit_type_mut(&mut ty);
    ty
}

/// Looks through parentheses, and the invisible ones around a macro's `$ty`.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

pub fn is_primitive(ty: &Type) -> bool {
    let Type::Path(path) = bare(ty) else {
        return false;
    };
    path.path
        .segments
        .last()
        .is_some_and(|last| crate::names::is_primitive(&last.ident.to_string()))
}

pub fn has_impl_trait(ty: &Type) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
            self.0 = true;
        }
    }
    let mut search = Search(false);
    search.visit_type(ty);
    search.0
}

/// Whether a type other than a reference is written with one inside it.
pub fn wraps_reference(ty: &Type) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_type_reference(&mut self, _: &syn::TypeReference) {
            self.0 = true;
        }
    }
    let mut search = Search(false);
    search.visit_type(ty);
    search.0 && !matches!(bare(ty), Type::Reference(_))
}

/// The type as an expression can name it: `_` for each `impl Trait`, and an alias for `!`.
pub fn nameable(ty: &Type) -> Type {
    struct Rewrite;
    impl VisitMut for Rewrite {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let mut ty = never_aliased(ty);
    Rewrite.visit_type_mut(&mut ty);
    ty
}

pub fn never_aliased(ty: &Type) -> Type {
    match bare(ty) {
        Type::Never(_) => parse_quote!(::warpsmith::__private::Never),
        _ => ty.clone(),
    }
}

/// Replaces the lifetimes that a type leaves out.
pub fn with_lifetime(ty: &Type, lifetime: &Lifetime) -> Type {
    struct Rewrite<'a>(&'a Lifetime);
    impl VisitMut for Rewrite<'_> {
        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            reference.lifetime.get_or_insert_with(|| self.0.clone());
            visit_mut::visit_type_reference_mut(self, reference);
        }

        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if lifetime.ident == "_" {
                *lifetime = self.0.clone();
            }
        }
    }
    let mut ty = ty.clone();
    Rewrite(lifetime).visit_type_mut(&mut ty);
    ty
}

/// Gives a type that has one lifetime parameter this one, if it is written without any.
pub fn name_lifetime(ty: &mut Type, lifetime: &Lifetime) {
    if let Type::Path(mut path) = bare(ty).clone()
        && let Some(syn::PathArguments::AngleBracketed(list)) = path
            .path
            .segments
            .last_mut()
            .map(|last| &mut last.arguments)
        && !matches!(list.args.first(), Some(syn::GenericArgument::Lifetime(_)))
    {
        list.args
            .insert(0, syn::GenericArgument::Lifetime(lifetime.clone()));
        *ty = Type::Path(path);
    }
}

/// Replaces every lifetime in a type with one for a `for<…>` to declare.
pub fn for_any_lifetimes(ty: &Type) -> (Vec<Lifetime>, Type) {
    struct Rewrite(Vec<Lifetime>);
    impl VisitMut for Rewrite {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = Lifetime::new(&format!("'__any{}", self.0.len()), lifetime.span());
            self.0.push(lifetime.clone());
        }
    }
    let mut rewrite = Rewrite(Vec::new());
    let mut ty = ty.clone();
    rewrite.visit_type_mut(&mut ty);
    (rewrite.0, ty)
}

/// Whether a method takes or returns `Self` by value.
pub fn moves_self(signature: &Signature) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_type(&mut self, ty: &Type) {
            match ty {
                Type::Path(path) if path.path.is_ident("Self") => self.0 = true,
                Type::Reference(_)
                | Type::Ptr(_)
                | Type::Path(syn::TypePath { qself: Some(_), .. }) => {}
                _ => syn::visit::visit_type(self, ty),
            }
        }
    }
    let mut search = Search(false);
    signature
        .inputs
        .iter()
        .for_each(|input| search.visit_fn_arg(input));
    search.visit_return_type(&signature.output);
    search.0
}

//! What is added to, and beside, each device function.
//!
//! - A *prologue* registers the function's tree and probe under its function item's type.
//! - A method gets a *sibling* with the same parameters. rustc resolves a probe's call to it as it does the original
//!   call, and its result's type leads to the method's function item.
//! - A free function gets a *companion* type of its name, by which a probe checks that it is marked.

use crate::body;
use crate::errors::Errors;
use crate::generics::{has_impl_trait, moves_self, never_aliased, turbofish};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, FnArg, Ident, ItemFn, Pat, ReturnType, Signature, Stmt, Visibility, parse_quote};

/// Where a function is declared.
pub enum Owner {
    Module,
    Type,
    Trait(TokenStream),
    /// `base` is the implementing type without its references.
    TraitImpl {
        name: TokenStream,
        base: TokenStream,
    },
}

impl Owner {
    /// The function's item, as its own body can name it.
    fn item(&self, signature: &Signature) -> TokenStream {
        let mut name = signature.ident.clone();
        let generics = turbofish(&signature.generics);
        match self {
            Self::Module => {
                // This hygiene keeps a parameter of the same name from hiding the function.
                name.set_span(Span::mixed_site());
                quote!(#name #generics)
            }
            Self::Type => quote!(Self::#name #generics),
            Self::Trait(owner) | Self::TraitImpl { name: owner, .. } => quote!(<Self as #owner>::#name #generics),
        }
    }
}

/// Silences lints in generated code. The original is linted as usual.
pub fn allow_lints() -> TokenStream {
    quote! {
        #[allow(warnings, unused, nonstandard_style, deprecated,  overflowing_literals, unused_results)]
        #[allow(unused_qualifications, trivial_casts, trivial_numeric_casts, elided_lifetimes_in_paths, mismatched_lifetime_syntaxes, unreachable_pub)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    }
}

/// The suffix shows in rustc's error when there is no sibling, so it reads as an explanation.
pub fn sibling_name(name: &Ident) -> Ident {
    format_ident!("{name}_in_device_code", span = name.span())
}

/// A call of the function itself, for code that never runs.
fn item_call(signature: &Signature, arguments: &[TokenStream]) -> TokenStream {
    let call = quote!(__item(#(#arguments),*));
    if signature.unsafety.is_some() { quote!(unsafe { #call }) } else { call }
}

/// Adds the prologue.
pub fn mark(
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    block: &mut Block,
    owner: &Owner,
    errors: &mut Errors,
) {
    let before = errors.count();
    if let Some(keyword) = signature.asyncness {
        errors.at(keyword, "device functions cannot be `async`");
    }
    let original = signature.clone();

    // An `impl Trait` has no name, so the probe takes that type from the argument.
    let (mut captures, mut arguments) = (Vec::new(), Vec::new());
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        arguments.push(match input {
            FnArg::Typed(typed) if has_impl_trait(&typed.ty) => {
                let slot = format_ident!("__parameter{index}");
                match &mut *typed.pat {
                    Pat::Ident(binding) if binding.by_ref.is_none() => {
                        let name = &binding.ident;
                        captures.push(quote!(let #slot = __w::slot_of(&#name);));
                    }
                    Pat::Wild(_) => {
                        *typed.pat = parse_quote!(#slot);
                        captures.push(quote!(let #slot = __w::slot_of(&#slot);));
                    }
                    other => {
                        errors.at(other, "give this `impl Trait` parameter a name, and destructure it in the body")
                    }
                }
                quote!(__w::value_of(#slot))
            }
            _ => quote!(__w::conjure()),
        });
    }

    let call = item_call(signature, &arguments);
    let base = if let Owner::TraitImpl { base, .. } = owner { Some(base) } else { None };
    let facts = body::lower(&original, block, &arguments, &call, base, errors);
    StripMarks.visit_signature_mut(signature);
    StripMarks.visit_block_mut(block);
    if errors.count() > before {
        return;
    }

    let (item, allow) = (owner.item(&original), allow_lints());
    let infer = (!captures.is_empty()).then(|| quote!(if false { loop {} #call; }));
    let prologue = quote! {
        #allow
        {
            use ::warpsmith::__private as __w;
            let __item = #item;
            #(#captures)*
            #infer
            __w::register(&__item, &move || #facts);
        };
    };
    let items = block.stmts.iter().take_while(|statement| matches!(statement, Stmt::Item(_))).count();
    block.stmts.insert(items, Stmt::Expr(syn::Expr::Verbatim(prologue), None));
    // So the function is compiled, and registered, in the crate that launches it, and only if it is used.
    if !attributes.iter().any(|attribute| attribute.path().is_ident("inline")) {
        attributes.push(parse_quote!(#[inline]));
    }
}

/// Removes `#[unroll]` and `#[comptime]`.
struct StripMarks;

impl VisitMut for StripMarks {
    /// A misplaced one too, so that our error about it is the only one.
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| !["unroll", "comptime"].iter().any(|mark| attribute.path().is_ident(mark)));
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

pub fn sibling(attributes: &[Attribute], visibility: &Visibility, original: &Signature, owner: &Owner) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let mut signature =
        Signature { ident: sibling_name(&original.ident), constness: None, asyncness: None, ..original.clone() };
    let result = match &original.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => never_aliased(ty),
    };
    signature.output = parse_quote!(-> ::warpsmith::__private::Call<#result, impl ::warpsmith::__private::Callee>);

    let mut arguments = Vec::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        match input {
            FnArg::Receiver(receiver) => arguments.push(receiver.self_token.into_token_stream()),
            FnArg::Typed(typed) => {
                let name = format_ident!("__parameter{index}");
                typed.attrs.clear();
                *typed.pat = parse_quote!(#name);
                arguments.push(quote!(#name));
            }
        }
    }
    // A trait may declare a method that moves an unsized `Self`, but cannot give it a body.
    if matches!(owner, Owner::Trait(_)) && moves_self(original) {
        signature.generics.make_where_clause().predicates.push(parse_quote!(Self: Sized));
    }

    let (item, call, allow) = (owner.item(original), item_call(original, &arguments), allow_lints());
    quote! {
        #(#conditions)* #allow #[doc(hidden)] #[inline]
        #visibility #signature {
            let __item = #item;
            ::warpsmith::__private::call(#call, move || {
                ::warpsmith::__private::function_item(__item, __item as *const ())
            })
        }
    }
}

/// A braced struct lives in the type namespace, so `use` imports it along with the function.
pub fn companion(function: &ItemFn) -> TokenStream {
    let (visibility, name, allow) = (&function.vis, &function.sig.ident, allow_lints());
    quote! {
        #allow #[allow(missing_debug_implementations, missing_copy_implementations)] #[doc(hidden)]
        #visibility struct #name {}
        #allow
        #[diagnostic::do_not_recommend]
        impl ::warpsmith::__private::DeviceFunction for #name {}
    }
}

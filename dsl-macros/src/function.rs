//! What is added to, and beside, each device function.
//!
//! - A *prologue* registers the function's tree and probe under its function item's type.
//! - A method gets a [sibling](crate::sibling).

use crate::context::{Context, Owner, allow_lints, item_call};
use crate::errors::Errors;
use crate::generics::{has_impl_trait, never_aliased};
use crate::{attributes, body, outside};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, FnArg, Ident, Pat, ReturnType, Signature, Stmt, parse_quote};

/// Adds the prologue. `membership` is an expression for what the function tells of its trait's
/// `impl`, if it is in one.
///
/// Gives any items that must go beside the function's `impl`.
pub fn mark(
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    block: &mut Block,
    context: &Context,
    membership: Option<TokenStream>,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let before = errors.count();
    attributes::refuse_macros(attributes, errors);
    if let Some(keyword) = signature.asyncness {
        errors.at(keyword, "device functions cannot be `async`");
    }
    let original = signature.clone();

    // An `impl Trait` has no name, so the probe takes that type from the argument.
    let mut captures = Vec::new();
    let mut arguments = Vec::new();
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
                    other => errors.at(
                        other,
                        "give this `impl Trait` parameter a name, and destructure it in the body",
                    ),
                }
                quote!(__w::value_of(#slot))
            }
            _ => quote!(__w::conjure()),
        });
    }

    let call = item_call(signature, &arguments);
    let source = body::Source {
        signature: &original,
        block,
        outer_generics: context.generics,
        is_library: context.is_library,
        is_provided: matches!(context.owner, Owner::Trait(_)) && context.implementor.is_none(),
        arguments: &arguments,
        call: &call,
        membership: membership.unwrap_or_else(|| quote!(__w::Membership::NONE)),
    };
    let body::Prologue {
        statements,
        facts,
        checks_imports,
        plain,
    } = body::lower(source, errors);
    StripMarks.visit_signature_mut(signature);
    StripMarks.visit_block_mut(block);
    if errors.count() > before {
        return None;
    }

    let item = context.owner.item(&original);
    let allow = allow_lints();
    let infer = (!captures.is_empty()).then(|| quote!(if false { loop {} #call; }));
    let probe = quote!(#statements #facts;);
    let outside = checks_imports
        .then(|| outside::probe(context, &original, block, &probe))
        .flatten();
    let excuse = if outside.is_some() || context.is_nested {
        quote!(excuse_all)
    } else {
        quote!(excuse)
    };
    let Outer {
        statements: outer,
        item,
        check,
    } = Outer::new(item, &original, block);
    let plain_copy = plain.statements;
    let plain_facts = plain.facts;
    // Most of rustdoc's time would go on it.
    let prologue = quote! {
        #[cfg(not(doc))]
        #allow
        {
            use ::warpsmith::__private::{self as __w, #excuse as __excuse};
            let __item = #item;
            #check
            #(#captures)*
            #statements
            #infer
            #plain_copy
            __w::register(&__item, &move || #facts.with_plain(&[#(#plain_facts),*]));
        };
    };
    let items = block
        .stmts
        .iter()
        .take_while(|statement| matches!(statement, Stmt::Item(_)))
        .count();
    block
        .stmts
        .insert(items, Stmt::Expr(syn::Expr::Verbatim(prologue), None));
    if let Some(outer) = outer {
        let body = block.to_token_stream();
        block.stmts = vec![Stmt::Expr(syn::Expr::Verbatim(quote!(#outer #body)), None)];
    }
    // So the function is compiled, and registered, in the crate that launches it, and only if it is
    // used.
    if !attributes
        .iter()
        .any(|attribute| attribute.path().is_ident("inline"))
    {
        attributes.push(parse_quote!(#[inline]));
    }
    outside
}

/// A probe stands among the items of the body, which may hide the function's name or a name in its
/// signature.
struct Outer {
    /// For around a body that has items.
    statements: Option<TokenStream>,
    /// The function item, for inside.
    item: TokenStream,
    /// A statement for inside, which fails to compile if the signature's types mean something else
    /// there.
    check: TokenStream,
}

impl Outer {
    fn new(item: TokenStream, signature: &Signature, block: &Block) -> Self {
        if !block
            .stmts
            .iter()
            .any(|statement| matches!(statement, Stmt::Item(_)))
        {
            return Self {
                statements: None,
                item,
                check: TokenStream::new(),
            };
        }
        let parameters = signature.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => Some(&*typed.ty),
            FnArg::Receiver(_) => None,
        });
        let result = if let ReturnType::Type(_, ty) = &signature.output {
            Some(&**ty)
        } else {
            None
        };
        let types = parameters
            .chain(result)
            .filter(|ty| !has_impl_trait(ty))
            .map(never_aliased);
        let types = quote!(::warpsmith::__private::slot::<(#(#types,)*)>());
        let name = Ident::new("__outer", Span::mixed_site());
        let allow = allow_lints();
        Self {
            statements: Some(quote!(#allow let #name = (#item, #types);)),
            item: quote!(#name.0),
            check: quote_spanned!(signature.ident.span()=> __w::same_signature(#name.1, #types);),
        }
    }
}

/// Removes `#[unroll]` and `#[comptime]`.
struct StripMarks;

impl VisitMut for StripMarks {
    /// A misplaced one too, so that our error about it is the only one.
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| {
            !["unroll", "comptime"]
                .iter()
                .any(|mark| attribute.path().is_ident(mark))
        });
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

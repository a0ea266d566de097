//! Parses the item under an attribute.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Ident, Meta, MetaList, MetaNameValue, Token};

pub fn parse(tokens: &TokenStream) -> syn::Result<syn::Item> {
    let mut item = syn::parse2(tokens.clone()).or_else(|_| syn::parse2(unwrap_fragments(tokens.clone())))?;
    let mut ungroup = Ungroup { found: false };
    ungroup.visit_item_mut(&mut item);
    if ungroup.found { syn::parse2(item.into_token_stream()) } else { Ok(item) }
}

/// Parses an expression among an attribute's options.
pub fn option(input: ParseStream) -> syn::Result<Expr> {
    let mut expr = input.parse()?;
    Ungroup { found: false }.visit_expr_mut(&mut expr);
    Ok(expr)
}

/// rustc ignores the invisible brackets around a macro's `$expr` once they have been through an attribute, so that
/// `$sum * 2` would change its meaning. Without them, `syn` prints parentheses where they are needed.
struct Ungroup {
    found: bool,
}

impl VisitMut for Ungroup {
    /// `#[r#cfg]` is `#[cfg]`.
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        visit_mut::visit_attribute_mut(self, attribute);
        let (Meta::Path(path) | Meta::List(MetaList { path, .. }) | Meta::NameValue(MetaNameValue { path, .. })) =
            &mut attribute.meta;
        if let Some(name) = path.get_ident().map(Ident::unraw) {
            *path = name.into();
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr {
            (self.found, *expr) = (true, (*group.expr).clone());
        }
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::MethodCall(syn::ExprMethodCall { receiver, .. }) = expr
            && let Expr::Lit(literal) = &**receiver
            && literal.to_token_stream().to_string().starts_with('-')
        {
            **receiver = syn::parse_quote!((#literal));
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let Ok(mut arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) else { return };
        let mut inner = Self { found: false };
        for argument in &mut arguments {
            let is_fragment = matches!(argument, Expr::Group(_));
            inner.visit_expr_mut(argument);
            // Otherwise it would name a format's argument.
            if is_fragment && matches!(argument, Expr::Assign(_)) {
                *argument = syn::parse_quote!((#argument));
            }
        }
        if inner.found {
            call.tokens = arguments.into_token_stream();
        }
    }
}

/// Removes the invisible brackets that `syn` cannot see through: those around a macro's `$label` and its `let` `$stmt`.
fn unwrap_fragments(tokens: TokenStream) -> TokenStream {
    let unwrapped = tokens.into_iter().map(|token| {
        let TokenTree::Group(group) = &token else { return token.into() };
        let inside = unwrap_fragments(group.stream());
        match (group.delimiter(), inside.clone().into_iter().next()) {
            (Delimiter::None, Some(TokenTree::Punct(first)))
                if first.as_char() == '\'' && inside.clone().into_iter().count() == 2 =>
            {
                inside
            }
            (Delimiter::None, Some(TokenTree::Ident(first)))
                if first == "let" && syn::parse2::<syn::Stmt>(inside.clone()).is_err() =>
            {
                quote!(#inside;)
            }
            // rustc only respects the invisible brackets that it made itself.
            _ if count_groups(inside.clone()) == count_groups(group.stream()) => token.into(),
            (delimiter, _) => {
                let mut rebuilt = Group::new(delimiter, inside);
                rebuilt.set_span(group.span());
                quote!(#rebuilt)
            }
        }
    });
    unwrapped.collect()
}

fn count_groups(tokens: TokenStream) -> usize {
    let count = |token| if let TokenTree::Group(group) = token { 1 + count_groups(group.stream()) } else { 0 };
    tokens.into_iter().map(count).sum()
}

//! Parses the item under an attribute.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Ident, Meta, MetaList, MetaNameValue, Pat, Token, Type};

pub fn parse(tokens: &TokenStream) -> syn::Result<syn::Item> {
    let parsed = (!has_loose_pattern(tokens.clone()))
        .then(|| syn::parse2(tokens.clone()).ok())
        .flatten();
    let mut item = parsed.map_or_else(|| syn::parse2(unwrap_fragments(tokens.clone())), Ok)?;
    let mut ungroup = Ungroup { found: false };
    ungroup.visit_item_mut(&mut item);
    if ungroup.found {
        syn::parse2(item.into_token_stream())
    } else {
        Ok(item)
    }
}

/// The attributes of any item that `syn` understands.
pub fn attributes(item: &mut syn::Item) -> Option<&mut Vec<Attribute>> {
    macro_rules! kinds {
        ($($kind:ident)*) => {
            match item {
                $(syn::Item::$kind(item) => Some(&mut item.attrs),)*
                _ => None,
            }
        };
    }
    kinds!(Const Enum ExternCrate Fn ForeignMod Impl Macro Mod Static Struct Trait TraitAlias Type Union Use)
}

/// Parses an expression among an attribute's options.
pub fn option(input: ParseStream) -> syn::Result<Expr> {
    let mut expr = input.parse()?;
    ungroup(&mut expr);
    Ok(expr)
}

pub fn ungroup(expr: &mut Expr) {
    Ungroup { found: false }.visit_expr_mut(expr);
}

/// rustc ignores the invisible brackets around a macro's `$expr` once they have been through an
/// attribute, so that `$sum * 2` would change its meaning. Without them, `syn` prints parentheses
/// where they are needed.
struct Ungroup {
    found: bool,
}

impl VisitMut for Ungroup {
    /// `#[r#cfg]` is `#[cfg]`.
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        visit_mut::visit_attribute_mut(self, attribute);
        let (Meta::Path(path)
        | Meta::List(MetaList { path, .. })
        | Meta::NameValue(MetaNameValue { path, .. })) = &mut attribute.meta;
        if let Some(name) = path.get_ident().map(Ident::unraw) {
            *path = name.into();
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(syn::ExprGroup {
            attrs, expr: inner, ..
        }) = expr
        {
            self.found = true;
            *expr = if attrs.is_empty() {
                (**inner).clone()
            } else {
                syn::parse_quote!(#(#attrs)* (#inner))
            };
        }
        if let Expr::Cast(cast) = expr
            && let Type::Group(group) = &*cast.ty
        {
            self.found = true;
            cast.ty = group.elem.clone();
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
        if sees_brackets(&call.path) {
            return;
        }
        let Ok(mut arguments) =
            call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        else {
            return;
        };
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

/// Whether a macro can tell invisible brackets from parentheses, so that its arguments keep them.
pub fn sees_brackets(path: &syn::Path) -> bool {
    !crate::body::is_standard_macro(path) || crate::body::last_name(path) == "stringify"
}

/// Whether a token is one of these punctuation marks.
pub fn is_one_of(token: &TokenTree, characters: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if characters.contains(punct.as_char()))
}

/// The name of the macro whose arguments follow these tokens, if any.
pub fn invoked_by(before: &[TokenTree]) -> Option<syn::Path> {
    match before {
        [.., name, bang] if is_one_of(bang, "!") => {
            // This refuses a keyword, as in `if !(done)`.
            syn::parse2::<Ident>(name.clone().into())
                .ok()
                .map(Into::into)
        }
        _ => None,
    }
}

fn is_loose_pattern(tokens: &TokenStream) -> bool {
    matches!(
        Pat::parse_multi_with_leading_vert.parse2(tokens.clone()),
        Ok(Pat::Or(_) | Pat::Range(_))
    )
}

/// Whether there is an `x @ $pattern` or a `&$pattern` that `syn`, which overlooks the brackets,
/// would misread.
fn has_loose_pattern(tokens: TokenStream) -> bool {
    let mut is_after_prefix = false;
    tokens.into_iter().any(|token| {
        let is_operand = std::mem::replace(&mut is_after_prefix, is_one_of(&token, "@&"));
        let TokenTree::Group(group) = token else {
            return false;
        };
        is_operand && group.delimiter() == Delimiter::None && is_loose_pattern(&group.stream())
            || has_loose_pattern(group.stream())
    })
}

fn needs_parentheses(fragment: &TokenStream) -> bool {
    is_loose_pattern(fragment)
        || matches!(
            syn::parse2(fragment.clone()),
            Ok(Expr::Binary(_)
                | Expr::Cast(_)
                | Expr::Range(_)
                | Expr::Reference(_)
                | Expr::Unary(_))
        )
}

/// Removes the invisible brackets that `syn` cannot see through: those around a macro's `$label`
/// and its `let` `$stmt`. The others then lose their effect, so they become parentheses where that
/// matters.
pub fn unwrap_fragments(tokens: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let unwrapped = tokens.iter().cloned().enumerate().map(|(at, token)| {
        let TokenTree::Group(group) = &token else {
            return token.into();
        };
        if invoked_by(&tokens[..at]).is_some_and(|path| sees_brackets(&path)) {
            return token.into();
        }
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
            (Delimiter::None, _) if needs_parentheses(&inside) => quote!((#inside)),
            // rustc only respects the invisible brackets that it made itself.
            _ if count_fragments(inside.clone()) == count_fragments(group.stream()) => token.into(),
            (delimiter, _) => {
                let mut rebuilt = Group::new(delimiter, inside);
                rebuilt.set_span(group.span());
                quote!(#rebuilt)
            }
        }
    });
    unwrapped.collect()
}

pub fn count_fragments(tokens: TokenStream) -> usize {
    let count = |token| match token {
        TokenTree::Group(group) => {
            usize::from(group.delimiter() == Delimiter::None) + count_fragments(group.stream())
        }
        _ => 0,
    };
    tokens.into_iter().map(count).sum()
}

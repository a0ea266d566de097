//! Finds the invocations of the program's own macros in an item, and puts their expansions in their
//! places.

use crate::body::{is_standard_macro, takes_expressions};
use crate::errors::Errors;
use crate::generics::is_among;
use crate::item::is_one_of;
use crate::module;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Pair;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, Expr, ImplItem, Item, ItemImpl, ItemTrait, Macro, Pat, Stmt, StmtMacro, Token, TraitItem,
};

pub struct Invocation {
    pub call: Macro,
    /// Whether it stands for a pattern, and so may declare a variable.
    pub is_pattern: bool,
}

/// The outermost invocations, in the order in which [`replace`] wants their expansions.
pub fn list(item: &mut Item) -> Vec<Invocation> {
    let mut found = Vec::new();
    let note = |call: &Macro, is_pattern| {
        found.push(Invocation {
            call: call.clone(),
            is_pattern,
        });
        None
    };
    Walk::over(item, note, &mut Errors::default());
    found
}

/// Gives the item with those expansions, and with `attribute` on it.
pub fn replace(
    attribute: &TokenStream,
    mut item: Item,
    expansions: Vec<TokenStream>,
    errors: &mut Errors,
) -> TokenStream {
    if let (Item::Macro(_), [items]) = (&item, &expansions[..]) {
        return match errors.check(crate::item::parse(&quote!(mod expansion { #items }))) {
            Some(Item::Mod(written)) => module::contents(written),
            _ => TokenStream::new(),
        };
    }
    let mut expansions = expansions.into_iter();
    Walk::over(&mut item, |_, _| expansions.next(), errors);
    quote!(#attribute #item)
}

/// Whether a macro of one of these names is invoked anywhere among some tokens.
pub fn invokes(tokens: TokenStream, names: &[Ident]) -> bool {
    let tokens = Vec::from_iter(tokens);
    let is_bang = |at| tokens.get(at).is_some_and(|token| is_one_of(token, "!"));
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Ident(name) => is_among(name, names) && is_bang(at + 1),
        TokenTree::Group(group) => invokes(group.stream(), names),
        _ => false,
    })
}

/// Lets `visitor` see the arguments of a standard macro.
pub fn visit_arguments(visitor: &mut impl VisitMut, call: &mut Macro) {
    struct Unchanged;
    impl VisitMut for Unchanged {}

    // Tokens that stay as they are keep their fragments' invisible brackets.
    if takes_expressions(&call.path)
        && let Ok(before) = visited_arguments(&mut Unchanged, call)
        && let Ok(after) = visited_arguments(visitor, call)
        && after.to_string() != before.to_string()
    {
        call.tokens = after;
    }
}

fn visited_arguments(visitor: &mut impl VisitMut, call: &Macro) -> syn::Result<TokenStream> {
    let is_matches = (call.path.segments.last()).is_some_and(|last| last.ident == "matches");
    call.parse_body_with(|input: ParseStream| {
        let mut tokens = visited_argument(visitor, input)?;
        if is_matches {
            let mut pattern = Pat::parse_multi_with_leading_vert(input)?;
            visitor.visit_pat_mut(&mut pattern);
            let keyword = input.parse::<Option<Token![if]>>()?;
            let comma = input.parse::<Option<Token![,]>>()?;
            tokens.extend(crate::item::unwrap_fragments(
                quote!(#pattern #keyword #comma),
            ));
        }
        while !input.is_empty() {
            tokens.extend(visited_argument(visitor, input)?);
        }
        Ok(tokens)
    })
}

/// An expression, and any comma after it.
fn visited_argument(visitor: &mut impl VisitMut, input: ParseStream) -> syn::Result<TokenStream> {
    let mut argument: Expr = input.parse()?;
    let comma = input.parse::<Option<Token![,]>>()?;
    let is_named = matches!(argument, Expr::Assign(_));
    visitor.visit_expr_mut(&mut argument);
    crate::item::ungroup(&mut argument);
    Ok(match argument {
        // Otherwise it would name a format's argument.
        Expr::Assign(_) if !is_named => quote!((#argument) #comma),
        _ => quote!(#argument #comma),
    })
}

/// Parses an expansion inside an item that is written around it.
fn parse_inside<T>(item: TokenStream, part: impl FnOnce(Item) -> Option<T>) -> syn::Result<T> {
    part(crate::item::parse(&item)?)
        .ok_or_else(|| syn::Error::new_spanned(item, "this macro's expansion cannot stand here"))
}

fn statements(tokens: &TokenStream) -> syn::Result<Vec<Stmt>> {
    parse_inside(quote!(fn expansion() { #tokens }), |item| match item {
        Item::Fn(function) => Some(function.block.stmts),
        _ => None,
    })
}

fn expression(tokens: &TokenStream) -> syn::Result<Expr> {
    parse_inside(quote!(const _: () = #tokens;), |item| match item {
        Item::Const(constant) => Some(*constant.expr),
        _ => None,
    })
}

fn pattern(tokens: &TokenStream) -> syn::Result<Pat> {
    parse_inside(quote!(fn expansion() { let (#tokens); }), |item| {
        let Item::Fn(mut function) = item else {
            return None;
        };
        match function.block.stmts.pop()? {
            // In brackets, `..` would be a tuple.
            Stmt::Local(syn::Local {
                pat: Pat::Tuple(mut rest),
                ..
            }) if rest.elems.len() == 1 => rest.elems.pop().map(Pair::into_value),
            Stmt::Local(local) => Some(local.pat),
            _ => None,
        }
    })
}

/// Lets statements follow an expression that has no semicolon. They may yet expand to nothing, and
/// leave it as the value of its block.
fn close(statement: &mut Stmt) {
    *statement = match &*statement {
        Stmt::Expr(Expr::Macro(call), None) if !is_standard_macro(&call.mac.path) => {
            let Macro { path, tokens, .. } = &call.mac;
            syn::parse_quote!(#path! { #tokens })
        }
        Stmt::Expr(value, None) => {
            Stmt::Expr(syn::parse_quote!(#[allow(unused_braces)] { #value }), None)
        }
        _ => return,
    };
}

/// Keeps an expression that has become a block's last from being its value.
pub fn end_with_statement(block: &mut Block) {
    if let Some(
        Stmt::Expr(_, end)
        | Stmt::Macro(StmtMacro {
            semi_token: end, ..
        }),
    ) = block.stmts.last_mut()
    {
        end.get_or_insert_default();
    }
}

/// Visits the code that is lowered. Types, constants and nested items are left to rustc.
struct Walk<'a, F> {
    /// Gives the expansion of an invocation, if it is to be replaced. It is told whether that stands
    /// for a pattern.
    expand: F,
    is_in_pattern: bool,
    errors: &'a mut Errors,
}

impl<'a, F: FnMut(&Macro, bool) -> Option<TokenStream>> Walk<'a, F> {
    fn over(item: &mut Item, expand: F, errors: &'a mut Errors) {
        let mut walk = Self {
            expand,
            is_in_pattern: false,
            errors,
        };
        match item {
            Item::Macro(item) => drop(walk.expansion(&item.mac)),
            item => visit_mut::visit_item_mut(&mut walk, item),
        }
    }

    fn expansion(&mut self, call: &Macro) -> Option<TokenStream> {
        if is_standard_macro(&call.path) {
            None
        } else {
            (self.expand)(call, self.is_in_pattern)
        }
    }

    /// What an invocation expands to, unless it stays.
    fn expanded<T>(
        &mut self,
        call: &Macro,
        parse: impl FnOnce(&TokenStream) -> syn::Result<T>,
    ) -> Option<T> {
        let tokens = self.expansion(call)?;
        self.errors.check(parse(&tokens))
    }

    fn statement(&mut self, mut statement: Stmt, is_last: bool) -> Vec<Stmt> {
        let expanded = match &statement {
            Stmt::Macro(call) if !is_standard_macro(&call.mac.path) => {
                let mut expanded = self.expanded(&call.mac, statements);
                if let Some(last) = expanded.iter_mut().flatten().last() {
                    match (last, call.semi_token) {
                        (
                            Stmt::Expr(_, end)
                            | Stmt::Macro(StmtMacro {
                                semi_token: end, ..
                            }),
                            given @ Some(_),
                        ) => {
                            *end = given;
                        }
                        (last, None) if !is_last => close(last),
                        _ => {}
                    }
                }
                expanded
            }
            // An invocation at the end of another macro's statements may give statements too.
            Stmt::Expr(Expr::Macro(call), end) if !is_standard_macro(&call.mac.path) => self
                .expanded(&call.mac, |tokens| match expression(tokens) {
                    Ok(value) => Ok(vec![Stmt::Expr(value, *end)]),
                    Err(_) => statements(&quote!(#tokens #end)),
                }),
            _ => {
                self.visit_stmt_mut(&mut statement);
                None
            }
        };
        expanded.unwrap_or_else(|| vec![statement])
    }
}

impl<F: FnMut(&Macro, bool) -> Option<TokenStream>> VisitMut for Walk<'_, F> {
    fn visit_item_impl_mut(&mut self, block: &mut ItemImpl) {
        let members = |tokens: &TokenStream| {
            parse_inside(quote!(impl Expansion { #tokens }), |item| match item {
                Item::Impl(written) => Some(written.items),
                _ => None,
            })
        };
        for mut member in std::mem::take(&mut block.items) {
            let expanded = match &mut member {
                ImplItem::Macro(call) => self.expanded(&call.mac, members),
                ImplItem::Fn(method) if !module::is_skipped(&method.attrs) => {
                    self.visit_impl_item_fn_mut(method);
                    None
                }
                _ => None,
            };
            block.items.extend(expanded.unwrap_or_else(|| vec![member]));
        }
    }

    fn visit_item_trait_mut(&mut self, block: &mut ItemTrait) {
        let members = |tokens: &TokenStream| {
            parse_inside(quote!(trait Expansion { #tokens }), |item| match item {
                Item::Trait(written) => Some(written.items),
                _ => None,
            })
        };
        for mut member in std::mem::take(&mut block.items) {
            let expanded = match &mut member {
                TraitItem::Macro(call) => self.expanded(&call.mac, members),
                TraitItem::Fn(method) if !module::is_skipped(&method.attrs) => {
                    self.visit_trait_item_fn_mut(method);
                    None
                }
                _ => None,
            };
            block.items.extend(expanded.unwrap_or_else(|| vec![member]));
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let count = block.stmts.len();
        let has_tail = !matches!(
            block.stmts.last(),
            Some(Stmt::Macro(StmtMacro {
                semi_token: Some(_),
                ..
            }))
        );
        let numbered = std::mem::take(&mut block.stmts).into_iter().zip(1..);
        block.stmts = numbered
            .flat_map(|(statement, number)| self.statement(statement, number == count))
            .collect();
        if !has_tail {
            end_with_statement(block);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Macro(call) if let Some(value) = self.expanded(&call.mac, expression) => {
                *expr = value;
            }
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_pat_mut(&mut self, pat: &mut Pat) {
        let outer = std::mem::replace(&mut self.is_in_pattern, true);
        match pat {
            Pat::Macro(call) if let Some(expanded) = self.expanded(&call.mac, pattern) => {
                *pat = expanded;
            }
            _ => visit_mut::visit_pat_mut(self, pat),
        }
        self.is_in_pattern = outer;
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        visit_arguments(self, call);
    }

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}

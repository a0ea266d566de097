//! Macros that are defined inside a device function.
//!
//! A relay runs outside the function, so it invokes a copy of each that is put there. The copy
//! cannot see the function's variables, and is passed those that its rules name.

use super::invocations::{end_with_statement, invokes, visit_arguments};
use super::rules::{self, Rule};
use crate::body::is_standard_macro;
use crate::errors::Errors;
use crate::generics::{is_among, mentions};
use crate::item::{count_fragments, invoked_by, sees_brackets, unwrap_fragments};
use proc_macro2::{Group, Ident, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use std::slice::from_ref;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, ItemMacro, Macro, Stmt};

/// Gives the copies, and makes the invocations name them.
pub fn hoist(item: &mut Item, errors: &mut Errors) -> TokenStream {
    let mut scopes = Scopes::over(item);
    errors.append(&mut scopes.unreachable);
    scopes.copies
}

/// For when no invocation is left: checks that the copies meant what the originals would, and
/// removes the originals.
pub fn finish(item: &mut Item, errors: &mut Errors) {
    let mut scopes = Scopes::over(item);
    errors.append(&mut scopes.hidden);
    if scopes.names.is_empty() {
        return;
    }
    let mut without = item.clone();
    visit_mut::visit_item_mut(&mut RemoveDefinitions, &mut without);
    // A type, a constant or a nested item may still invoke one.
    if !invokes(without.to_token_stream(), &scopes.names) {
        *item = without;
    }
}

fn definition(statement: &Stmt) -> Option<(&Ident, &ItemMacro)> {
    match statement {
        Stmt::Item(Item::Macro(item)) => item.ident.as_ref().map(|name| (name, item)),
        _ => None,
    }
}

struct RemoveDefinitions;

impl VisitMut for RemoveDefinitions {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let is_exported = |attribute: &syn::Attribute| attribute.path().is_ident("macro_export");
        let has_tail = block.stmts.last().and_then(definition).is_none();
        block.stmts.retain(|statement| {
            definition(statement).is_none_or(|(name, item)| {
                is_standard_macro(&name.clone().into()) || item.attrs.iter().any(is_exported)
            })
        });
        if !has_tail {
            end_with_statement(block);
        }
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// A definition that is in scope.
struct Local {
    name: Ident,
    copy: Ident,
    /// Each mention of a variable in its rules.
    variables: Vec<Ident>,
}

#[derive(Default)]
struct Scopes {
    variables: Vec<Ident>,
    macros: Vec<Local>,
    /// The imports in scope, which may be of macros.
    imports: Vec<TokenStream>,
    /// Those of all the definitions so far.
    names: Vec<Ident>,
    copies: TokenStream,
    /// For the variables that hide one which a macro in scope names.
    hidden: Errors,
    /// For the invocations that would mean something else outside the function.
    unreachable: Errors,
}

impl Scopes {
    fn over(item: &mut Item) -> Self {
        let mut scopes = Self::default();
        visit_mut::visit_item_mut(&mut scopes, item);
        scopes
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let variables = self.variables.len();
        let macros = self.macros.len();
        let imports = self.imports.len();
        visit(self);
        self.variables.truncate(variables);
        self.macros.truncate(macros);
        self.imports.truncate(imports);
    }

    fn define(&mut self, name: &Ident, definition: &Macro) {
        let mut variables = Vec::new();
        let mut rules = rules::parse(definition).unwrap_or_default();
        for Rule { transcriber, .. } in &mut rules {
            *transcriber = self.with_parameters(transcriber.clone(), &mut variables);
        }
        let parameters = Vec::from_iter((0..variables.len()).map(parameter));
        for Rule { matcher, .. } in &mut rules {
            *matcher = quote!([#($#parameters:tt)*] #matcher);
        }
        let twins = rules::twins(&rules);
        let copy = format_ident!("__{name}_{}", self.names.len(), span = name.span());
        self.copies.extend(quote! {
            #[allow(unused_macros, unused_macro_rules)]
            macro_rules! #copy { #twins }
        });
        self.names.push(name.clone());
        self.macros.push(Local {
            name: name.clone(),
            copy,
            variables,
        });
    }

    /// Replaces each name of a variable by a parameter, and lists it.
    fn with_parameters(&mut self, tokens: TokenStream, variables: &mut Vec<Ident>) -> TokenStream {
        if !mentions(&tokens, &self.variables) {
            return tokens;
        }
        let mut replaced = TokenStream::new();
        let mut before = None;
        let tokens = Vec::from_iter(unwrap_fragments(tokens));
        for (at, token) in tokens.iter().cloned().enumerate() {
            let is_variable = !matches!(before, Some(('$' | '\'', _) | ('.', false)));
            before = match &token {
                TokenTree::Punct(punct) => {
                    let is_range = punct.spacing() == Spacing::Joint || before == Some(('.', true));
                    Some((punct.as_char(), is_range))
                }
                _ => None,
            };
            replaced.extend(match token {
                TokenTree::Ident(name) if is_variable && is_among(&name, &self.variables) => {
                    let parameter = parameter(variables.len());
                    variables.push(name);
                    quote!($#parameter)
                }
                TokenTree::Group(group) if mentions(&group, &self.variables) => {
                    // A fragment's invisible brackets would not survive being put together again.
                    if invoked_by(&tokens[..at]).is_some_and(|path| sees_brackets(&path))
                        && count_fragments(group.stream()) > 0
                    {
                        let message = "a macro inside a device function cannot pass both a variable and an \
                                       outer macro's fragment to another; make one of them its own argument";
                        self.unreachable.at(&group, message);
                    }
                    let inside = self.with_parameters(group.stream(), variables);
                    let mut rebuilt = Group::new(group.delimiter(), inside);
                    rebuilt.set_span(group.span());
                    rebuilt.into_token_stream()
                }
                other => other.into(),
            });
        }
        replaced
    }
}

fn parameter(index: usize) -> Ident {
    format_ident!("__variable{index}")
}

impl VisitMut for Scopes {
    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        if !crate::module::is_skipped(&method.attrs) {
            self.scoped(|this| visit_mut::visit_impl_item_fn_mut(this, method));
        }
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut syn::TraitItemFn) {
        if !crate::module::is_skipped(&method.attrs) {
            self.scoped(|this| visit_mut::visit_trait_item_fn_mut(this, method));
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| {
            for statement in &block.stmts {
                if let Stmt::Item(import @ (Item::Use(_) | Item::Mod(_))) = statement {
                    this.imports.push(import.to_token_stream());
                }
            }
            for statement in &mut block.stmts {
                match definition(statement) {
                    Some((name, item)) => this.define(name, &item.mac),
                    None => this.visit_stmt_mut(statement),
                }
            }
        });
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(_) | Expr::ForLoop(_) | Expr::If(_) | Expr::While(_) => {
                self.scoped(|this| visit_mut::visit_expr_mut(this, expr));
            }
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_receiver_mut(&mut self, receiver: &mut syn::Receiver) {
        self.variables.push(receiver.self_token.into());
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        visit_mut::visit_pat_ident_mut(self, binding);
        let variable = &binding.ident;
        if variable.to_string().starts_with(char::is_uppercase) {
            return;
        }
        let mut macros = self.macros.iter();
        if let Some(Local { name, .. }) = macros.find(|local| is_among(variable, &local.variables))
        {
            let message = format!(
                "this hides a variable that `{name}!` names, which device code does not support; rename it"
            );
            self.hidden.at(variable, message);
        }
        self.variables.push(variable.clone());
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        if is_standard_macro(&call.path) {
            return visit_arguments(self, call);
        }
        let root = call.path.segments[0].ident.clone();
        let is_absolute = ["crate", "$crate", "super"].iter().any(|name| root == name);
        let is_imported = |import| mentions(import, from_ref(&root));
        let name = call.path.get_ident();
        let is_local =
            |local: &&Local| name.is_some_and(|name| is_among(name, from_ref(&local.name)));
        if let Some(Local {
            copy, variables, ..
        }) = self.macros.iter().rfind(is_local)
        {
            let arguments = &call.tokens;
            call.tokens = quote!([#(#variables)*] #arguments);
            call.path = Ident::new(&copy.to_string(), root.span()).into();
        } else if !is_absolute && self.imports.iter().any(is_imported) {
            let message = "device code cannot invoke a macro that its function imports; \
                           import it outside, or write its whole path";
            self.unreachable.at(&call.path, message);
        }
    }

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}

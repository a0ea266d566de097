//! Patterns, and the left of a destructuring assignment.

use super::scope::Meaning;
use super::witness::with_explicit_bindings;
use super::{Lowered, Lowering, bare, capitalised, last_name, member_name, scope};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, Lit, UnOp};
use warpsmith_tree::{Bound, Constructor, Literal, Pat, Pattern, Variable};

/// A guard is compiled once for each alternative of its pattern.
const MAX_ALTERNATIVES: usize = 256;

#[derive(Clone, Copy)]
struct Context<'a> {
    /// The whole pattern, if its probe can have witnesses.
    root: Option<&'a syn::Pat>,
    /// Whether the pattern can fail, so that a capitalised name in it is a constant or a variant.
    refutable: bool,
    /// Whether an earlier alternative has declared the variables.
    repeated: bool,
}

impl Lowering<'_> {
    /// Its witnesses are left for [`Self::witnessed`].
    pub(super) fn refutable(&mut self, pat: &syn::Pat) -> Lowered<Pattern> {
        self.pattern(pat, true)
    }

    pub(super) fn irrefutable(&mut self, pat: &syn::Pat) -> Lowered<Pattern> {
        self.pattern(pat, false)
    }

    fn pattern(&mut self, pat: &syn::Pat, refutable: bool) -> Lowered<Pattern> {
        let (first, mut borrows_mutably) = (self.scopes.locals(), false);
        let root =
            self.pat(pat, Context { root: refutable.then_some(pat), refutable, repeated: false }, &mut borrows_mutably);
        let probe = if refutable { with_explicit_bindings(pat, &self.scopes) } else { pat.to_token_stream() };
        (Pattern { locals: first..self.scopes.locals(), borrows_mutably, root }, probe)
    }

    pub(super) fn receiver(&mut self, receiver: &syn::Receiver) -> Lowered<Pattern> {
        let name = syn::Ident::from(receiver.self_token);
        let local = self.scopes.declare(&name, receiver.reference.is_none() && receiver.mutability.is_some());
        let root = Pat::Bind { variable: Variable::Declared(local), by_reference: false, inner: None };
        (Pattern { locals: local..local + 1, borrows_mutably: false, root }, scope::renamed(&name).into_token_stream())
    }

    fn pat(&mut self, pat: &syn::Pat, context: Context, borrows_mutably: &mut bool) -> Pat {
        let mut inner = |this: &mut Self, pat: &syn::Pat| this.pat(pat, context, borrows_mutably);
        match pat {
            syn::Pat::Wild(_) | syn::Pat::Rest(_) => Pat::Wild,
            syn::Pat::Paren(syn::PatParen { attrs: _, paren_token: _, pat }) => inner(self, pat),
            syn::Pat::Ident(syn::PatIdent { attrs: _, by_ref: None, mutability: None, ident, subpat: None })
                if context.refutable && self.is_constant(ident) =>
            {
                self.named(&ident.clone().into(), pat, context)
            }
            syn::Pat::Ident(syn::PatIdent { attrs: _, by_ref, mutability, ident, subpat }) => {
                let variable = match context.repeated.then(|| self.scopes.find(ident)).flatten() {
                    Some(mention) => Variable::Repeated(mention),
                    None => Variable::Declared(self.scopes.declare(ident, by_ref.is_none() && mutability.is_some())),
                };
                let inner = subpat.as_ref().map(|(_, pat)| Box::new(inner(self, pat)));
                *borrows_mutably |= by_ref.is_some() && mutability.is_some();
                Pat::Bind { variable, by_reference: by_ref.is_some(), inner }
            }
            syn::Pat::Path(path) => self.named(&path.path, pat, context),
            syn::Pat::Lit(literal) => Pat::Equal(Bound::Literal(self.literal_value(&literal.lit))),
            syn::Pat::Range(syn::ExprRange { attrs: _, start, limits, end }) => Pat::Range {
                start: start.as_deref().map(|start| self.bound(start)),
                end: end.as_deref().map(|end| self.bound(end)),
                inclusive: matches!(limits, syn::RangeLimits::Closed(_)),
            },
            syn::Pat::Reference(syn::PatReference { attrs: _, and_token: _, mutability: _, pat }) => {
                Pat::Reference(Box::new(inner(self, pat)))
            }
            syn::Pat::Tuple(syn::PatTuple { attrs: _, paren_token: _, elems }) => Pat::Tuple {
                name: None,
                items: elems.iter().map(|item| inner(self, item)).collect(),
                rest: elems.iter().position(is_rest),
            },
            syn::Pat::TupleStruct(syn::PatTupleStruct { attrs: _, qself: _, path, paren_token: _, elems }) => {
                let items = elems.iter().map(|item| inner(self, item)).collect();
                let name = match context.root.filter(|_| may_be_renamed(path)) {
                    Some(root) => Constructor::Resolved(self.witness_constructor(root, pat, path)),
                    None => Constructor::Spelled(last_name(path)),
                };
                Pat::Tuple { name: Some(name), items, rest: elems.iter().position(is_rest) }
            }
            syn::Pat::Struct(syn::PatStruct { attrs: _, qself: _, path, brace_token: _, fields, rest: _ }) => {
                let fields = fields.iter().map(|field| {
                    let refutable = context.refutable && field.colon_token.is_some();
                    (
                        member_name(&field.member),
                        self.pat(&field.pat, Context { refutable, ..context }, borrows_mutably),
                    )
                });
                Pat::Struct { name: last_name(path), fields: fields.collect() }
            }
            syn::Pat::Slice(syn::PatSlice { attrs: _, bracket_token: _, elems }) => Pat::Slice {
                items: elems.iter().map(|item| inner(self, item)).collect(),
                rest: elems.iter().position(is_rest),
            },
            syn::Pat::Or(syn::PatOr { attrs: _, leading_vert: _, cases }) => {
                let cases = cases.iter().enumerate().map(|(index, case)| {
                    self.pat(
                        case,
                        Context { refutable: true, repeated: context.repeated || index > 0, ..context },
                        borrows_mutably,
                    )
                });
                Pat::Or(cases.collect())
            }
            _ => {
                self.errors.at(pat, "this kind of pattern is not supported in device code");
                Pat::Wild
            }
        }
    }

    /// Whether a lone name is a constant or a variant, and not a new variable. A wrong guess fails `cargo check`.
    fn is_constant(&self, name: &syn::Ident) -> bool {
        match self.scopes.meaning(name) {
            Some(meaning) => meaning == Meaning::Constant,
            None => capitalised(name),
        }
    }

    /// A unit variant, a unit struct or a constant.
    fn named(&mut self, path: &syn::Path, pat: &syn::Pat, context: Context) -> Pat {
        let name = last_name(path);
        let camel_case = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        match context.root {
            // A witness costs rustc a few milliseconds, so the usual `Shape::Empty` goes without.
            Some(root) if !camel_case || may_be_renamed(path) => {
                Pat::Equal(Bound::Constant(self.witness_constant(root, pat)))
            }
            _ if camel_case => Pat::Variant(name),
            _ => Pat::Equal(self.pattern_constant(pat)),
        }
    }

    /// A pattern has no room for an expression, so its constants are tied at the start of the enclosing block.
    fn pattern_constant(&mut self, path: impl ToTokens) -> Bound {
        let (fact, probe) = self.slots.constant(path.span(), path);
        self.pattern_constants.push(probe);
        Bound::Constant(fact)
    }

    fn bound(&mut self, bound: &Expr) -> Bound {
        match bare(bound) {
            Expr::Lit(literal) => Bound::Literal(self.literal_value(&literal.lit)),
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => match bare(expr) {
                Expr::Lit(syn::ExprLit { lit: lit @ (Lit::Int(_) | Lit::Float(_)), .. }) => {
                    Bound::Literal(match self.literal_value(lit) {
                        Literal::Integer(value) => Literal::Integer(value.wrapping_neg()),
                        Literal::Float(digits) => Literal::Float(format!("-{digits}")),
                        other => other,
                    })
                }
                _ => self.pattern_constant(bound),
            },
            _ => self.pattern_constant(bound),
        }
    }

    /// The same pattern as a list of patterns without `|`.
    pub(super) fn alternatives(&mut self, source: &syn::Pat, pattern: &Pattern) -> Vec<Pattern> {
        let (mut done, mut pending) = (Vec::new(), vec![pattern.root.clone()]);
        while let Some(mut root) = pending.pop() {
            if done.len() + pending.len() >= MAX_ALTERNATIVES {
                self.errors
                    .at(source, format!("a pattern with a guard can have at most {MAX_ALTERNATIVES} alternatives"));
                break;
            }
            let Some(Pat::Or(cases)) = first_or(&mut root).cloned() else {
                done.push(Pattern { root, ..pattern.clone() });
                continue;
            };
            for case in cases.into_iter().rev() {
                let mut chosen = root.clone();
                if let Some(choice) = first_or(&mut chosen) {
                    *choice = case;
                }
                pending.push(chosen);
            }
        }
        done
    }

    pub(super) fn assignee(&mut self, expr: &Expr) -> Lowered<Pat> {
        let is_rest = |item: &Expr| matches!(item, Expr::Range(syn::ExprRange { start: None, end: None, .. }));
        let mut list = |items: &syn::punctuated::Punctuated<Expr, syn::Token![,]>| {
            let (pats, probes): (Vec<_>, Vec<TokenStream>) = items.iter().map(|item| self.assignee(item)).unzip();
            (pats, items.iter().position(is_rest), quote!(#(#probes,)*))
        };
        match bare(expr) {
            expr if is_rest(expr) || matches!(expr, Expr::Infer(_)) => (Pat::Wild, quote!(#expr)),
            Expr::Tuple(tuple) => {
                let (items, rest, probe) = list(&tuple.elems);
                (Pat::Tuple { name: None, items, rest }, quote!((#probe)))
            }
            Expr::Array(array) => {
                let (items, rest, probe) = list(&array.elems);
                (Pat::Slice { items, rest }, quote!([#probe]))
            }
            Expr::Call(syn::ExprCall { func, args, .. }) => {
                let (items, rest, probe) = list(args);
                (Pat::Tuple { name: Some(Constructor::Spelled("Self".into())), items, rest }, quote!(#func(#probe)))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let fields = fields.iter().map(|syn::FieldValue { member, expr, .. }| {
                    let (pat, probe) = self.assignee(expr);
                    ((member_name(member), pat), quote!(#member: #probe))
                });
                let (fields, probes): (Vec<_>, Vec<_>) = fields.unzip();
                (Pat::Struct { name: last_name(path), fields }, quote!(#path { #(#probes,)* #dot2_token }))
            }
            _ => {
                let (place, probe) = self.place(expr, true);
                (Pat::Assign(*place), probe)
            }
        }
    }
}

/// Only an import can rename a variant, so one that is reached through its type goes by its own name.
fn may_be_renamed(path: &syn::Path) -> bool {
    match path.segments.iter().rev().nth(1) {
        Some(owner) => !capitalised(&owner.ident),
        None => !["Some", "None", "Ok", "Err"].iter().any(|name| path.is_ident(name)),
    }
}

pub(super) fn is_rest(pat: &syn::Pat) -> bool {
    match pat {
        syn::Pat::Rest(_) => true,
        syn::Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        _ => false,
    }
}

fn first_or(pat: &mut Pat) -> Option<&mut Pat> {
    match pat {
        Pat::Or(_) => Some(pat),
        Pat::Bind { inner: Some(inner), .. } | Pat::Reference(inner) => first_or(inner),
        Pat::Tuple { items, .. } | Pat::Slice { items, .. } => items.iter_mut().find_map(first_or),
        Pat::Struct { fields, .. } => fields.iter_mut().find_map(|(_, field)| first_or(field)),
        _ => None,
    }
}

//! Blocks, branches, loops and jumps.

use super::confirm::Call;
use super::expr::holds_no_reference;
use super::{Lowered, Lowering, Target, scope};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use std::borrow::Cow;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Block, Expr, Ident, Item, Lifetime, Pat, Stmt};
use warpsmith_tree::{self as tree, ExprKind, Label, Statement};

#[derive(Default)]
pub struct Labels {
    count: Label,
    enclosing: Vec<Enclosing>,
}

/// A loop or a labelled block.
pub struct Enclosing {
    name: Option<Ident>,
    label: Label,
    is_loop: bool,
}

/// Puts each `let` of a condition in the file of its `if`, whose edition Rust goes by.
fn take_edition(condition: &mut tree::Expr, keyword: tree::Position) {
    match &mut condition.kind {
        ExprKind::And(first, second) => {
            take_edition(first, keyword);
            take_edition(second, keyword);
        }
        ExprKind::Let(..) if condition.at.file != keyword.file => condition.at = keyword,
        _ => {}
    }
}

impl Labels {
    fn enter(&mut self, name: Option<&syn::Label>, is_loop: bool) -> Label {
        self.count += 1;
        self.enclosing.push(Enclosing {
            name: name.map(|label| label.name.ident.unraw()),
            label: self.count,
            is_loop,
        });
        self.count
    }

    pub fn enter_closure(&mut self) -> Vec<Enclosing> {
        std::mem::take(&mut self.enclosing)
    }

    pub fn leave_closure(&mut self, enclosing: Vec<Enclosing>) {
        self.enclosing = enclosing;
    }
}

impl Lowering<'_> {
    pub(super) fn control(&mut self, expr: &Expr, target: Target) -> Lowered {
        match expr {
            Expr::Block(syn::ExprBlock {
                attrs: _,
                label: None,
                block,
            }) => self.block(block, target),
            Expr::Block(syn::ExprBlock {
                attrs: _,
                label: Some(name),
                block,
            }) => {
                let label = self.labels.enter(Some(name), false);
                let (value, probe) =
                    self.statements(&block.stmts, Some(label), name.span(), target);
                self.labels.enclosing.pop();
                (value, quote!(#name #probe))
            }
            Expr::Unsafe(syn::ExprUnsafe {
                attrs: _,
                unsafe_token: _,
                block,
            }) => {
                let (value, probe) = self.block(block, target);
                (value, quote!(unsafe #probe))
            }
            Expr::If(syn::ExprIf {
                attrs: _,
                if_token,
                cond,
                then_branch,
                else_branch,
            }) => {
                self.scopes.open();
                let (mut condition, test) = self.boxed(cond, Target::Given);
                self.note_edition(if_token.span);
                take_edition(&mut condition, self.position(if_token.span));
                let (then, taken) =
                    self.after_sightings(|this| this.block(then_branch, Target::Given));
                self.scopes.close();
                let (otherwise, other) =
                    self.optional(else_branch.as_ref().map(|(_, branch)| &**branch));
                let kind = ExprKind::If {
                    condition,
                    then: Box::new(then),
                    otherwise,
                };
                let other = other.into_iter();
                self.node(
                    if_token.span,
                    kind,
                    quote!(if #test #taken #(else { #other })*),
                )
            }
            Expr::Let(syn::ExprLet {
                attrs: _,
                let_token,
                pat,
                eq_token: _,
                expr,
            }) => {
                let (value, source) = self.expr(expr, Target::Free);
                let first = self.witnesses.len();
                let (pattern, probe) = self.refutable(pat, &value);
                let source = self.witnessed(first, source);
                self.note_edition(let_token.span);
                let kind = ExprKind::Let(Box::new(pattern), Box::new(value));
                self.node(let_token.span, kind, quote!(#let_token #probe = #source))
            }
            Expr::Match(syn::ExprMatch {
                attrs: _,
                match_token,
                expr,
                brace_token: _,
                arms,
            }) => {
                let (value, source) = self.expr(expr, Target::Free);
                let first = self.witnesses.len();
                let (arms, probes): (Vec<tree::Arm>, Vec<_>) =
                    arms.iter().map(|arm| self.arm(arm, &value)).unzip();
                let others = self.is_witnessed(first).then(|| quote!(_ => loop {}));
                let source = self.witnessed(first, source);
                let kind = ExprKind::Match(Box::new(value), arms);
                self.node(
                    match_token.span,
                    kind,
                    quote!(match #source { #(#probes,)* #others }),
                )
            }
            Expr::Loop(syn::ExprLoop {
                attrs: _,
                label: name,
                loop_token,
                body,
            }) => {
                let label = self.labels.enter(name.as_ref(), true);
                let (body, probe) = self.loop_body(body);
                self.node(
                    loop_token.span,
                    ExprKind::Loop {
                        label,
                        condition: None,
                        body,
                    },
                    quote!(#name loop #probe),
                )
            }
            Expr::While(syn::ExprWhile {
                attrs: _,
                label: name,
                while_token,
                cond,
                body,
            }) => {
                let label = self.labels.enter(name.as_ref(), true);
                self.scopes.open();
                let (condition, test) = self.boxed(cond, Target::Given);
                let (body, probe) = self.loop_body(body);
                self.scopes.close();
                let kind = ExprKind::Loop {
                    label,
                    condition: Some(condition),
                    body,
                };
                self.node(while_token.span, kind, quote!(#name while #test #probe))
            }
            Expr::ForLoop(item) => self.for_loop(item),
            Expr::Break(syn::ExprBreak {
                attrs: _,
                break_token,
                label,
                expr,
            }) => {
                let target = self.target(label.as_ref());
                let (value, probe) = self.optional(expr.as_deref());
                self.node(
                    break_token.span,
                    ExprKind::Break(target, value),
                    quote!(break #label #probe),
                )
            }
            Expr::Continue(syn::ExprContinue {
                attrs: _,
                continue_token,
                label,
            }) => {
                let target = self.target(label.as_ref());
                self.node(
                    continue_token.span,
                    ExprKind::Continue(target),
                    quote!(continue #label),
                )
            }
            Expr::Return(syn::ExprReturn {
                attrs: _,
                return_token,
                expr,
            }) => {
                let (value, probe) = self.optional(expr.as_deref());
                self.node(
                    return_token.span,
                    ExprKind::Return(value),
                    quote!(return #probe),
                )
            }
            Expr::Try(syn::ExprTry {
                attrs: _,
                expr,
                question_token,
            }) => {
                let (value, conversion, probe) = self.tried(expr);
                self.node(
                    question_token.span,
                    ExprKind::Try(value, conversion),
                    quote!(#probe?),
                )
            }
            _ => self.refuse(
                expr,
                "this kind of expression is not supported in device code",
            ),
        }
    }

    fn for_loop(&mut self, item: &syn::ExprForLoop) -> Lowered {
        let syn::ExprForLoop {
            attrs,
            label: name,
            for_token,
            pat,
            in_token: _,
            expr,
            body,
        } = item;
        let (items, mut source) = self.boxed(expr, Target::Free);
        let slot = self.optional_slot();
        if let Some((_, slot)) = &slot {
            source = quote!(__w::items(#slot, #source));
        }
        let label = self.labels.enter(name.as_ref(), true);
        self.scopes.open();
        let item = Ident::new("__item", Span::mixed_site());
        let (pattern, binding) = self.parameter(pat, quote!(#item));
        let (body, probe) = self.loop_body(body);
        self.scopes.close();
        let unroll = attrs
            .iter()
            .any(|attribute| attribute.path().is_ident("unroll"));
        let protocol = slot.map(|(fact, _)| fact);
        let kind = ExprKind::For {
            label,
            protocol,
            pattern: Box::new(pattern),
            items,
            body,
            unroll,
        };
        self.node(
            for_token.span,
            kind,
            quote!(#name for #item in #source { #binding #probe }),
        )
    }

    /// Puts the statements that report the latest pattern's variables in front of what is in their
    /// scope.
    fn after_sightings(&mut self, lower: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        let sightings = std::mem::take(&mut self.sightings);
        let (value, probe) = lower(self);
        (
            value,
            if sightings.is_empty() {
                probe
            } else {
                quote!({ #(#sightings)* #probe })
            },
        )
    }

    /// The same statements as a condition, since the rest of a chain of conditions may hide those
    /// variables.
    pub(super) fn seen_in_condition(&mut self) -> Option<TokenStream> {
        let sightings = std::mem::take(&mut self.sightings);
        (!sightings.is_empty()).then(|| quote!(({ #(#sightings)* true })))
    }

    fn loop_body(&mut self, body: &Block) -> Lowered<Box<tree::Expr>> {
        let (body, probe) = self.after_sightings(|this| this.block(body, Target::Given));
        self.labels.enclosing.pop();
        (Box::new(body), probe)
    }

    /// Where a `break` or `continue` goes. rustc reports one that goes nowhere.
    fn target(&mut self, name: Option<&Lifetime>) -> Label {
        let spelling = name.map(|name| name.ident.unraw());
        let candidates = self.labels.enclosing.iter().rev();
        let mut found = candidates.filter(|target| {
            if name.is_some() {
                target.name == spelling
            } else {
                target.is_loop
            }
        });
        let label = found.next().map_or(0, |target| target.label);
        // Labels are hygienic, so the nearest need not be the one that is meant.
        if name.is_some() && found.next().is_some() {
            self.errors
                .at(name, "two enclosing labels have this name; rename one");
        }
        label
    }

    fn arm(&mut self, arm: &syn::Arm, scrutinee: &tree::Expr) -> Lowered<tree::Arm> {
        let syn::Arm {
            attrs: _,
            pat,
            guard,
            fat_arrow_token: _,
            body,
            comma: _,
        } = arm;
        self.scopes.open();
        let (pattern, test) = self.refutable(pat, scrutinee);
        let guarded = guard.as_ref().map(|(_, guard)| {
            let seen = self.seen_in_condition().into_iter();
            let (guard, condition) = self.value(guard, Target::Given);
            (guard, quote!(if #(#seen &&)* #condition))
        });
        let (guard, condition) = guarded.unzip();
        let (value, probe) = self.after_sightings(|this| this.value(body, Target::Given));
        self.scopes.close();
        let patterns = if guard.is_some() {
            self.alternatives(pat, &pattern)
        } else {
            vec![pattern]
        };
        (
            tree::Arm {
                patterns,
                guard,
                value,
            },
            quote!(#test #condition => #probe),
        )
    }

    fn block(&mut self, block: &Block, target: Target) -> Lowered {
        self.statements(&block.stmts, None, block.brace_token.span.open(), target)
    }

    pub(super) fn statements<'a>(
        &mut self,
        source: impl IntoIterator<Item = &'a Stmt> + Clone,
        label: Option<Label>,
        span: Span,
        target: Target,
    ) -> Lowered {
        let items = source
            .clone()
            .into_iter()
            .filter_map(|statement| match statement {
                Stmt::Item(item) => Some(item),
                _ => None,
            });
        let items: Vec<_> = items.collect();
        self.note_edition(span);
        let outer_constants = std::mem::take(&mut self.pattern_constants);
        let outer_macros = (!items.is_empty()).then(|| std::mem::take(&mut self.standard_macros));
        let outer_calls = (!items.is_empty()).then(|| std::mem::take(&mut self.calls));
        let first_use = self.scopes.uses();
        self.scopes.open();
        self.scopes.declare_items(source.clone());

        let mut statements = Vec::new();
        let mut tail = None;
        let mut probe = TokenStream::new();
        // The latest statements, whose slots are not declared yet. Those that are left at the end
        // go to the outer block.
        let mut run = TokenStream::new();
        let start = self.slots.mark();
        let mut rest = source.clone().into_iter().peekable();
        while let Some(statement) = rest.next() {
            if let Stmt::Local(local) = statement {
                let (statement, binding) = self.binding(local);
                statements.push(statement);
                run.extend(binding);
            } else if let Some((expr, has_semicolon)) = expression(statement) {
                if has_semicolon || rest.peek().is_some() {
                    // No type is expected of a statement, and passing one to a method would cost
                    // rustc time.
                    let target = if let Expr::MethodCall(_) = *expr {
                        Target::Free
                    } else {
                        Target::Given
                    };
                    let (value, effect) = self.value(&expr, target);
                    statements.push(Statement::Expr(value));
                    run.extend(quote!(#effect;));
                } else {
                    let (value, last) = self.boxed(&expr, target);
                    tail = Some(value);
                    run.extend(last);
                }
            }
            if self.slots.fill_a_pack(start) {
                probe.extend([self.preamble(start), std::mem::take(&mut run)]);
            }
        }
        self.scopes.close();

        let constants = std::mem::replace(&mut self.pattern_constants, outer_constants);
        probe.extend(quote!(#(#constants;)* #run));
        if let Some(outer) = outer_calls {
            // Calls are confirmed here only if they must be, since a closure at the end then loses
            // what is expected of it.
            let may_add_traits = items
                .iter()
                .any(|item| matches!(item, Item::Use(_) | Item::Trait(_) | Item::Macro(_)));
            if (may_add_traits || self.calls.iter().any(Call::has_turbofish))
                && let Some(confirmation) = self.confirmation()
            {
                probe = quote!(__w::before({ #probe }, #confirmation));
            }
            self.calls.splice(..0, outer);
        }
        self.standard_macros =
            outer_macros.unwrap_or_else(|| std::mem::take(&mut self.standard_macros));
        let scope::Shadowing { outside, inside } =
            scope::shadowing(source, self.scopes.visible_uses(first_use));
        probe = quote!({ #(#items)* #inside #probe });
        if !outside.is_empty() {
            probe = quote!({ #outside #probe });
        }
        self.node(
            span,
            ExprKind::Block {
                label,
                statements,
                tail,
            },
            probe,
        )
    }

    fn binding(&mut self, local: &syn::Local) -> Lowered<Statement> {
        let syn::Local {
            attrs: _,
            let_token: _,
            pat,
            init,
            semi_token: _,
        } = local;
        let (pat, annotation) = match pat {
            Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            pat => (pat, None),
        };
        let annotated = annotation.map(|ty| quote!(: #ty));
        let Some(syn::LocalInit {
            eq_token: _,
            expr,
            diverge,
        }) = init
        else {
            let pattern = self.unassigned(pat);
            return (
                Statement::Let {
                    pattern,
                    value: None,
                    otherwise: None,
                },
                quote!(let #pat #annotated;),
            );
        };
        // A pattern with a `ref` in it is matched against the place as it is.
        let is_coerced = annotation.is_some() && !super::pat::has_ref(pat);
        let is_whole = is_coerced && matches!(pat, Pat::Ident(syn::PatIdent { subpat: None, .. }));
        let (mut value, mut source) = match is_whole {
            true => self.value(expr, Target::Given),
            false => self.expr(
                expr,
                if is_coerced {
                    Target::Given
                } else {
                    Target::Free
                },
            ),
        };
        let (otherwise, other) = diverge
            .as_ref()
            .map(|(_, block)| self.value(block, Target::Given))
            .unzip();
        let first = self.witnesses.len();
        let (pattern, probe) =
            self.pattern(pat, otherwise.is_some(), Some(&value).filter(|_| !is_whole));

        if is_coerced && !self.is_library && !holds_no_reference(expr) {
            (value, source) = self.with_type((value, source));
        }
        if is_coerced && self.is_witnessed(first) {
            let name = format_ident!("__value");
            source = quote!({ let #name #annotated = #source; #name });
        }
        let other = other.or_else(|| self.is_witnessed(first).then(|| quote!({ loop {} })));
        let source = self.witnessed(first, source);
        let other = other.into_iter();
        let sightings = std::mem::take(&mut self.sightings);
        let probe = quote!(let (#probe) #annotated = #source #(else #other)*; #(#sightings)*);
        (
            Statement::Let {
                pattern,
                value: Some(value),
                otherwise: otherwise.map(Box::new),
            },
            probe,
        )
    }
}

/// The expression that a statement is, and whether a semicolon follows it.
fn expression(statement: &Stmt) -> Option<(Cow<'_, Expr>, bool)> {
    match statement {
        Stmt::Expr(Expr::Verbatim(nothing), Some(_)) if nothing.is_empty() => None,
        Stmt::Expr(expr, semicolon) => Some((Cow::Borrowed(expr), semicolon.is_some())),
        Stmt::Macro(syn::StmtMacro {
            attrs: _,
            mac,
            semi_token,
        }) => {
            let expr = Expr::Macro(syn::ExprMacro {
                attrs: Vec::new(),
                mac: mac.clone(),
            });
            Some((Cow::Owned(expr), semi_token.is_some()))
        }
        Stmt::Local(_) | Stmt::Item(_) => None,
    }
}

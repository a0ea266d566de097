//! Blocks, branches, loops and jumps.

use super::{Lowered, Lowering};
use crate::generics::is_primitive;
use proc_macro2::Span;
use quote::quote;
use syn::spanned::Spanned;
use syn::{Block, Expr, Lifetime, Pat, Stmt};
use warpsmith_tree::{self as tree, ExprKind, Label, Statement};

#[derive(Default)]
pub struct Labels {
    count: Label,
    enclosing: Vec<Target>,
}

pub struct Target {
    name: Option<Lifetime>,
    label: Label,
    is_loop: bool,
}

impl Labels {
    fn enter(&mut self, name: Option<&syn::Label>, is_loop: bool) -> Label {
        self.count += 1;
        self.enclosing.push(Target { name: name.map(|label| label.name.clone()), label: self.count, is_loop });
        self.count
    }

    pub fn enter_closure(&mut self) -> Vec<Target> {
        std::mem::take(&mut self.enclosing)
    }

    pub fn leave_closure(&mut self, enclosing: Vec<Target>) {
        self.enclosing = enclosing;
    }
}

impl Lowering<'_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Lowered {
        match expr {
            Expr::Block(syn::ExprBlock { attrs: _, label: None, block }) => self.block(block),
            Expr::Block(syn::ExprBlock { attrs: _, label: Some(name), block }) => {
                let label = self.labels.enter(Some(name), false);
                let (value, probe) = self.statements(&block.stmts, Some(label), name.span());
                self.labels.enclosing.pop();
                (value, quote!(#name #probe))
            }
            Expr::Unsafe(syn::ExprUnsafe { attrs: _, unsafe_token: _, block }) => {
                let (value, probe) = self.block(block);
                (value, quote!(unsafe #probe))
            }
            Expr::If(syn::ExprIf { attrs: _, if_token, cond, then_branch, else_branch }) => {
                self.scopes.open();
                let ((condition, test), (then, taken)) = (self.boxed(cond), self.block(then_branch));
                self.scopes.close();
                let (otherwise, other) = self.optional(else_branch.as_ref().map(|(_, branch)| &**branch));
                let (kind, other) = (ExprKind::If { condition, then: Box::new(then), otherwise }, other.into_iter());
                self.node(if_token.span, kind, quote!(if #test #taken #(else #other)*))
            }
            Expr::Let(syn::ExprLet { attrs: _, let_token, pat, eq_token: _, expr }) => {
                let ((value, source), first) = (self.boxed(expr), self.witnesses.len());
                let (pattern, probe) = self.refutable(pat);
                let source = self.witnessed(first, source);
                self.matched(&value, &pattern);
                self.node(let_token.span, ExprKind::Let(Box::new(pattern), value), quote!(#let_token #probe = #source))
            }
            Expr::Match(syn::ExprMatch { attrs: _, match_token, expr, brace_token: _, arms }) => {
                let ((value, source), first) = (self.boxed(expr), self.witnesses.len());
                let (arms, probes): (Vec<tree::Arm>, Vec<_>) = arms.iter().map(|arm| self.arm(arm)).unzip();
                let source = self.witnessed(first, source);
                arms.iter().flat_map(|arm| &arm.patterns).for_each(|pattern| self.matched(&value, pattern));
                self.node(match_token.span, ExprKind::Match(value, arms), quote!(match #source { #(#probes,)* }))
            }
            Expr::Loop(syn::ExprLoop { attrs: _, label: name, loop_token, body }) => {
                let label = self.labels.enter(name.as_ref(), true);
                let (body, probe) = self.loop_body(body);
                self.node(loop_token.span, ExprKind::Loop { label, condition: None, body }, quote!(#name loop #probe))
            }
            Expr::While(syn::ExprWhile { attrs: _, label: name, while_token, cond, body }) => {
                let label = self.labels.enter(name.as_ref(), true);
                self.scopes.open();
                let ((condition, test), (body, probe)) = (self.boxed(cond), self.loop_body(body));
                self.scopes.close();
                let kind = ExprKind::Loop { label, condition: Some(condition), body };
                self.node(while_token.span, kind, quote!(#name while #test #probe))
            }
            Expr::ForLoop(syn::ExprForLoop { attrs, label: name, for_token, pat, in_token: _, expr, body }) => {
                let (items, source) = self.boxed(expr);
                let label = self.labels.enter(name.as_ref(), true);
                self.scopes.open();
                let ((pattern, item), (body, probe)) = (self.irrefutable(pat), self.loop_body(body));
                self.scopes.close();
                let unroll = attrs.iter().any(|attribute| attribute.path().is_ident("unroll"));
                let kind = ExprKind::For { label, pattern: Box::new(pattern), items, body, unroll };
                self.node(for_token.span, kind, quote!(#name for #item in #source #probe))
            }
            Expr::Break(syn::ExprBreak { attrs: _, break_token, label, expr }) => {
                let (target, (value, probe)) = (self.target(label.as_ref()), self.optional(expr.as_deref()));
                self.node(break_token.span, ExprKind::Break(target, value), quote!(break #label #probe))
            }
            Expr::Continue(syn::ExprContinue { attrs: _, continue_token, label }) => {
                let target = self.target(label.as_ref());
                self.node(continue_token.span, ExprKind::Continue(target), quote!(continue #label))
            }
            Expr::Return(syn::ExprReturn { attrs: _, return_token, expr }) => {
                let (value, probe) = self.optional(expr.as_deref());
                self.node(return_token.span, ExprKind::Return(value), quote!(return #probe))
            }
            Expr::Try(syn::ExprTry { attrs: _, expr, question_token }) => {
                let (value, probe) = self.tried(expr);
                self.node(question_token.span, ExprKind::Try(Box::new(value)), quote!(#probe?))
            }
            _ => self.refuse(expr, "this kind of expression is not supported in device code"),
        }
    }

    fn matched(&mut self, place: &tree::Expr, pattern: &tree::Pattern) {
        if pattern.borrows_mutably {
            self.scopes.write(place, None);
        }
    }

    fn loop_body(&mut self, body: &Block) -> Lowered<Box<tree::Expr>> {
        let (body, probe) = self.block(body);
        self.labels.enclosing.pop();
        (Box::new(body), probe)
    }

    /// Where a `break` or `continue` goes. rustc reports one that goes nowhere.
    fn target(&mut self, name: Option<&Lifetime>) -> Label {
        let candidates = self.labels.enclosing.iter().rev();
        let mut found =
            candidates.filter(|target| if name.is_some() { target.name.as_ref() == name } else { target.is_loop });
        let label = found.next().map_or(0, |target| target.label);
        // Labels are hygienic, so the nearest need not be the one that is meant.
        if name.is_some() && found.next().is_some() {
            self.errors.at(name, "two enclosing labels have this name; rename one");
        }
        label
    }

    fn arm(
        &mut self,
        syn::Arm { attrs: _, pat, guard, fat_arrow_token: _, body, comma: _ }: &syn::Arm,
    ) -> Lowered<tree::Arm> {
        self.scopes.open();
        let (pattern, test) = self.refutable(pat);
        let (guard, condition): (_, Option<_>) = guard.as_ref().map(|(_, guard)| self.expr(guard)).unzip();
        let (value, probe) = self.expr(body);
        self.scopes.close();
        let patterns = if guard.is_some() { self.alternatives(pat, &pattern) } else { vec![pattern] };
        let condition = condition.into_iter();
        (tree::Arm { patterns, guard, value }, quote!(#test #(if #condition)* => #probe))
    }

    fn block(&mut self, block: &Block) -> Lowered {
        self.statements(&block.stmts, None, block.brace_token.span.open())
    }

    pub(super) fn statements<'a>(
        &mut self,
        source: impl IntoIterator<Item = &'a Stmt> + Clone,
        label: Option<Label>,
        span: Span,
    ) -> Lowered {
        let (mut statements, mut probes, mut tail, mut last) = (Vec::new(), Vec::new(), None, None);
        let outer_constants = std::mem::take(&mut self.pattern_constants);
        self.scopes.open();
        self.scopes.declare_items(source.clone());
        if source.clone().into_iter().any(|statement| matches!(statement, Stmt::Item(_))) {
            self.standard_macros.clear();
        }
        let mut source = source.into_iter().peekable();
        while let Some(statement) = source.next() {
            let ((value, probe), semicolon) = match statement {
                Stmt::Expr(expr, semicolon) => (self.expr(expr), semicolon),
                Stmt::Macro(syn::StmtMacro { attrs: _, mac, semi_token }) => (self.invocation(mac), semi_token),
                Stmt::Local(local) => {
                    let (statement, probe) = self.binding(local);
                    statements.push(statement);
                    probes.push(probe);
                    continue;
                }
                Stmt::Item(item) => {
                    probes.push(quote!(#item));
                    continue;
                }
            };
            if semicolon.is_none() && source.peek().is_none() {
                (tail, last) = (Some(Box::new(value)), Some(probe));
            } else {
                statements.push(Statement::Expr(value));
                probes.push(quote!(#probe;));
            }
        }
        self.scopes.close();
        let constants = std::mem::replace(&mut self.pattern_constants, outer_constants);
        self.node(span, ExprKind::Block { label, statements, tail }, quote!({ #(#constants;)* #(#probes)* #last }))
    }

    fn binding(
        &mut self,
        syn::Local { attrs: _, let_token: _, pat, init, semi_token: _ }: &syn::Local,
    ) -> Lowered<Statement> {
        let (pat, annotation) = match pat {
            Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            pat => (pat, None),
        };
        let (value, mut source): (_, Option<_>) = init.as_ref().map(|init| self.expr(&init.expr)).unzip();
        let diverge = init.as_ref().and_then(|init| init.diverge.as_ref());
        let (otherwise, other): (_, Option<_>) = diverge.map(|(_, block)| self.expr(block)).unzip();
        let first = self.witnesses.len();
        let (pattern, probe) = if otherwise.is_some() { self.refutable(pat) } else { self.irrefutable(pat) };

        value.iter().for_each(|value| self.matched(value, &pattern));

        // The annotation may coerce the value, now or when it is assigned, so the compiler needs to know it.
        let (mut ty, mut mention) = (None, None);
        match (annotation.filter(|ty| !is_primitive(ty)), &mut source, pat) {
            (Some(annotation), Some(source), _) => {
                let (index, tied) = self.slots.ty(quote!({ let __value: #annotation = #source; __value }));
                (ty, *source) = (Some(index), tied);
            }
            (Some(_), None, Pat::Ident(variable)) => (ty, mention) = Some(self.slots.ty(&variable.ident)).unzip(),
            _ => {}
        }
        let source = source.map(|source| self.witnessed(first, source));
        let (annotation, source, other) = (annotation.into_iter(), source.into_iter(), other.into_iter());
        let probe = quote!(let #probe #(: #annotation)* #(= #source)* #(else #other)*; #mention;);
        (Statement::Let { pattern, ty, value, otherwise }, probe)
    }
}

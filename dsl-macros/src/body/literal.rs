//! Literals, and the casts that steer their types.

use super::{Lowered, Lowering, Target, bare};
use quote::quote;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Expr, ExprCast, ExprLit, Lit, Stmt, Type, UnOp};
use warpsmith_tree::{ExprKind, Literal, LiteralType, Usage};

impl Lowering<'_> {
    pub(super) fn literal_value(&mut self, literal: &Lit) -> Literal {
        match literal {
            Lit::Bool(value) => Literal::Bool(value.value),
            Lit::Char(value) => Literal::Char(value.value()),
            Lit::Str(value) => Literal::Str(value.value()),
            Lit::ByteStr(value) => Literal::Bytes(value.value()),
            Lit::Byte(value) => Literal::Integer(value.value().into()),
            Lit::Float(value) => Literal::Float(value.base10_digits().to_owned()),
            Lit::Int(value) if value.suffix().starts_with('f') => {
                Literal::Float(value.base10_digits().to_owned())
            }
            Lit::Int(value) => {
                let parsed = value
                    .base10_parse()
                    .or_else(|_| value.base10_parse().map(i128::cast_unsigned));
                Literal::Integer(self.errors.check(parsed).unwrap_or(0))
            }
            _ => {
                self.errors.at(
                    literal,
                    "this kind of literal is not supported in device code",
                );
                Literal::Bool(false)
            }
        }
    }

    pub(super) fn literal(&mut self, expr: &ExprLit) -> Lowered {
        let literal = &expr.lit;
        let (ty, probe) = match (literal, self.cast_hint) {
            (Lit::Byte(_), _) => (LiteralType::Suffix("u8".into()), quote!(#literal)),
            (Lit::Int(_) | Lit::Float(_), hint) => match hint {
                _ if !literal.suffix().is_empty() => (
                    LiteralType::Suffix(literal.suffix().into()),
                    quote!(#literal),
                ),
                Some((hinted, ty)) if std::ptr::eq(hinted, expr) => {
                    (LiteralType::CastTo(ty), quote!(#literal))
                }
                _ => {
                    self.has_untyped_literal = true;
                    let (ty, probe) = self.slots.ty(literal);
                    self.note_choice(literal.span(), literal, ty);
                    (LiteralType::Inferred(ty), probe)
                }
            },
            _ => (LiteralType::Evident, quote!(#literal)),
        };
        let value = self.literal_value(literal);
        self.node(literal.span(), ExprKind::Literal(value, ty), probe)
    }

    /// Whether the cast being lowered steers the type of this expression.
    pub(super) fn is_steered(&self, expr: &Expr) -> bool {
        let hinted = self.cast_hint.map(|(literal, _)| literal);
        steered(expr).is_some_and(|steered| hinted == Some(std::ptr::from_ref(steered.literal)))
    }

    pub(super) fn cast(&mut self, cast: &ExprCast) -> Lowered {
        let ExprCast {
            attrs: _,
            expr,
            as_token,
            ty,
        } = cast;
        let steered = steered_by(cast);
        match steered {
            Some(Steered {
                in_const: true,
                in_label: false,
                after_statements: false,
                ..
            }) => {
                return self.constant(expr.span(), quote!((#expr as #ty)));
            }
            Some(
                Steered {
                    in_const: true,
                    literal,
                    ..
                }
                | Steered {
                    in_label: true,
                    literal,
                    ..
                },
            ) => {
                return self.refuse(
                    literal,
                    "give this number a suffix, since a cast further out may steer its type",
                );
            }
            Some(Steered { literal, .. }) if may_alias_inferred(ty) => {
                return self.refuse(
                    literal,
                    "give this number a suffix, since the cast may or may not steer its type",
                );
            }
            _ => {}
        }
        let (to, slot) = self.slots.reserve();
        let hint = steered.map(|steered| (std::ptr::from_ref(steered.literal), to));
        let outer = std::mem::replace(&mut self.cast_hint, hint);
        let target = if matches!(bare(expr), Expr::Reference(_)) {
            Target::Given
        } else {
            Target::Free
        };
        let (value, probe) = self.expr(expr, target);
        let probe = self.access_with_copy(&value, probe, |copy| Usage::Coerced { copy, ty: to });
        self.cast_hint = outer;

        let probe = quote!(__w::exactly(#slot, #probe as #ty).0);
        let (pointee, probe) = if crate::generics::is_primitive(ty) {
            (None, probe)
        } else {
            let (fact, probe) = self.slots.described(probe);
            (Some(fact), probe)
        };
        self.node(
            as_token.span,
            ExprKind::Cast {
                value: Box::new(value),
                to,
                pointee,
            },
            probe,
        )
    }
}

/// A number with no suffix that takes its type from a cast. A slot around it would hide that type.
#[derive(Clone, Copy)]
pub(super) struct Steered<'a> {
    pub literal: &'a ExprLit,
    /// Whether it is in a `const` block, which rustc evaluates.
    in_const: bool,
    /// Whether it ends a labelled block, whose `break`s may decide its type where the cast does
    /// not.
    in_label: bool,
    /// Whether a block outside any `const` block has statements before it.
    after_statements: bool,
}

/// Whether a type is written like `Alias<_>`.
fn may_alias_inferred(ty: &Type) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_type_infer(&mut self, _: &syn::TypeInfer) {
            self.0 = true;
        }
    }
    let mut search = Search(false);
    if let Type::Path(path) = crate::generics::bare(ty) {
        search.visit_type_path(path);
    }
    search.0
}

pub(super) fn steered_by(cast: &ExprCast) -> Option<Steered<'_>> {
    steered(&cast.expr).filter(|_| !matches!(crate::generics::bare(&cast.ty), Type::Infer(_)))
}

/// A cast's type reaches a literal through signs, parentheses and blocks.
pub(super) fn steered(expr: &Expr) -> Option<Steered<'_>> {
    fn tail(block: &syn::Block) -> Option<Steered<'_>> {
        let Stmt::Expr(tail, None) = block.stmts.last()? else {
            return None;
        };
        steered(tail).map(|inner| Steered {
            after_statements: inner.after_statements || block.stmts.len() > 1,
            ..inner
        })
    }
    match bare(expr) {
        Expr::Lit(
            literal @ ExprLit {
                lit: lit @ (Lit::Int(_) | Lit::Float(_)),
                ..
            },
        ) if lit.suffix().is_empty() => Some(Steered {
            literal,
            in_const: false,
            in_label: false,
            after_statements: false,
        }),
        Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => steered(&unary.expr),
        Expr::Block(syn::ExprBlock {
            label: Some(_),
            block,
            ..
        }) => tail(block).map(|inner| Steered {
            in_label: true,
            ..inner
        }),
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            tail(block)
        }
        Expr::Const(syn::ExprConst { block, .. }) => tail(block).map(|inner| Steered {
            in_const: true,
            in_label: false,
            after_statements: false,
            ..inner
        }),
        _ => None,
    }
}

//! Literals, and the casts that steer their types.

use super::slots::Slots;
use super::{Lowered, Lowering, bare};
use quote::quote;
use syn::{Expr, ExprCast, ExprLit, Lit, Stmt, Type, UnOp};
use warpsmith_tree::{ExprKind, Literal, LiteralType};

impl Lowering<'_> {
    pub(super) fn literal_value(&mut self, literal: &Lit) -> Literal {
        match literal {
            Lit::Bool(value) => Literal::Bool(value.value),
            Lit::Char(value) => Literal::Char(value.value()),
            Lit::Str(value) => Literal::Str(value.value()),
            Lit::ByteStr(value) => Literal::Bytes(value.value()),
            Lit::Byte(value) => Literal::Integer(value.value().into()),
            Lit::Float(value) => Literal::Float(value.base10_digits().to_owned()),
            Lit::Int(value) if value.suffix().starts_with('f') => Literal::Float(value.base10_digits().to_owned()),
            Lit::Int(value) => {
                let parsed = value.base10_parse().or_else(|_| value.base10_parse().map(i128::cast_unsigned));
                Literal::Integer(self.errors.check(parsed).unwrap_or(0))
            }
            _ => {
                self.errors.at(literal, "this kind of literal is not supported in device code");
                Literal::Bool(false)
            }
        }
    }

    pub(super) fn literal(&mut self, expr: &ExprLit) -> Lowered {
        let literal = &expr.lit;
        let (ty, probe) = match (literal, self.cast_hint) {
            (Lit::Byte(_), _) => (LiteralType::Suffix("u8".into()), quote!(#literal)),
            (Lit::Int(_) | Lit::Float(_), hint) => match hint {
                _ if !literal.suffix().is_empty() => (LiteralType::Suffix(literal.suffix().into()), quote!(#literal)),
                Some((hinted, ty)) if std::ptr::eq(hinted, expr) => (LiteralType::CastTo(ty), quote!(#literal)),
                _ => {
                    let (ty, probe) = self.slots.ty(literal);
                    (LiteralType::Inferred(ty), probe)
                }
            },
            _ => (LiteralType::Evident, quote!(#literal)),
        };
        let value = self.literal_value(literal);
        self.node(literal.span(), ExprKind::Literal(value, ty), probe)
    }

    pub(super) fn cast(&mut self, ExprCast { attrs: _, expr, as_token, ty }: &ExprCast) -> Lowered {
        let to = self.slots.reserve_type();
        let hint = steered_literal(expr).filter(|_| !matches!(crate::generics::bare(ty), Type::Infer(_)));
        let outer = std::mem::replace(&mut self.cast_hint, hint.map(|literal| (std::ptr::from_ref(literal), to)));
        let (value, probe) = self.boxed(expr);
        self.cast_hint = outer;

        let probe = Slots::tie(to, quote!(#probe as #ty));
        let (pointee, probe) = if crate::generics::is_primitive(ty) {
            (None, probe)
        } else {
            let (fact, probe) = self.slots.described(probe);
            (Some(fact), probe)
        };
        self.node(as_token.span, ExprKind::Cast { value, to, pointee }, probe)
    }
}

/// A cast's type reaches a literal through signs, parentheses and blocks. A slot around the literal would hide it.
fn steered_literal(expr: &Expr) -> Option<&ExprLit> {
    match bare(expr) {
        Expr::Lit(literal) => Some(literal),
        Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => steered_literal(&unary.expr),
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            match block.stmts.last()? {
                Stmt::Expr(tail, None) => steered_literal(tail),
                _ => None,
            }
        }
        _ => None,
    }
}

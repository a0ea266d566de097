//! Expressions, apart from calls and control flow.

use super::{Lowered, Lowering, bare, last_name, member_name, scope};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{BinOp, Expr, UnOp};
use warpsmith_tree::{self as tree, Comparison, ExprKind, Operator};

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Lowered {
        // Each node is destructured in full, so that a part which `syn` adds cannot be dropped unnoticed.
        match expr {
            Expr::Lit(literal) => self.literal(literal),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Path(path) => self.path(path),
            Expr::Const(syn::ExprConst { attrs: _, const_token, block }) => {
                self.constant(const_token.span, quote!(const #block))
            }
            Expr::Paren(syn::ExprParen { attrs: _, paren_token: _, expr })
            | Expr::Group(syn::ExprGroup { attrs: _, group_token: _, expr }) => {
                let (value, probe) = self.expr(expr);
                (value, quote!((#probe)))
            }
            Expr::Tuple(syn::ExprTuple { attrs: _, paren_token, elems }) => {
                let (items, probes) = self.list(elems);
                self.node(paren_token.span.open(), ExprKind::Tuple(items), quote!((#(#probes,)*)))
            }
            Expr::Array(syn::ExprArray { attrs: _, bracket_token, elems }) => {
                let (items, probes) = self.list(elems);
                self.node(bracket_token.span.open(), ExprKind::Array(items), quote!([#(#probes),*]))
            }
            Expr::Repeat(syn::ExprRepeat { attrs: _, bracket_token: _, expr, semi_token, len }) => {
                let (value, probe) = self.boxed(expr);
                let (length, units) = self.slots.ty(quote!([(); #len]));
                self.node(semi_token.span, ExprKind::Repeat(value, length), quote!(__w::repeat(#probe, #units)))
            }
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Range(syn::ExprRange { attrs: _, start, limits, end }) => {
                let ((start, from), (end, to)) = (self.optional(start.as_deref()), self.optional(end.as_deref()));
                let inclusive = matches!(limits, syn::RangeLimits::Closed(_));
                self.node(limits.span(), ExprKind::Range { start, end, inclusive }, quote!(#from #limits #to))
            }
            Expr::Field(syn::ExprField { attrs: _, base, dot_token, member }) => {
                let (base, probe) = self.boxed(base);
                self.node(dot_token.span, ExprKind::Field(base, member_name(member)), quote!(#probe.#member))
            }
            Expr::Index(syn::ExprIndex { attrs: _, expr, bracket_token, index }) => {
                let ((base, outer), (index, inner)) = (self.boxed(expr), self.boxed(index));
                self.node(bracket_token.span.open(), ExprKind::Index(base, index), quote!(#outer[#inner]))
            }
            Expr::Reference(syn::ExprReference { attrs: _, and_token, mutability, expr }) => {
                let mutable = mutability.is_some();
                let (place, probe) = self.place(expr, mutable);
                self.node(and_token.span, ExprKind::Borrow { place, mutable, raw: false }, quote!(&#mutability #probe))
            }
            Expr::RawAddr(syn::ExprRawAddr { attrs: _, and_token, raw, mutability, expr }) => {
                let mutable = matches!(mutability, syn::PointerMutability::Mut(_));
                let (place, probe) = self.place(expr, mutable);
                // In the probe a static is a temporary, of which only a reference can be taken.
                let borrow = if mutable { quote!(&mut) } else { quote!(&) };
                let probe = quote!(&#raw #mutability *#borrow #probe);
                self.node(and_token.span, ExprKind::Borrow { place, mutable, raw: true }, probe)
            }
            Expr::Unary(syn::ExprUnary { attrs: _, op, expr }) => {
                let (value, probe) = self.boxed(expr);
                let kind = match op {
                    UnOp::Deref(_) => ExprKind::Deref(value),
                    UnOp::Not(_) => ExprKind::Not(value),
                    UnOp::Neg(_) => ExprKind::Negate(value),
                    _ => return self.refuse(op, "this operator is not supported in device code"),
                };
                self.node(op.span(), kind, quote!(#op #probe))
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assignment) => self.assignment(assignment),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Macro(syn::ExprMacro { attrs: _, mac }) => self.invocation(mac),
            Expr::Async(_) | Expr::Await(_) => self.refuse(expr, "`async` is not supported in device code"),
            _ => self.control(expr),
        }
    }

    pub(super) fn boxed(&mut self, expr: &Expr) -> Lowered<Box<tree::Expr>> {
        let (value, probe) = self.expr(expr);
        (Box::new(value), probe)
    }

    pub(super) fn optional(&mut self, expr: Option<&Expr>) -> (Option<Box<tree::Expr>>, Option<TokenStream>) {
        expr.map(|expr| self.boxed(expr)).unzip()
    }

    pub(super) fn list<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a Expr>,
    ) -> (Vec<tree::Expr>, Vec<TokenStream>) {
        items.into_iter().map(|item| self.expr(item)).unzip()
    }

    /// An expression that is borrowed or assigned to.
    pub(super) fn place(&mut self, expr: &Expr, written: bool) -> Lowered<Box<tree::Expr>> {
        let (place, probe) = self.boxed(expr);
        if written {
            self.scopes.write(&place, None);
        }
        (place, probe)
    }

    pub(super) fn constant(&mut self, span: Span, value: TokenStream) -> Lowered {
        let (fact, probe) = self.slots.constant(span, value);
        self.node(span, ExprKind::Constant(fact), probe)
    }

    pub(super) fn local(&mut self, syn::ExprPath { attrs: _, qself, path }: &syn::ExprPath) -> Option<Lowered> {
        let name = path.get_ident().filter(|_| qself.is_none())?;
        let (mention, probe) = (self.scopes.find(name)?, scope::renamed(name));
        Some(self.node(name.span(), ExprKind::Local(mention), quote!(#probe)))
    }

    fn path(&mut self, expr: &syn::ExprPath) -> Lowered {
        let plain = syn::ExprPath { attrs: Vec::new(), ..expr.clone() };
        self.local(expr).unwrap_or_else(|| self.constant(plain.span(), quote!(#plain)))
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Lowered {
        let syn::ExprStruct { attrs: _, qself: _, path, brace_token: _, fields, dot2_token, rest } = literal;
        let (mut values, mut probes) = (Vec::new(), Vec::new());
        for syn::FieldValue { attrs: _, member, colon_token: _, expr } in fields {
            let (value, probe) = self.expr(expr);
            values.push((member_name(member), value));
            probes.push(quote!(#member: #probe));
        }
        let (rest, base) = self.optional(rest.as_deref());
        let (ty, probe) = self.slots.built(path.span(), quote!(#path { #(#probes,)* #dot2_token #base }));
        self.node(path.span(), ExprKind::Struct { ty, name: last_name(path), fields: values, rest }, probe)
    }

    fn assignment(&mut self, syn::ExprAssign { attrs: _, left, eq_token, right }: &syn::ExprAssign) -> Lowered {
        let (value, source) = self.boxed(right);
        if matches!(bare(left), Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) | Expr::Call(_) | Expr::Infer(_)) {
            let (root, target) = self.assignee(left);
            let pattern = Box::new(tree::Pattern { locals: 0..0, borrows_mutably: false, root });
            return self.node(eq_token.span, ExprKind::Destructure { pattern, value }, quote!(#target = #source));
        }
        let (place, target) = self.place(left, true);
        self.node(eq_token.span, ExprKind::Assign { place, value }, quote!(#target = #source))
    }

    fn binary(&mut self, syn::ExprBinary { attrs: _, left, op, right }: &syn::ExprBinary) -> Lowered {
        let operator = operator(op);
        let updates = matches!(operator, Some((_, true)));
        let ((a, mut first), (b, mut second)) = (self.place(left, updates), self.boxed(right));
        let kind = match (operator, op) {
            (Some((operator, false)), _) => ExprKind::Binary(operator, a, b),
            (Some((operator, true)), _) => {
                let primitive = order_can_show(left, right).then(|| {
                    let (fact, slot) = self.slots.fact(|slot| quote!(__w::Fact::Primitive((&&#slot).are_primitive())));
                    (first, second) = (quote!(*__w::left(#slot, &mut #first)), quote!(__w::right(#slot, #second)));
                    fact
                });
                ExprKind::Update { operator, place: a, value: b, primitive }
            }
            (_, BinOp::And(_)) => ExprKind::And(a, b),
            (_, BinOp::Or(_)) => ExprKind::Or(a, b),
            (_, BinOp::Eq(_)) => ExprKind::Compare(Comparison::Eq, a, b),
            (_, BinOp::Ne(_)) => ExprKind::Compare(Comparison::Ne, a, b),
            (_, BinOp::Lt(_)) => ExprKind::Compare(Comparison::Lt, a, b),
            (_, BinOp::Le(_)) => ExprKind::Compare(Comparison::Le, a, b),
            (_, BinOp::Gt(_)) => ExprKind::Compare(Comparison::Gt, a, b),
            (_, BinOp::Ge(_)) => ExprKind::Compare(Comparison::Ge, a, b),
            _ => return self.refuse(op, "this operator is not supported in device code"),
        };
        self.node(op.span(), kind, quote!(#first #op #second))
    }
}

/// The arithmetic in `op`, and whether it assigns.
fn operator(op: &BinOp) -> Option<(Operator, bool)> {
    macro_rules! table {
        ($($plain:ident $assigning:ident),*) => {
            match op {
                $(BinOp::$plain(_) => Some((Operator::$plain, false)), BinOp::$assigning(_) => Some((Operator::$plain, true)),)*
                _ => None,
            }
        };
    }
    table! {
        Add AddAssign, Sub SubAssign, Mul MulAssign, Div DivAssign, Rem RemAssign,
        BitAnd BitAndAssign, BitOr BitOrAssign, BitXor BitXorAssign, Shl ShlAssign, Shr ShrAssign
    }
}

/// Whether it can matter which side of `place += value` is evaluated first.
fn order_can_show(place: &Expr, value: &Expr) -> bool {
    struct Effects(bool);
    impl Visit<'_> for Effects {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_) | Expr::Assign(_) => self.0 = true,
                Expr::Binary(binary) if matches!(operator(&binary.op), Some((_, true))) => self.0 = true,
                _ => syn::visit::visit_expr(self, expr),
            }
        }
    }
    let mut effects = Effects(false);
    if !matches!(bare(place), Expr::Path(_)) {
        effects.visit_expr(place);
        effects.visit_expr(value);
    }
    effects.0
}

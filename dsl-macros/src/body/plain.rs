//! The *plain copy* of a body, which confirms that the probe infers the types that the original
//! does.
//!
//! The probe calls other methods than the original and has other bounds, so rustc may infer more
//! from it, or less. That mostly fails to compile. It does not where rustc makes a choice, as of
//! the type that a number with no suffix falls back to, or of the method for a receiver of which it
//! knows only a part. So this copy is the original with a slot around those numbers and receivers
//! alone, and the compiler compares each with the probe's.

use super::literal::steered_by;
use super::slots::{Finished, Slots};
use super::{last_name, macros, result};
use crate::ptx::{Invocation, Role};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::{HashMap, VecDeque};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprLit, Generics, Macro, Signature, Stmt, Token, parse_quote};
use warpsmith_tree::{FactIndex, Inference, Position};

/// The probe's slots for numbers and methods, by their token. A macro can repeat a token, so each
/// has a queue.
#[derive(Default)]
pub struct Choices(HashMap<Key, VecDeque<(FactIndex, Position)>>);

/// A token's line, column and text.
type Key = (usize, usize, String);

fn key(span: Span, text: impl ToTokens) -> Key {
    let span = span.unwrap();
    (
        span.line(),
        span.column(),
        text.to_token_stream().to_string(),
    )
}

impl Choices {
    pub fn note(&mut self, span: Span, text: impl ToTokens, probed: FactIndex, at: Position) {
        self.0
            .entry(key(span, text))
            .or_default()
            .push_back((probed, at));
    }
}

#[derive(Default)]
pub struct PlainCopy {
    /// Statements for the function's own scope.
    pub statements: TokenStream,
    /// An expression for the facts of each pack.
    pub facts: Vec<TokenStream>,
    pub inferences: Vec<Inference>,
}

pub fn copy(
    signature: &Signature,
    outer_generics: &Generics,
    block: &Block,
    choices: Choices,
) -> PlainCopy {
    if choices.0.is_empty() {
        return PlainCopy::default();
    }
    let mut copier = Copier {
        choices,
        slots: Slots::default(),
        inferences: Vec::new(),
        steered: None,
    };
    let mut block = block.clone();
    // It stands inside the original's block, so it already sees the items there.
    block
        .stmts
        .retain(|statement| !matches!(statement, Stmt::Item(_)));
    let body = copier.body(Expr::Block(syn::ExprBlock {
        attrs: Vec::new(),
        label: None,
        block,
    }));
    let call = result::returning(signature, outer_generics, &body).probe;

    let Finished {
        packs,
        facts,
        positions,
        ..
    } = copier.slots.finish();
    let placed = |inference: Inference| Inference {
        plain: positions[inference.plain as usize],
        ..inference
    };
    PlainCopy {
        statements: quote!(#packs if false { loop {} #call; }),
        facts,
        inferences: copier.inferences.into_iter().map(placed).collect(),
    }
}

struct Copier {
    choices: Choices,
    slots: Slots,
    inferences: Vec<Inference>,
    /// The number, if any, whose type the cast being copied steers.
    steered: Option<*const ExprLit>,
}

impl Copier {
    /// A block for the body of the function or of a closure. The `loop {}` keeps it from the borrow
    /// checker.
    fn body(&mut self, mut body: Expr) -> TokenStream {
        let start = self.slots.mark();
        self.visit_expr_mut(&mut body);
        let declarations = self.slots.declare(start);
        quote!({ loop {} #declarations (#body) })
    }

    /// A slot to compare with the probe's, if the probe has one for this token.
    fn slot_for(&mut self, span: Span, text: impl ToTokens) -> Option<syn::Ident> {
        let (probed, at) = self.choices.0.get_mut(&key(span, text))?.pop_front()?;
        let (plain, slot) = self.slots.reserve();
        self.inferences.push(Inference { probed, plain, at });
        Some(slot)
    }

    /// A macro that the lowering has parsed already, with its arguments copied.
    fn invocation(&mut self, call: &Macro) -> syn::Result<Expr> {
        let name = last_name(&call.path);
        let mut expanded = match name.as_str() {
            "matches" => call
                .parse_body_with(|input: ParseStream| macros::matches(Span::call_site(), input))?,
            "ptx" => {
                let Invocation { operands, .. } = call.parse_body()?;
                let operands = operands.iter().map(|(role, operand)| match role {
                    Role::Out => quote!((#operand) = __w::conjure();),
                    _ => quote!(&(#operand);),
                });
                parse_quote!({ #(#operands)* })
            }
            _ if macros::standard_arguments(&name).is_some() => {
                let mut arguments =
                    call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
                arguments
                    .iter_mut()
                    .for_each(|argument| self.visit_expr_mut(argument));
                let call = Macro {
                    tokens: arguments.into_token_stream(),
                    ..call.clone()
                };
                return Ok(parse_quote!(#call));
            }
            _ => return Ok(parse_quote!(#call)),
        };
        self.visit_expr_mut(&mut expanded);
        Ok(parse_quote!({ #expanded }))
    }
}

/// It meets the tokens in the order in which the lowering does, and skips what that leaves to
/// rustc.
impl VisitMut for Copier {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Lit(number) if self.steered != Some(std::ptr::from_ref(number)) => {
                if let Some(slot) = self.slot_for(number.lit.span(), &number.lit) {
                    *expr = parse_quote!(__w::tie(#slot, #number));
                }
            }
            Expr::Cast(cast) => {
                let steered = steered_by(cast).map(|steered| std::ptr::from_ref(steered.literal));
                let outer = std::mem::replace(&mut self.steered, steered);
                self.visit_expr_mut(&mut cast.expr);
                self.steered = outer;
            }
            Expr::MethodCall(syn::ExprMethodCall {
                receiver,
                method,
                args,
                ..
            }) => {
                self.visit_expr_mut(receiver);
                args.iter_mut()
                    .for_each(|argument| self.visit_expr_mut(argument));
                if let Some(slot) = self.slot_for(method.span(), &method) {
                    **receiver = Expr::Verbatim(
                        quote_spanned!(method.span()=> (*__w::subject(#slot, &(#receiver)))),
                    );
                }
            }
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                self.visit_expr_mut(right);
                self.visit_expr_mut(left);
            }
            Expr::Closure(closure) => {
                *closure.body = Expr::Verbatim(self.body((*closure.body).clone()))
            }
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            Expr::Macro(syn::ExprMacro { mac, .. }) => {
                if let Ok(copy) = self.invocation(mac) {
                    *expr = copy;
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let start = self.slots.mark();
        let mut declarations = Vec::new();
        let mut first_undeclared = 0;
        // The statements stay where they are, since a steered number is known by its address.
        for (index, statement) in block.stmts.iter_mut().enumerate() {
            if let Stmt::Macro(syn::StmtMacro {
                mac, semi_token, ..
            }) = &statement
            {
                *statement = Stmt::Expr(parse_quote!(#mac), *semi_token);
            }
            self.visit_stmt_mut(statement);
            if self.slots.fill_a_pack(start) {
                declarations.push((
                    std::mem::replace(&mut first_undeclared, index + 1),
                    self.slots.declare(start),
                ));
            }
        }
        for (index, declaration) in declarations.into_iter().rev() {
            block
                .stmts
                .insert(index, Stmt::Expr(Expr::Verbatim(declaration), None));
        }
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<syn::Attribute>) {
        attributes.clear();
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_pat_mut(&mut self, _: &mut syn::Pat) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}

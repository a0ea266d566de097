//! Expressions and statements.

use crate::{Body, FactIndex, Label, Local, Pattern, Position, Ptx, TypeIndex, UseIndex};
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    pub at: Position,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExprKind {
    Literal(Literal, LiteralType),
    Local(UseIndex),
    /// A constant, a static, a unit variant or a function used as a value.
    Constant(FactIndex),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    /// `[value; N]`, with the type `[(); N]`.
    Repeat(Box<Expr>, TypeIndex),
    Struct {
        ty: FactIndex,
        name: String,
        fields: Vec<(String, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },

    Field(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    Deref(Box<Expr>),
    Borrow {
        place: Box<Expr>,
        mutable: bool,
        raw: bool,
    },

    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    /// `pointee` describes the target of a cast to a raw pointer.
    Cast {
        value: Box<Expr>,
        to: TypeIndex,
        pointee: Option<FactIndex>,
    },
    Assign {
        place: Box<Expr>,
        value: Box<Expr>,
    },
    Destructure {
        pattern: Box<Pattern>,
        value: Box<Expr>,
    },
    /// Rust evaluates `value` first only if both sides are primitive. Where that could show, `primitive` tells.
    Update {
        operator: Operator,
        place: Box<Expr>,
        value: Box<Expr>,
        primitive: Option<FactIndex>,
    },

    /// `result` describes the value of a call that may be a constructor or `default`.
    Call {
        callee: FactIndex,
        name: String,
        arguments: Vec<Expr>,
        result: Option<FactIndex>,
    },
    MethodCall {
        callee: FactIndex,
        name: String,
        receiver: Box<Expr>,
        arguments: Vec<Expr>,
    },
    CallValue {
        callee: Box<Expr>,
        arguments: Vec<Expr>,
    },
    Closure(Box<Closure>),

    Block {
        label: Option<Label>,
        statements: Vec<Statement>,
        tail: Option<Box<Expr>>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// Only inside the condition of an `if`, a `while` or a guard.
    Let(Box<Pattern>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Loop {
        label: Label,
        condition: Option<Box<Expr>>,
        body: Box<Expr>,
    },
    For {
        label: Label,
        pattern: Box<Pattern>,
        items: Box<Expr>,
        body: Box<Expr>,
        unroll: bool,
    },
    Break(Label, Option<Box<Expr>>),
    Continue(Label),
    Return(Option<Box<Expr>>),
    Try(Box<Expr>),

    Panic(Message),
    Print(Message, Output),
    Ptx(Box<Ptx>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Statement {
    Let { pattern: Pattern, ty: Option<TypeIndex>, value: Option<Expr>, otherwise: Option<Expr> },
    Expr(Expr),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Literal {
    Bool(bool),
    Char(char),
    Str(String),
    Bytes(Vec<u8>),
    /// Two's complement, if it is negative.
    Integer(u128),
    /// Decimal text, so that it is rounded once, to its own type.
    Float(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LiteralType {
    /// The literal's form says it.
    Evident,
    Suffix(String),
    Inferred(TypeIndex),
    /// The literal is the operand of a cast to this type, which steers its own.
    CastTo(TypeIndex),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    /// One pattern, or with a guard one for each alternative, since Rust tries the guard for each.
    pub patterns: Vec<Pattern>,
    pub guard: Option<Expr>,
    pub value: Expr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Closure {
    pub moves: bool,
    /// The locals that it declares. Any other that it uses is captured.
    pub locals: Range<Local>,
    pub uses: Range<UseIndex>,
    pub writes: Vec<Write>,
    pub body: Body,
}

/// A use that may change a variable, or what it points at.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Write {
    pub variable: UseIndex,
    /// Whether the place is the variable itself, and not a field, an element or a referent.
    pub whole: bool,
    /// The method whose receiver the place is, which only writes if it takes `&mut self`.
    pub method: Option<FactIndex>,
}

/// The arguments of `panic!` or `println!`. The host formats them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    Text(String),
    /// Each argument comes with whether it is only shown through `Debug`.
    Format(FactIndex, Vec<(Expr, bool)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    Stdout,
    Stderr,
}

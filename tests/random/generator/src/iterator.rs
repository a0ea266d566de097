//! Iterator chains, each of at most a dozen items.

use crate::scalar::cast;
use crate::scope::{Access, Generator};
use crate::types::{Ty, U8, U32, USIZE};

pub struct Chain {
    pub text: String,
    pub item: Ty,
    /// Implements `DoubleEndedIterator`.
    pub reversible: bool,
    /// Implements `ExactSizeIterator`.
    pub exact: bool,
}

impl Generator {
    /// An iterator whose closures assign to nothing.
    pub fn chain(&mut self) -> Chain {
        self.pure(|this| {
            let mut chain = this.source();
            for _ in 0..this.rng.below(3) {
                chain = this.adapt(chain);
            }
            chain
        })
    }

    pub fn source(&mut self) -> Chain {
        let array = self.place(Access::Read, |ty| matches!(ty, Ty::Array(..)));
        if let Some((array, Ty::Array(element, length))) = array.filter(|_| !self.rng.one_in(3)) {
            let size = 1 + self.rng.below(3);
            let text = match self.rng.below(7) {
                0 => format!("{array}.into_iter()"),
                1 => format!("{array}[{}..].iter().copied()", self.index(length + 1)),
                2 => format!("{array}[..={}].iter().cloned()", self.index(length)),
                3 => format!(
                    "{array}.{}({size}).map(|part| part[part.len() - 1])",
                    self.rng.among("windows chunks chunks_exact")
                ),
                4 => format!("{}.iter().copied()", self.slice(&array, &element, length)),
                _ => format!("{array}.iter().copied()"),
            };
            return Chain {
                text,
                item: *element,
                reversible: true,
                exact: true,
            };
        }
        if self.rng.one_in(8) {
            let text = format!("Digits({})", self.expr(&U32, 0));
            return Chain {
                text,
                item: U8,
                reversible: false,
                exact: false,
            };
        }
        let item = Ty::Int(self.int_type());
        let start = self.expr(&item, 0);
        let dots = self.rng.among(".. ..=");
        let (text, reversible) = match self.rng.below(4) {
            0 => (
                format!(
                    "({start}{dots}{}){}.take(4)",
                    self.expr(&item, 0),
                    self.rng.pick(&["", ".rev()"]).unwrap()
                ),
                false,
            ),
            1 => (format!("({start}{dots}{start}.saturating_add(3))"), true),
            _ => (format!("(0{item}{dots}({start} & 3) + 1)"), true),
        };
        Chain {
            text,
            item,
            reversible,
            exact: false,
        }
    }

    pub fn adapt(&mut self, chain: Chain) -> Chain {
        let Chain {
            text,
            item,
            reversible,
            exact,
        } = chain;
        let counted = |text, item| Chain {
            text,
            item,
            reversible: reversible && exact,
            exact,
        };
        match self.rng.below(19) {
            0 | 1 if reversible => Chain {
                text: text + ".rev()",
                item,
                reversible,
                exact,
            },
            2 => counted(text + ".enumerate()", Ty::tuple(USIZE, item)),
            3 => counted(format!("{text}.skip({})", self.index(3)), item),
            4 => counted(format!("{text}.take({})", self.index(5)), item),
            5 => counted(format!("{text}.step_by(1 + {})", self.index(3)), item),
            6 => {
                let mut other = self.source();
                if self.rng.one_in(3) {
                    other = self.adapt(other);
                }
                let text = format!("{text}.zip({})", other.text);
                let exact = exact && other.exact;
                let reversible = reversible && other.reversible && exact;
                Chain {
                    text,
                    item: Ty::tuple(item, other.item),
                    reversible,
                    exact,
                }
            }
            7 => {
                let text = format!(
                    "{text}.chain([{}, {}])",
                    self.expr(&item, 0),
                    self.expr(&item, 0)
                );
                Chain {
                    text,
                    item,
                    reversible,
                    exact: false,
                }
            }
            8 | 9 => {
                let method = self.rng.among("filter filter take_while skip_while");
                let text = format!("{text}.{method}({})", self.predicate(&item));
                Chain {
                    text,
                    item,
                    reversible: reversible && method == "filter",
                    exact: false,
                }
            }
            10 => Chain {
                text: format!("{text}.{}()", self.rng.among("fuse peekable")),
                item,
                reversible,
                exact,
            },
            11 => {
                let method = self.rng.among("filter_map map_while");
                let text = format!(
                    "{text}.{method}({})",
                    self.closure(std::slice::from_ref(&item), &item.option(), 0)
                );
                Chain {
                    text,
                    item,
                    reversible: reversible && method == "filter_map",
                    exact: false,
                }
            }
            12 => {
                let batch = self
                    .rng
                    .pick(&[item.option(), Ty::Array(item.clone().into(), 2)])
                    .unwrap();
                let closure = self.closure(std::slice::from_ref(&item), &batch, 0);
                let text = match self.rng.below(2) {
                    0 => format!("{text}.flat_map({closure})"),
                    _ => format!("{text}.map({closure}).flatten()"),
                };
                Chain {
                    text,
                    item,
                    reversible,
                    exact: false,
                }
            }
            13 => {
                let text =
                    format!("{text}.scan(0u8, |n, x| {{ *n += 1; (*n != 3).then_some(x) }})");
                Chain {
                    text,
                    item,
                    reversible: false,
                    exact: false,
                }
            }
            14 if let Some(log) = self.log() => Chain {
                text: format!("{text}.inspect(|x| x.feed(&mut {log}))"),
                item,
                reversible,
                exact,
            },
            15 => {
                let other = self.source();
                let front = self.rng.one_in(2);
                let mapped = format!(
                    "{}.map({})",
                    other.text,
                    self.closure(&[other.item], &item, 0)
                );
                let text = if front {
                    format!("{mapped}.chain({text})")
                } else {
                    format!("{text}.chain({mapped})")
                };
                Chain {
                    text,
                    item,
                    reversible: reversible && other.reversible,
                    exact: false,
                }
            }
            _ => {
                let result = self.scalar_type();
                Chain {
                    text: format!("{text}.map({})", self.closure(&[item], &result, 0)),
                    item: result,
                    reversible,
                    exact,
                }
            }
        }
    }

    /// A closure from a reference to `bool`.
    fn predicate(&mut self, item: &Ty) -> String {
        self.closure(std::slice::from_ref(item), &Ty::Bool, 0)
            .replacen('|', "|&", 1)
            .replacen(": ", ": &", 1)
    }

    /// A chain, consumed to give a `ty`.
    pub fn consumption(&mut self, ty: &Ty) -> String {
        let Chain { text, item, .. } = self.chain();
        self.scoped(|this| {
            this.restrict(&text, Access::Read);
            match (ty, this.rng.below(6)) {
                (Ty::Bool, 0..4) => format!(
                    "{text}.{}({})",
                    this.rng.among("any all"),
                    this.closure(&[item], ty, 0)
                ),
                (Ty::Int(_) | Ty::Float(_), 0 | 1) => {
                    format!(
                        "{text}.map({}).{}::<{ty}>()",
                        this.closure(&[item], ty, 0),
                        this.rng.among("sum sum product")
                    )
                }
                (Ty::Int(_), 2) if this.rng.one_in(2) => {
                    cast(&format!("{text}.count()"), &USIZE, ty)
                }
                (Ty::Int(_), 2) => cast(
                    &format!(
                        "{text}.position({}).unwrap_or(9)",
                        this.closure(&[item], &Ty::Bool, 0)
                    ),
                    &USIZE,
                    ty,
                ),
                (_, 3 | 4) => {
                    let method = match this.rng.below(5) {
                        0 => format!("nth({})", this.index(3)),
                        1 => format!("find({})", this.predicate(&item)),
                        2 | 3 if matches!(item, Ty::Int(_)) => {
                            this.rng.among("min() max()").to_owned()
                        }
                        _ => this.rng.among("last() next()").to_owned(),
                    };
                    this.restrict(&method, Access::Hidden);
                    format!(
                        "{text}.{method}.map_or({}, {})",
                        this.expr(ty, 0),
                        this.closure(&[item], ty, 0)
                    )
                }
                _ => format!(
                    "{text}.fold({}, {})",
                    this.expr(ty, 0),
                    this.closure(&[ty.clone(), item], ty, 0)
                ),
            }
        })
    }
}

//! Calls, all of which are inlined.

use super::coerce::references;
use super::{Call, Evaluator, Flow, MAX_CALL_DEPTH, Place, Value};
use crate::Frame;
use crate::ir::Location;
use crate::name::{self, FunctionName, Name};
use crate::probe::{Accumulator, Fact, Instance, registry};
use crate::types::{HostType, Kind, Scalar, Shape, Type, TypeRef};
use warpsmith_tree::{Body, Expr, FactIndex};

impl Evaluator<'_> {
    pub(super) fn call(
        &mut self,
        callee: FactIndex,
        name: &str,
        arguments: &'static [Expr],
        result: Option<FactIndex>,
    ) -> Flow<Value> {
        let mut arguments = self.eval_all(arguments)?;
        let result = result.map(|result| self.described(result)).transpose()?;
        match self.fact(callee) {
            Fact::Function(item) => self.call_item(item(), arguments, result),
            Fact::Builtin { receiver, result, accumulator } if !arguments.is_empty() => {
                arguments[0] = self.coerce(arguments[0].clone(), receiver().name)?;
                self.call_builtin(name, arguments, &result(), accumulator)
            }
            _ => self.bug("a fact is not a callee"),
        }
    }

    fn call_builtin(
        &mut self,
        name: &str,
        arguments: Vec<Value>,
        result: &HostType,
        accumulator: Option<fn() -> Accumulator>,
    ) -> Flow<Value> {
        let result = self.learn(result);
        // A user's iterator may have a `sum` of its own.
        if let Some(Accumulator { function, item }) = accumulator.map(|accumulator| accumulator())
            && Scalar::named(result.ty.name).zip(Scalar::named(references(item.name).1)).is_none()
            && self.implementation(name, &arguments, None)?.is_none()
        {
            let Some(instance) = Instance::of(function) else {
                return self.refuse(format!(
                    "the `{name}` of `{}` into `{}` is not device code\n  \
                     help: mark its `impl` `#[device]`, or use `fold`",
                    name::short(item.name),
                    name::short(result.ty.name)
                ));
            };
            return self.invoke(instance, arguments);
        }
        let value = self.builtin_method(name, arguments, result.ty.name, Some(&result))?;
        Ok(self.typed(value, result.ty.name))
    }

    pub(super) fn method_call(
        &mut self,
        callee: FactIndex,
        name: &str,
        receiver: &'static Expr,
        arguments: &'static [Expr],
    ) -> Flow<Value> {
        let evaluate = |this: &mut Self, ty: Name| {
            let place = this.place(receiver, ty.starts_with("&mut "))?;
            if matches!(this.fact(callee), Fact::Builtin { .. }) {
                this.check_namesakes(name, &place)?;
            }
            let receiver = this.adjust(place, ty)?;
            Ok([vec![receiver], this.eval_all(arguments)?].concat())
        };
        match self.fact(callee) {
            Fact::Builtin { receiver, result, accumulator } => {
                let arguments = evaluate(self, receiver().name)?;
                self.call_builtin(name, arguments, &result(), accumulator)
            }
            Fact::Function(item) => {
                let instance = self.marked(item())?;
                let Some(receiver) = instance.parameters().next() else { return self.bug("a method has no receiver") };
                let arguments = evaluate(self, receiver.name)?;
                self.check_receiver(&arguments[0], receiver.name)?;
                self.invoke(instance, arguments)
            }
            _ => self.bug("a fact is not a callee"),
        }
    }

    /// A probe always finds a number's own method, but on a reference rustc prefers a trait's that takes a reference.
    fn check_namesakes(&mut self, name: &str, receiver: &Place) -> Flow<()> {
        let namesakes = registry().namesakes(name);
        if namesakes.is_empty() {
            return Ok(());
        }
        let (depth, base) = self.depth(receiver)?;
        let (1.., Type::Scalar(number)) = (depth, self.type_at(&base)) else { return Ok(()) };
        let applies = |parameter: &TypeRef| {
            let (depth, base) = references(parameter.name);
            depth > 0 && Type::Scalar(number).answers_to(base)
        };
        match namesakes
            .iter()
            .find(|item| Instance::of(**item).is_some_and(|method| method.parameters().next().is_some_and(applies)))
        {
            Some(item) => self.refuse(format!(
                "cannot tell whether this is `{}::{name}` or `{}`\n  help: call it by its path",
                number.name(),
                name::short(item.name)
            )),
            None => Ok(()),
        }
    }

    /// rustc may have reached the method through a `Deref` that only applies under some bounds.
    fn check_receiver(&mut self, receiver: &Value, expected: Name) -> Flow<()> {
        match self.base_kind(receiver)? {
            Some(kind @ Kind::User(_)) if !Type::record(kind.clone(), []).answers_to(references(expected).1) => self
                .refuse(format!(
                    "this method of {} is reached through `Deref`, which device code does not support",
                    kind.describe()
                )),
            _ => Ok(()),
        }
    }

    /// The kind of the aggregate that a value is, or is a reference to.
    pub fn base_kind(&mut self, value: &Value) -> Flow<Option<Kind>> {
        match value.referent() {
            Some(pointer) => self.depth(&pointer.place).map(|(_, place)| self.kind_at(&place)),
            None => Ok(value.kind().cloned()),
        }
    }

    fn marked(&self, item: TypeRef) -> Flow<&'static Instance> {
        Instance::of(item).map_or_else(|| self.unmarked(item), Ok)
    }

    fn unmarked<T>(&self, item: TypeRef) -> Flow<T> {
        let marks = if FunctionName::of(item.name).declared_in.is_some() { "its `impl`" } else { "it" };
        self.refuse(format!("`{}` is not device code\n  help: mark {marks} `#[device]`", name::short(item.name)))
    }

    /// Calls a marked function, a constructor or a function of `core`.
    pub fn call_item(&mut self, item: TypeRef, arguments: Vec<Value>, result: Option<HostType>) -> Flow<Value> {
        if let Some(instance) = Instance::of(item) {
            return self.invoke(instance, arguments);
        }
        let function = FunctionName::of(item.name);
        if item.size > 0 {
            self.refuse("device code has no function pointers\n  help: call the function by its name")
        } else if function.is_constructor {
            self.call_constructor(item.name, function, arguments, result)
        } else if function.owner == "warpsmith_core::intrinsics" {
            self.intrinsic(function.name, &arguments)
        } else if function.is_standard {
            self.builtin_function(item.name, function, arguments, result.as_ref())
        } else {
            self.unmarked(item)
        }
    }

    fn call_constructor(
        &mut self,
        full: Name,
        function: FunctionName,
        mut arguments: Vec<Value>,
        result: Option<HostType>,
    ) -> Flow<Value> {
        // A variant's constructor is inside its enum, and a struct's has the struct's own name.
        let named = |name| self.lessons.types.named(name);
        let host =
            result.or_else(|| named(function.owner)).or_else(|| named(full.trim_end_matches("::{{constructor}}")));
        match (host, function.name, function.is_standard) {
            (Some(host), name, _) => {
                let variants = if let Shape::Record { kind, .. } = &host.shape { kind.definition() } else { None };
                let variant =
                    variants.and_then(|definition| definition.variants.iter().position(|variant| variant.name == name));
                self.construct(&host, variant.unwrap_or(0), arguments)
            }
            (None, "Some", true) => Ok(Value::some(arguments.swap_remove(0))),
            (None, "Ok", true) => Ok(self.typed(Value::ok(arguments.swap_remove(0)), function.owner)),
            (None, "Err", true) => Ok(self.typed(Value::err(arguments.swap_remove(0)), function.owner)),
            (None, name, _) => self
                .refuse(format!("`{name}` cannot be passed as a function here\n  help: use a closure that calls it")),
        }
    }

    /// Calls the closure or the function in a place.
    pub fn apply(&mut self, callee: &Place, arguments: Vec<Value>) -> Flow<Value> {
        let callee = self.behind_references(self.resolve(callee.clone()))?;
        if let Some(Kind::Closure(instance, closure)) = self.kind_at(&callee) {
            let captured = self.captured(instance, closure, &callee)?;
            return self.inline(instance, &closure.body, captured, arguments);
        }
        match self.read(&callee)? {
            Value::Function(item) => self.call_item(*item, arguments, None),
            other => self.bug(&format!("{} is called", other.describe())),
        }
    }

    pub fn invoke(&mut self, instance: &'static Instance, arguments: Vec<Value>) -> Flow<Value> {
        self.remembering(instance, arguments, |this, arguments| {
            this.inline(instance, &instance.tree.body, vec![None; instance.tree.mutable.len()], arguments)
        })
    }

    fn inline(
        &mut self,
        instance: &'static Instance,
        body: &'static Body,
        locals: Vec<Option<Place>>,
        arguments: Vec<Value>,
    ) -> Flow<Value> {
        let function = instance.tree.name.as_str();
        if self.calls.iter().any(|call| std::ptr::eq(call.body, body)) {
            return self
                .refuse(format!("`{function}` is recursive, and device code inlines every call\n  help: use a loop"));
        } else if self.calls.len() >= MAX_CALL_DEPTH {
            return self
                .refuse(format!("calls can be nested {MAX_CALL_DEPTH} deep in device code, and this one is deeper"));
        }
        let caller = self.ir.here;
        let site = (!self.calls.is_empty() || instance.item != self.request.signature.function)
            .then(|| self.ir.sites.intern(caller));
        let unrolling = std::mem::replace(&mut self.unrolling, false);
        let result = self.joined(|this, exit| {
            this.calls.push(Call { instance, body, locals, labels: Vec::new(), exit });
            this.ir.here = Location { frame: Frame { function, ..caller.frame }, caller: site };
            this.locate(if std::ptr::eq(body, &instance.tree.body) { instance.tree.at } else { body.value.at });
            let result = this.run(body, arguments);
            this.calls.pop();
            this.ir.here = caller;
            result
        });
        self.unrolling = unrolling;
        result
    }

    fn run(&mut self, body: &'static Body, arguments: Vec<Value>) -> Flow<Value> {
        let instance = self.instance();
        let plain = |index| instance.ty(index).name.replace("::{{closure}}", "");
        if body.hidden_result.is_some_and(|original| plain(original) != plain(body.result)) {
            return self.refuse(
                "cannot tell which type this function's `impl Trait` stands for\n  \
                 help: give the numbers that it returns a suffix, as in `0usize`",
            );
        }
        for ((pattern, ty), argument) in body.parameters.iter().zip(arguments) {
            let argument = self.coerce(argument, instance.ty(*ty).name)?;
            self.bind(pattern, argument)?;
        }
        let value = self.eval(&body.value)?;
        self.return_value(value)
    }
}

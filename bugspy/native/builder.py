"""Structured statements. Python code that uses them runs once, at compile time, and leaves machine code behind."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from bugspy.native.assembly import Module, Value
from bugspy.native.emitter import Emitter
from bugspy.native.expression import Expr, Operand, Row, Symbol, convert, lift
from bugspy.native.functions import integer, real
from bugspy.native.loops import Effect, run_loop
from bugspy.native.rewriting import invariants, substitution
from bugspy.native.storage import BOOL, INT, Kind

LEAST_WORK_COUNTED_APART = 40

_current: ContextVar[Emitter] = ContextVar("the function being written")


def emitter() -> Emitter:
    return _current.get()


def let_all(*operands: Operand) -> list[Expr]:
    """The values that expressions have now, whatever is stored later."""
    expressions = [lift(operand) for operand in operands]
    values = emitter().values(expressions)
    return [e if e.op == "literal" else emitter().named(v, e.tame) for e, v in zip(expressions, values, strict=True)]


def let(operand: Operand) -> Expr:
    return let_all(operand)[0]


def hoist(expressions: Sequence[Expr], *varying: Any) -> list[Expr]:
    """Compute now every part of the expressions that depends on none of the varying symbols and buffers."""
    fixed = invariants(expressions, lambda node: not node.free.isdisjoint(varying))
    return list(map(substitution(dict(zip(fixed, let_all(*fixed), strict=True))), expressions))


class Local(Symbol):
    """A variable that can be set again. It has the kind of its first value."""

    __slots__ = ()

    def __init__(self, initial: Operand) -> None:
        super().__init__("local", lift(initial).kind, tame=False)
        emitter().locals[self] = emitter().local(self.kind.value)
        self.set(initial)

    def set(self, value: Operand) -> None:
        code = emitter()
        code.do(f"store {code.values([convert(value, self.kind)])[0]}, ptr {code.locals[self]}")
        code.forget(self)


def store(place: Expr, value: Operand) -> None:
    """Write where `place` reads."""
    emitter().store(place.payload, *emitter().values([place.args[0], convert(value, place.kind)]))


@contextmanager
def when(condition: Operand) -> Iterator[None]:
    code = emitter()
    body, after = code.labels(2)
    code.branch(code.values([convert(condition, BOOL)])[0], body, after)
    code.begin(body)
    with code.scope(), code.counting(LEAST_WORK_COUNTED_APART):
        yield
    code.jump(after)
    code.begin(after)


@dataclass
class Repetition:
    _exit: str = field(repr=False)

    def stop_if(self, condition: Operand) -> None:
        code = emitter()
        (onward,) = code.labels(1)
        code.branch(code.values([convert(condition, BOOL)])[0], self._exit, onward)
        code.begin(onward)


@contextmanager
def _forever() -> Iterator[Repetition]:
    code = emitter()
    head, after = code.labels(2)
    code.jump(head)
    code.begin(head)
    code.forget()
    with code.scope(), code.counting():
        yield Repetition(after)
    code.jump(head)
    code.begin(after)


@contextmanager
def repeat(at_most: Operand) -> Iterator[Repetition]:
    """Go round until told to stop. Native code cannot be interrupted, so every loop has a cap."""
    left = Local(integer(at_most))
    with _forever() as repetition:
        repetition.stop_if(left <= 0)
        left.set(left - 1)
        yield repetition


@contextmanager
def loop(stop: Operand, first: Operand = 0, counter: Expr | None = None) -> Iterator[Expr]:
    """Count from `first` up to but not including `stop`, in order."""
    counter = Symbol("i", INT) if counter is None else counter
    first, stop = let_all(integer(first), integer(stop))
    if (stop - first).equals(1):
        with having(counter, first):
            yield counter
        return
    following = Local(first)
    with repeat(stop - first), having(counter, following):
        following.set(following + 1)
        yield counter


@contextmanager
def each(row: Row) -> Iterator[Expr]:
    """Visit the rows of a table in order."""
    with loop(row.size, counter=row):
        yield row


@contextmanager
def having(symbol: Expr, value: Operand) -> Iterator[None]:
    """Give a symbol a value."""
    code = emitter()
    (register,) = code.values([convert(value, symbol.kind)])
    with code.scope():
        code.bind(symbol, register)
        yield


def put(place: Expr, value: Operand) -> Effect:
    """In a plate: store a value. Every pass must have its own place."""
    return Effect("store", convert(value, place.kind), place)


def add(place: Expr, amount: Operand) -> Effect:
    """In a plate: add to a place, which passes may share."""
    return Effect("add", convert(amount, place.kind), place)


def plate(counter: Expr, *effects: Effect, first: Operand = 0, stop: Operand | None = None) -> None:
    """Do the effects for every row at once, in vector lanes. No pass may read what another writes."""
    if stop is None:
        assert isinstance(counter, Row)
        stop = counter.size
    shared = [e for e in effects if e.place is not None and e.action == "add" and counter not in e.place.free]
    rest = [effect for effect in effects if effect not in shared]
    code = emitter()
    sums = [Effect("sum", real(effect.value)) for effect in shared]
    totals = run_loop(code, counter, integer(first), integer(stop), sums + rest)
    for effect, amount in zip(shared, totals, strict=True):
        assert effect.place is not None
        store(effect.place, effect.place + code.named(amount, tame=False))


@dataclass(frozen=True)
class Function:
    name: str
    captured: tuple[Expr, ...]
    result: Kind | None

    def __call__(self, *operands: Expr) -> Any:
        code = emitter()
        if code.is_entry:
            # WORK is then the same at this point however Python has cut a run into calls.
            code.report_work()
            code.is_driver = True
        arguments = ", ".join(["ptr %memory", *map(str, code.values([*operands, *self.captured]))])
        instruction = f"call {self.result.value if self.result else 'void'} @{self.name}({arguments})"
        value = None
        if self.result:
            value = code.named(code.assign(instruction, self.result), tame=False)
        else:
            code.do(instruction)
        code.forget()
        return value


def define(module: Module, body: Callable[..., Any], kinds: Sequence[Kind], name: str | None = None) -> Function:
    """Write `body` as a function. Unnamed ones may read the symbols and locals around their definition."""
    code = Emitter(module, None if name else emitter())
    parameters = [Value(module.fresh("%argument"), kind) for kind in kinds]
    token = _current.set(code)
    try:
        returned = body(*(code.named(parameter) for parameter in parameters))
        result = None if returned is None else code.values([lift(returned)])[0]
    finally:
        _current.reset(token)
    name = name or module.fresh("procedure")
    code.define(name, [*parameters, *code.captured.values()], result, code.is_driver)
    return Function(name, tuple(code.captured), result.kind if result else None)


def procedure(body: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function of scalars once and call it, where plain Python would repeat its code at every use."""

    @wraps(body)
    def call(*operands: Operand) -> Any:
        module, arguments = emitter().module, [lift(operand) for operand in operands]
        kinds = tuple(argument.kind for argument in arguments)
        key = (body, kinds, *emitter().replaced.items())
        function = module.shared.get(key)
        if not isinstance(function, Function):
            function = module.shared[key] = define(module, body, kinds)
        return function(*arguments)

    return call

"""Expressions to instructions. Each is computed once per scope, before any loop in which it does not change."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from bugspy.native.assembly import Assembler, Module, Value, constant, mangled, type_name
from bugspy.native.expansions import EXPANSIONS, VECTOR_EXPANSIONS
from bugspy.native.expression import Expr, Symbol
from bugspy.native.functions import in_range, integer, position, real, select
from bugspy.native.loops import Effect, run_loop
from bugspy.native.primitives import PRIMITIVES, REDUCTIONS
from bugspy.native.rewriting import nodes
from bugspy.native.storage import BOOL, INT, REAL, Buffer, Constant, Kind, Stream

FAULT = Buffer(2)  # the number of the origin of an index that was out of range, and its value
MOST_ORIGINS = 2**24  # the index's tag is added to that number in multiples of this
LOG_GAMMAS = Constant.of(PRIMITIVES["lgamma"].numpy(np.arange(1.0, 4097)))
STORED_AS = {"?": "i8", "i": "i32", "l": "i64", "q": "i64", "d": "double"}


class Emitter(Assembler):
    """`mask` says which lanes are in use, inside a vector loop. Symbols of an enclosing function become parameters."""

    def __init__(self, module: Module, enclosing: "Emitter | None" = None) -> None:
        super().__init__(module)
        self.mask: Value | None = None
        self.locals: dict[Expr, str] = {}
        self.captured: dict[Expr, Value] = {}
        self.replaced: dict[Stream, Stream] = enclosing.replaced if enclosing else {}
        self._enclosing, self.is_entry, self.is_driver = enclosing, enclosing is None, False
        self._scopes: list[dict[Expr, Value]] = [{}]
        self._siblings: list[Expr] = []

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._scopes.append({})
        yield
        self._scopes.pop()

    def bind(self, expression: Expr, value: Value) -> None:
        self._scopes[-1][expression] = value

    def named(self, value: Value, tame: bool = True) -> Symbol:
        """An expression for a value that is already in a register."""
        symbol = Symbol(value.text, value.kind, tame)
        self.bind(symbol, value)
        return symbol

    def lookup(self, expression: Expr) -> Value | None:
        for scope in reversed(self._scopes):
            if expression in scope:
                return scope[expression]
        return None

    def forget(self, changed: Any = None) -> None:
        """Drop values that depend on a buffer or local that is written; by default, on any."""
        for scope in self._scopes:
            if changed is None:
                stale = [e for e in scope if any(isinstance(f, Buffer) or f in self.locals for f in e.free)]
            else:
                stale = [e for e in scope if changed in e.free]
            for expression in stale:
                del scope[expression]

    def values(self, expressions: Sequence[Expr]) -> list[Value]:
        """Several values at once, so that reductions over the same range can share a loop."""
        outer = self._siblings
        parts = nodes(*expressions, within=lambda node: node.op != "reduce" and self.lookup(node) is None)
        self._siblings = [part for part in parts if part.op == "reduce"]
        results = [self.value(expression) for expression in expressions]
        self._siblings = outer
        return results

    def value(self, expression: Expr) -> Value:
        if expression.op == "literal":
            return constant(expression.payload, expression.kind)
        result = self.lookup(expression)
        if result is None:
            result = self._compute(expression)
            self.bind(expression, result)
        return result

    def _compute(self, node: Expr) -> Value:
        match node.op:
            case "symbol":
                return self._symbol(node)
            case "load":
                return self._load(node.payload, self.value(node.args[0]))
            case "reduce":
                return self._reduce(node)
            case "position":
                return self._position(*node.payload, *node.args)
        if node.op in EXPANSIONS and node.kind is REAL:
            return self.value(EXPANSIONS[node.op](*node.args))
        operands = [self.value(arg) for arg in node.args]
        if node.op in VECTOR_EXPANSIONS and any(operand.lanes > 1 for operand in operands):
            return self.value(VECTOR_EXPANSIONS[node.op](*(self.named(each, tame=False) for each in operands)))
        if node.op == "lgamma":
            return self._log_gamma(*operands)
        return self.operate(node.op, node.kind, *operands)

    def _log_gamma(self, x: Value) -> Value:
        """Most are factorials of counts, which a table gives ten times sooner."""
        argument, result, (compute, after) = self.named(x), self.local("double"), self.labels(2)
        self.do(f"store {self.value(LOG_GAMMAS[position(argument, LOG_GAMMAS.size)])}, ptr {result}")
        self.branch(self.value(in_range(argument, LOG_GAMMAS.size)), after, compute)
        self.begin(compute)
        with self.counting():
            self.do(f"store {self.operate('lgamma', REAL, x)}, ptr {result}")
        self.jump(after)
        self.begin(after)
        return self.assign(f"load double, ptr {result}", REAL)

    def _symbol(self, symbol: Expr) -> Value:
        if symbol in self.locals:
            return self.assign(f"load {symbol.kind.value}, ptr {self.locals[symbol]}", symbol.kind)
        assert self._enclosing, f"{symbol} is used outside the block that gives it a value"
        return self.captured.setdefault(symbol, Value(self.module.fresh("%outer"), symbol.kind))

    def operate(self, op: str, kind: Kind, *operands: Value) -> Value:
        """One primitive on values, across lanes if any of them has several."""
        lanes = max(operand.lanes for operand in operands)
        a, *rest = spread = [self.spread(operand, lanes) for operand in operands]
        result = type_name(kind.value, lanes)
        match op:
            case "select":
                return self.assign(f"select {operands[0]}, {rest[0]}, {rest[1]}", kind, lanes)
            case "not":
                return self.assign(f"xor {a}, {self.spread(constant(True, BOOL), lanes).text}", kind, lanes)
            case "to_real":
                return self.assign(f"{'uitofp' if a.kind is BOOL else 'sitofp'} {a} to {result}", kind, lanes)
            case "to_integer":
                if a.kind is BOOL:
                    return self.assign(f"zext {a} to {result}", kind, lanes)
                return self.assign(f"freeze {result} {self.name(f'fptosi {a} to {result}')}", kind, lanes)
            case "to_bits" | "from_bits":
                return self.assign(f"bitcast {a} to {result}", kind, lanes)
        primitive = PRIMITIVES["mul" if op == "times" else op]
        spelling = primitive.real if a.kind is REAL else primitive.integer
        if spelling is None:
            return self.value(EXPANSIONS[op](*map(self.named, operands)))
        if spelling.startswith("llvm."):
            return Value(self.call(f"{spelling}.{mangled(kind.value, lanes)}", result, spread), kind, lanes)
        if "." in spelling:
            return self._foreign(spelling, spread)
        value = self.assign(", ".join([f"{spelling} {a}", *(other.text for other in rest)]), kind, lanes)
        if op in ("add", "sub") and lanes > 1:
            left, right = operands if operands[1].lanes == 1 or op == "sub" else operands[::-1]
            if left.first and right.lanes == 1:
                return replace(value, first=self.operate(op, kind, left.first, right))
        return value

    def _foreign(self, name: str, operands: Sequence[Value]) -> Value:
        """Call a C function of doubles, lane by lane if need be."""
        dispatch = ["i32 0"] if name.startswith("scipy.") else []
        lanes = operands[0].lanes
        if lanes == 1:
            return Value(self.call(name, "double", [*operands, *dispatch]), REAL)
        assert self.mask
        spilled = [self.local(operand.type) for operand in operands]
        for operand, pointer in zip(operands, spilled, strict=True):
            self.do(f"store {operand}, ptr {pointer}")
        with self.each_lane() as lane, self.counting():
            places = [self.name(f"getelementptr double, ptr {pointer}, {lane}") for pointer in spilled]
            result = self._foreign(name, [self.assign(f"load double, ptr {place}", REAL) for place in places])
            self.do(f"store {result}, ptr {places[0]}")
        return self.assign(f"load {operands[0].type}, ptr {spilled[0]}", REAL, lanes)

    @contextmanager
    def each_lane(self) -> Iterator[Value]:
        """A loop over the numbers of the lanes in use."""
        assert self.mask
        bits = self.name(f"zext i{self.mask.lanes} {self.name(f'bitcast {self.mask} to i{self.mask.lanes}')} to i64")
        before, (body, after), left = self.block, self.labels(2), self.module.fresh("%left")
        self.branch(self.assign(f"icmp ne i64 {bits}, 0", BOOL), body, after)
        self.begin(body)
        phi = self.reserve()
        yield Value(self.call("llvm.cttz.i64", "i64", [f"i64 {left}", "i1 true"]), INT)
        rest = self.name(f"and i64 {left}, {self.name(f'sub i64 {left}, 1')}")
        self.fill(phi, f"{left} = phi i64 [{bits}, %{before}], [{rest}, %{self.block}]")
        self.branch(self.assign(f"icmp ne i64 {rest}, 0", BOOL), body, after)
        self.begin(after)

    def any_lane(self, condition: Value) -> Value:
        if condition.lanes == 1:
            return condition
        return self.assign(
            f"icmp ne i{condition.lanes} {self.name(f'bitcast {condition} to i{condition.lanes}')}, 0", BOOL
        )

    def across_lanes(self, name: str, value: Value) -> Value:
        if value.lanes == 1:
            return value
        reduction = REDUCTIONS[name]
        start = [constant(reduction.identity, REAL)] if name in ("sum", "product") else []
        intrinsic = f"llvm.vector.reduce.{reduction.llvm}.{mangled('double', value.lanes)}"
        return Value(self.call(intrinsic, "double", [*start, value], "reassoc"), REAL)

    def _address(self, buffer: Buffer, index: Value) -> str:
        element, offset = STORED_AS[buffer.dtype.char], index.first or index
        address = self.name(f"getelementptr {element}, ptr {self.pointer(buffer)}, {offset}")
        return f"{type_name('ptr', offset.lanes)} {address}"

    def _load(self, buffer: Buffer, index: Value) -> Value:
        if isinstance(buffer, Constant) and (progression := buffer.progression()):
            return self.value(self.named(index) * progression[1] + progression[0])
        element, lanes = STORED_AS[buffer.dtype.char], index.lanes
        stored, address = type_name(element, lanes), self._address(buffer, index)
        if lanes == 1:
            raw = self.name(f"load {stored}, {address}")
        else:
            how = (
                f"load.{mangled(element, lanes)}.p0" if index.first else f"gather.{mangled(element, lanes)}.v{lanes}p0"
            )
            arguments = [address, f"i32 {buffer.dtype.itemsize}", self.mask, f"{stored} zeroinitializer"]
            raw = self.call(f"llvm.masked.{how}", stored, arguments)
        if element != buffer.kind.value:
            raw = self.name(
                f"{'trunc' if buffer.kind is BOOL else 'sext'} {stored} {raw} to {type_name(buffer.kind.value, lanes)}"
            )
        return Value(raw, buffer.kind, lanes)

    def store(self, buffer: Buffer, index: Value, value: Value) -> None:
        assert buffer.kind is not BOOL and not isinstance(buffer, Constant)
        address, lanes = self._address(buffer, index), index.lanes
        if lanes == 1:
            self.do(f"store {value}, {address}")
        else:
            vector = mangled(buffer.kind.value, lanes)
            how = f"store.{vector}.p0" if index.first else f"scatter.{vector}.v{lanes}p0"
            self.call(f"llvm.masked.{how}", "void", [self.spread(value, lanes), address, "i32 8", self.mask])
        self.forget(buffer)

    def add_to(self, buffer: Buffer, index: Value, amount: Value) -> None:
        """Lanes may name the same element, unless they count up."""
        if index.lanes == 1 or index.first:
            self.store(buffer, index, self.operate("add", amount.kind, self._load(buffer, index), amount))
            return
        assert self.mask
        zeros = [constant(0, value.kind) for value in (index, amount)]
        vectors = [self.operate("select", z.kind, self.mask, v, z) for v, z in zip((index, amount), zeros, strict=True)]
        vectors = [self.spread(vector, index.lanes) for vector in vectors]
        for lane in range(index.lanes):
            self.add_to(buffer, *(self.assign(f"extractelement {v}, i64 {lane}", v.kind) for v in vectors))

    def _reduce(self, node: Expr) -> Value:
        counter, first, stop, _ = node.args
        same_range = [s for s in self._siblings if all(a is b for a, b in zip(s.args[:3], node.args, strict=False))]
        self._siblings = [s for s in self._siblings if s.args[0] is not counter]
        together = [s for s in dict.fromkeys([node, *same_range]) if self.lookup(s) is None]
        totals = run_loop(self, counter, first, stop, [Effect(s.payload, s.args[3]) for s in together])
        for sibling, value in zip(together, totals, strict=True):
            self.bind(sibling, value)
        return totals[0]

    def _position(self, extent: int, origin: Any, index: Expr, tag: Expr | None = None) -> Value:
        if origin is not None:
            bad = self.value(~in_range(index, extent))
            if bad.lanes > 1 and self.mask:
                bad = self.operate("and", BOOL, bad, self.mask)
            offender = self.operate("select", REAL, bad, self.value(index), constant(inf, REAL))
            note, after = self.labels(2)
            self.branch(self.any_lane(bad), note, after)
            self.begin(note)
            number = self.module.fault_origins.setdefault(origin, len(self.module.fault_origins) + 1)
            code, none = constant(number, REAL), constant(inf, REAL)
            if tag is not None:
                with self.scope():
                    codes = self.operate("select", REAL, bad, self.value(real(tag) * MOST_ORIGINS + number), none)
                code = self.across_lanes("least", codes)
                offender = self.operate("select", REAL, self.operate("eq", BOOL, codes, code), offender, none)
            self.store(FAULT, constant(0, INT), code)
            self.store(FAULT, constant(1, INT), self.across_lanes("least", offender))
            self.jump(after)
            self.begin(after)
        return self.value(integer(select(index > 1, select(index < extent, index, extent), 1.0)) - 1)

"""LLVM's text form: values, instructions, blocks and functions, and the C functions that they may call."""

import ctypes
import struct
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count, pairwise

from llvmlite import binding as llvm
from numpy.random import _generator
from scipy.special import cython_special

from bugspy.native.storage import BOOL, INT, REAL, Buffer, Kind, Stream

# Compiled code counts its own instructions, roughly weighted: a measure of time that is the same on every run.
WORK = Buffer(1, INT)
LONGEST_OPTIMISED_BLOCK = 5000  # instructions
COSTS = {
    "llvm.masked.gather": 20,
    "llvm.masked.scatter": 40,
    "llvm.sqrt": 10,
    "llvm.vector": 10,
    "llvm.": 1,
    "scipy.": 120,
    "": 50,
}


@cache
def host_lanes() -> int:
    """How many doubles this CPU takes at once. Without masked loads and gathers, plain loops do better."""
    features = llvm.get_host_cpu_features()
    return 8 if features.get("avx512dq") else 4 if features.get("avx2") else 1


@dataclass(frozen=True, slots=True)
class Value:
    """A register or constant, scalar if it has one lane. `first` is set when the lanes count up from it by ones."""

    text: str
    kind: Kind
    lanes: int = 1
    first: "Value | None" = None

    @property
    def type(self) -> str:
        return type_name(self.kind.value, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def type_name(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def mangled(element: str, lanes: int) -> str:
    """A type as the names of intrinsics spell it."""
    return (f"v{lanes}" if lanes > 1 else "") + ("f64" if element == "double" else element)


def constant(number: float, kind: Kind) -> Value:
    if kind is REAL:
        return Value("0x" + struct.pack(">d", number).hex().upper(), kind)
    return Value(str(bool(number)).lower() if kind is BOOL else str(int(number)), kind)


@cache
def foreign_address(name: str) -> int:
    """Where "scipy.NAME" or "numpy.NAME" is."""
    home, _, function = name.partition(".")
    if home == "numpy":
        return ctypes.cast(getattr(ctypes.CDLL(_generator.__file__), function), ctypes.c_void_p).value or 0
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    for key, capsule in cython_special.__pyx_capi__.items():
        # A function of several types has one entry for each, under a numbered prefix.
        if key.removeprefix("__pyx_fuse_").lstrip("0123456789_") == function:
            signature = name_of(capsule)
            if set(signature.decode().translate({40: 32, 41: 32, 44: 32}).split()[:-2]) == {"double"}:
                return int(pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature))
    raise LookupError(f"scipy.special.cython_special has no real function {function}")


class Module:
    """Functions that are compiled together, and everything outside them that they refer to."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        self.slots: dict[Buffer | Stream, int] = {}
        self.fault_origins: dict[Hashable, int] = {}
        self.shared: dict[Hashable, object] = {}
        self._numbers = count()

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def __str__(self) -> str:
        return "\n".join([*self.declarations.values(), *self.definitions])


class Assembler:
    """One function being written. Its first parameter is the table of a chain's buffer addresses."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._pointers: dict[Buffer | Stream, str] = {}
        self.block = "body"
        self._cost = 10
        self._work = self.local("i64")
        self._entry.append(f"store i64 0, ptr {self._work}")

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def name(self, instruction: str) -> str:
        register = self.module.fresh("%v")
        self._lines.append(f"{register} = {instruction}")
        self._cost += 8 if instruction.startswith("fdiv") else 1
        return register

    def assign(self, instruction: str, kind: Kind, lanes: int = 1) -> Value:
        return Value(self.name(instruction), kind, lanes)

    @contextmanager
    def counting(self, least: int = 0) -> Iterator[None]:
        """Count the work of a block each time that it runs. Below the `least`, it is taken to run once."""
        outside, self._cost = self._cost, 2
        yield
        if self._cost < least:
            self._cost += outside
        else:
            self._add_work(self._work, self._cost)
            self._cost = outside

    def _add_work(self, pointer: str, amount: object) -> None:
        so_far = self.name(f"load i64, ptr {pointer}")
        self.do(f"store i64 {self.name(f'add i64 {so_far}, {amount}')}, ptr {pointer}")

    def labels(self, how_many: int) -> list[str]:
        return [self.module.fresh("b") for _ in range(how_many)]

    def begin(self, label: str) -> None:
        self.block = label
        self._lines.append(f"{label}:")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Value, if_true: str, if_false: str) -> None:
        self.do(f"br {condition}, label %{if_true}, label %{if_false}")

    def reserve(self) -> int:
        """Keep a line for an instruction whose operands do not exist yet."""
        self._lines.append("")
        return len(self._lines) - 1

    def fill(self, line: int, instruction: str) -> None:
        self._lines[line] = instruction

    def local(self, type_: str) -> str:
        pointer = self.module.fresh("%local")
        self._entry.append(f"{pointer} = alloca {type_}")
        return pointer

    def pointer(self, item: Buffer | Stream) -> str:
        if item not in self._pointers:
            slot = self.module.slots.setdefault(item, len(self.module.slots))
            self._entry.append(f"%slot{slot} = getelementptr ptr, ptr %memory, i64 {slot}")
            self._entry.append(f"%buffer{slot} = load ptr, ptr %slot{slot}")
            self._pointers[item] = f"%buffer{slot}"
        return self._pointers[item]

    def spread(self, value: Value, lanes: int) -> Value:
        """The same value in every lane."""
        if value.lanes == lanes:
            return value
        if not value.text.startswith("%"):
            return Value(f"splat ({value})", value.kind, lanes)
        vector = type_name(value.kind.value, lanes)
        one = self.name(f"insertelement {vector} poison, {value}, i64 0")
        return self.assign(
            f"shufflevector {vector} {one}, {vector} poison, <{lanes} x i32> zeroinitializer", value.kind, lanes
        )

    def call(self, name: str, result: str, arguments: Sequence[object], flags: str = "") -> str:
        """Call an intrinsic or a C function. Each argument is spelt with its type."""
        texts = [str(argument) for argument in arguments]
        self._cost += next(cost for prefix, cost in COSTS.items() if name.startswith(prefix))
        name = name.removeprefix("libm.")
        if name not in self.module.declarations:
            types = [text[: text.index(">") + 1] if text[0] == "<" else text.split()[0] for text in texts]
            self.module.declarations[name] = f"declare {result} @{name}({', '.join(types)}) nounwind"
        instruction = f"call {flags} {result} @{name}({', '.join(texts)})"
        if result == "void":
            self.do(instruction)
            return ""
        return self.name(instruction)

    def _is_unwieldy(self) -> bool:
        """LLVM's time to optimise a block grows faster than its length, and thousands of statements may share one."""
        labels = [number for number, line in enumerate(self._lines) if line.endswith(":")]
        return any(stop - start > LONGEST_OPTIMISED_BLOCK for start, stop in pairwise([0, *labels, len(self._lines)]))

    def report_work(self) -> None:
        """Add the work of this function's blocks so far to WORK."""
        self._add_work(self.pointer(WORK), self.name(f"load i64, ptr {self._work}"))
        self.do(f"store i64 0, ptr {self._work}")

    def define(self, name: str, parameters: Sequence[object], result: Value | None, is_driver: bool = False) -> None:
        """A driver calls other functions in a loop, and what it does only once for each call is not counted."""
        if not is_driver:
            self._add_work(self._work, self._cost)
        self.report_work()
        header = ", ".join(["ptr %memory", *map(str, parameters)])
        # C reads a whole byte as a bool, of which LLVM would otherwise set only the lowest bit.
        returned = "void" if result is None else "zeroext i1" if result.type == "i1" else result.type
        self.module.definitions += [
            f"define {returned} @{name}({header}) nounwind{' noinline optnone' * self._is_unwieldy()} {{",
            *self._entry,
            "br label %body\nbody:",
            *self._lines,
            f"ret {result or 'void'}\n}}",
        ]

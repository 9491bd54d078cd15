"""Writing LLVM IR, the portable assembly language that LLVM turns into machine code.

A `Vector` stands for a register that holds several numbers, each in its own "lane". Arithmetic on
it computes nothing: it adds an instruction to the `Code`.
"""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

LoopSteps = tuple[int, int, Sequence[int]]
"""A loop's size, the length of its steps, and each array's stride along it."""

BOOL, BYTE = np.dtype(bool), np.dtype(np.uint8)


def scalar_type(dtype: np.dtype[Any]) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


@dataclass(frozen=True)
class Vector:
    """`width` numbers in a register. LLVM splits or pads it to fit the processor's own."""

    code: Code
    name: str
    dtype: np.dtype[Any]
    width: int

    @property
    def type(self) -> str:
        return f"<{self.width} x {scalar_type(self.dtype)}>"

    @property
    def suffix(self) -> str:
        """The type as the name of an intrinsic ends in it, such as `v8f32`."""
        return f"v{self.width}{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def result(self, instruction: str, dtype: DTypeLike | None = None) -> Vector:
        """Write an instruction, and return the register that it fills."""
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return Vector(self.code, self.code.value(instruction), dtype, self.width)

    def like(self, other: Vector | float) -> Vector:
        """Make a number into a vector of our type."""
        if isinstance(other, Vector):
            return other
        return self.code.constant(other, self.dtype, self.width)

    def binary(self, instruction: str, other: Vector | float) -> Vector:
        return self.result(f"{instruction} {self}, {self.like(other).name}")

    def _arithmetic(self, name: str, other: Vector | float) -> Vector:
        return self.binary("f" + name if self.dtype.kind == "f" else name, other)

    def __add__(self, other: Vector | float) -> Vector:
        return self._arithmetic("add", other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self._arithmetic("sub", other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self._arithmetic("mul", other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self.binary("fdiv", other)

    def compare(self, relation: str, other: Vector | float) -> Vector:
        """`relation` is eq, ne, lt, le, gt or ge. Only ne holds for a nan."""
        if self.dtype.kind == "f":
            test = f"fcmp {'u' if relation == 'ne' else 'o'}{relation}"
        else:
            sign = "" if relation in ("eq", "ne") else "s" if self.dtype.kind == "i" else "u"
            test = f"icmp {sign}{relation}"
        return self.result(f"{test} {self}, {self.like(other).name}", bool)

    def unless(self, condition: Vector, other: Vector | float) -> Vector:
        """This value, but `other` where the condition holds."""
        return self.result(f"select {condition}, {self.like(other)}, {self}")

    def call(self, intrinsic: str, *others: Vector | float) -> Vector:
        """Call an intrinsic: a function of LLVM's own."""
        name = f"{intrinsic}.{self.suffix}"
        arguments = [str(self.like(each)) for each in (self, *others)]
        return self.result(self.code.intrinsic(self.type, name, *arguments))

    def convert(self, instruction: str, dtype: DTypeLike) -> Vector:
        to = f"<{self.width} x {scalar_type(np.dtype(dtype))}>"
        return self.result(f"{instruction} {self} to {to}", dtype)

    def astype(self, dtype: np.dtype[Any]) -> Vector:
        own, signed = self.dtype, self.dtype.kind == "i"
        if dtype == BOOL != own:
            return self.compare("ne", 0)
        if scalar_type(dtype) == scalar_type(own):
            return Vector(self.code, self.name, dtype, self.width)
        grows = own == BOOL or dtype.itemsize > own.itemsize
        if own.kind == "f" and dtype.kind != "f":
            return self.convert("fptosi", dtype)  # only for numbers that are known to fit
        if own.kind == "f":
            return self.convert("fpext" if grows else "fptrunc", dtype)
        if dtype.kind == "f":
            return self.convert("sitofp" if signed else "uitofp", dtype)
        return self.convert(("sext" if signed else "zext") if grows else "trunc", dtype)

    def shuffle(self, other: Vector | float | None, lanes: Sequence[int]) -> Vector:
        """Pick lanes, counting through this vector's and then the other's."""
        if list(lanes) == list(range(self.width)):
            return self
        picks = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        second = f"{self.type} poison" if other is None else self.like(other)
        name = self.code.value(f"shufflevector {self}, {second}, {picks}")
        return Vector(self.code, name, self.dtype, len(lanes))

    def resize(self, width: int, padding: float | None = None) -> Vector:
        """Drop the last lanes, or add some that hold `padding` or, by default, anything."""
        return self.shuffle(padding, [min(lane, self.width) for lane in range(width)])

    def padded(self, padding: float | None = None) -> Vector:
        """Add lanes up to the next power of two."""
        return self.resize(2 ** (self.width - 1).bit_length(), padding)


@dataclass(frozen=True)
class Pointer:
    """The address of an element."""

    code: Code
    name: str
    dtype: np.dtype[Any]

    def plus(self, count: int | str, stride: int = 1) -> Pointer:
        if count == 0 or stride == 0:
            return self
        step = stride * self.dtype.itemsize
        by = self.code.value(f"mul i64 {count}, {step}") if isinstance(count, str) else count * step
        return Pointer(self.code, self.code.bytes_after(self.name, by), self.dtype)

    def load(self, width: int, stride: int = 1) -> Vector:
        """Read exactly `width` elements, `stride` apart."""
        return self.gather([lane * stride for lane in range(width)])

    def gather(self, offsets: Sequence[int]) -> Vector:
        """Read the elements at these offsets, and none before the lowest or after the highest."""
        width, low, high = len(offsets), min(offsets), max(offsets)
        length = min(width, high + 1 - low)
        if (high - low) // length >= max(1, width // 4):  # far apart: one at a time
            vector = Vector(self.code, "poison", self._stored_dtype, width)
            for lane, offset in enumerate(offsets):
                scalar = scalar_type(vector.dtype)
                one = self.code.value(f"load {scalar}, ptr {self.plus(offset).name}, align 1")
                vector = vector.result(f"insertelement {vector}, {scalar} {one}, i32 {lane}")
            return vector.astype(self.dtype)
        # Close together: read all that lies between, and pick the lanes that we want.
        vector = self.plus(low)._row(length)
        vector = vector.shuffle(0, [min(offset - low, length) for offset in offsets])
        for end in range(low + length, high + 1, length):
            start = min(end, high + 1 - length)
            picks = [
                width + at - start if 0 <= at - start < length else lane
                for lane, at in enumerate(offsets)
            ]
            vector = vector.shuffle(self.plus(start)._row(length), picks)
        return vector.astype(self.dtype)

    @property
    def _stored_dtype(self) -> np.dtype[Any]:
        return BYTE if self.dtype == BOOL else self.dtype

    def _row(self, width: int) -> Vector:
        mask = self._mask(width)
        zeros = self.code.constant(0, self._stored_dtype, mask.width if mask else width)
        if mask is None:
            return zeros.result(f"load {zeros.type}, ptr {self.name}, align 1")
        arguments = f"ptr {self.name}", "i32 1", str(mask), str(zeros)
        call = self.code.intrinsic(zeros.type, f"masked.load.{zeros.suffix}.p0", *arguments)
        return zeros.result(call).resize(width)

    def _mask(self, width: int) -> Vector | None:
        """Which lanes to move, if a mask can save moving 13 numbers as 8, and 4, and 1."""
        if not self.code.has_masks or width.bit_count() == 1:
            return None
        return self.code.constant(1, BOOL, width).padded(0)

    def prefetch(self, distance: int) -> None:
        """Ask for the memory some bytes on. It is only a hint, so any address is harmless."""
        ahead = self.plus(distance // self.dtype.itemsize).name
        hints = "i32 0", "i32 2", "i32 1"  # for reading, into the second-level cache, as data
        self.code.write(self.code.intrinsic("void", "prefetch.p0", f"ptr {ahead}", *hints))

    def store(self, vector: Vector, stride: int = 1) -> None:
        self.scatter(vector, [lane * stride for lane in range(vector.width)])

    def scatter(self, vector: Vector, offsets: Sequence[int]) -> None:
        """Write each lane at its offset. Lanes that are neighbours in memory go together."""
        vector = vector.astype(self._stored_dtype)
        for shift, run in itertools.groupby(range(vector.width), lambda i: offsets[i] - i):
            lanes = list(run)
            part, place = vector.shuffle(0, lanes), f"ptr {self.plus(lanes[0] + shift).name}"
            if mask := self._mask(part.width):
                part = part.padded()
                call = f"masked.store.{part.suffix}.p0", str(part), place, "i32 1", str(mask)
                self.code.write(self.code.intrinsic("void", *call))
            else:
                self.code.write(f"store {part}, {place}, align 1")


class Variable:
    """A vector that changes, such as a running total. LLVM keeps it in a register."""

    def __init__(self, start: Vector) -> None:
        self.start, self.name = start, start.code.new_name()
        start.code.variables.append(f"{self.name} = alloca {start.type}")
        self.set(start)

    def get(self) -> Vector:
        return self.start.result(f"load {self.start.type}, ptr {self.name}")

    def set(self, vector: Vector) -> None:
        vector.code.write(f"store {vector}, ptr {self.name}")


class Code:
    """The body of one function."""

    def __init__(self, has_masks: bool = False) -> None:
        self.has_masks = has_masks  # whether the processor is quick to load and store some lanes
        self.variables: list[str] = []
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._numbers = itertools.count()

    def __str__(self) -> str:
        return "\n".join(f"  {line}" for line in (*self.variables, *self.lines))

    def new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def write(self, line: str) -> None:
        self.lines.append(line)

    def value(self, instruction: str) -> str:
        name = self.new_name()
        self.write(f"{name} = {instruction}")
        return name

    def intrinsic(self, result: str, name: str, *arguments: str) -> str:
        """The instruction that calls a function of LLVM's own. Each argument is `type value`."""
        types = [re.split(r"(?<=>) " if each[0] == "<" else " ", each)[0] for each in arguments]
        self.declarations.add(f"declare {result} @llvm.{name}({', '.join(types)})")
        return f"call {result} @llvm.{name}({', '.join(arguments)})"

    def bytes_after(self, pointer: str, count: int | str) -> str:
        return self.value(f"getelementptr i8, ptr {pointer}, i64 {count}")

    def minimum(self, a: int | str, b: int | str) -> str:
        return self.value(self.intrinsic("i64", "smin.i64", f"i64 {a}", f"i64 {b}"))

    def constant(self, number: float, dtype: np.dtype[Any], width: int) -> Vector:
        if dtype.kind == "f":
            text = "0x" + struct.pack(">d", float(dtype.type(number))).hex()
        else:
            text = str(int(number))
        lanes = ", ".join([f"{scalar_type(dtype)} {text}"] * width)
        return Vector(self, f"<{lanes}>" if text.strip("0x") else "zeroinitializer", dtype, width)

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        body, after = self.new_name(), self.new_name()
        self.write(f"br i1 {condition}, label {body}, label {after}\n{body[1:]}:")
        yield
        self.write(f"br label {after}\n{after[1:]}:")

    @contextmanager
    def repeat(self, first: int | str, last: int | str) -> Iterator[str]:
        """`for index in range(first, last)`, for a range that is not empty."""
        counter, body, after = self.new_name(), self.new_name(), self.new_name()
        self.variables.append(f"{counter} = alloca i64")
        self.write(f"store i64 {first}, ptr {counter}\n  br label {body}\n{body[1:]}:")
        index = self.value(f"load i64, ptr {counter}")
        yield index
        following = self.value(f"add nsw i64 {index}, 1")
        more = self.value(f"icmp slt i64 {following}, {last}")
        self.write(f"store i64 {following}, ptr {counter}")
        self.write(f"br i1 {more}, label {body}, label {after}\n{after[1:]}:")

    def steps(self, size: int, step: int, shared: bool) -> Iterator[tuple[int | str, int]]:
        """Cover `size` elements, `step` at a time. Yield each step's number and its length.

        The caller's loop body runs at most twice, to write the code for the full steps and for a
        last, shorter one. A `shared` loop takes only the steps from `%first` to `%last`.
        """
        full, rest = divmod(size, step)
        if full and shared:
            last = self.minimum("%last", full)
            has_any = self.value(f"icmp slt i64 %first, {last}")
            with self.when(has_any), self.repeat("%first", last) as index:
                yield index, step
        elif full > 1:
            with self.repeat(0, full) as index:
                yield index, step
        elif full:
            yield 0, step
        if rest:
            with self.when(self.value(f"icmp sgt i64 %last, {full}") if shared else "true"):
                yield full, rest

    def nest(
        self, pointers: Sequence[Pointer], loops: Sequence[LoopSteps], shared: bool = False
    ) -> Iterator[tuple[Sequence[Pointer], list[int]]]:
        """Write loops inside each other. Yield the moved pointers, and each step's length."""
        if not loops:
            yield pointers, []
            return
        size, step, strides = loops[0]
        for index, length in self.steps(size, step, shared):
            pairs = zip(pointers, strides, strict=True)
            moved = [pointer.plus(index, step * stride) for pointer, stride in pairs]
            for inner, lengths in self.nest(moved, loops[1:]):
                yield inner, [length, *lengths]

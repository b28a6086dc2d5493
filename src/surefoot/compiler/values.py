"""Traced values, and the arithmetic that records itself.

Two rewrites happen here and nowhere later, so that every target rounds alike: constants fold,
and a product that feeds a sum becomes one fused multiply-add.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from numbers import Real as Number
from typing import NoReturn, Self, TypeAlias

from surefoot.compiler.ir import Kind, Node, Op
from surefoot.compiler.trace import emit
from surefoot.errors import TraceError


class Value:
    """Stands for something that is known only when the compiled code runs."""

    __slots__ = ("node",)
    kind: Kind

    def __init__(self, node: Node) -> None:
        self.node = node

    def __bool__(self) -> NoReturn:
        raise TraceError(
            "Python's `if`, `and`, `or`, `not`, `min` and `max` cannot look at a traced value, "
            "because it differs from world to world; use where(condition, a, b), minimum, "
            "maximum and the operators &, | and ~"
        )

    def __float__(self) -> NoReturn:
        raise TraceError(
            "a traced value is not a Python number, so float() and the `math` module cannot "
            "take it; use Surefoot's own sin, exp, sqrt and the rest"
        )

    __int__ = __index__ = __float__


class _Logical(Value):
    __slots__ = ()

    def __and__(self, other: Self) -> Self:
        return type(self)(emit(Op.AND, self.kind, (self.node, self._alike(other))))

    def __or__(self, other: Self) -> Self:
        return type(self)(emit(Op.OR, self.kind, (self.node, self._alike(other))))

    def __invert__(self) -> Self:
        return type(self)(emit(Op.NOT, self.kind, (self.node,)))

    def _alike(self, other: object) -> Node:
        if not isinstance(other, type(self)):
            raise TraceError(f"& and | join two traced comparisons, not {type(other).__name__}")
        return other.node


class Flag(_Logical):
    """A truth value that all worlds of a block share."""

    __slots__ = ()
    kind = Kind.FLAG


class Mask(_Logical):
    """A truth value for each world."""

    __slots__ = ()
    kind = Kind.MASK

    def any(self) -> Flag:
        """Whether it holds for any active world of the block."""
        return Flag(emit(Op.ANY, Kind.FLAG, (self.node,)))


def nowhere() -> Mask:
    """A mask that holds in no world."""
    return real(0) > 0


def all_of(masks: Iterable[Mask]) -> Mask:
    return reduce(operator.and_, masks)


class Index(Value):
    """An integer that all worlds of a block share."""

    __slots__ = ()
    kind = Kind.INDEX

    def _with(self, op: Op, kind: Kind, other: Index | int) -> Node:
        return emit(op, kind, (self.node, index(other).node))

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int) and other == 0:
            return self
        return Index(self._with(Op.ADD, Kind.INDEX, other))

    def __sub__(self, other: Index | int) -> Index:
        return Index(self._with(Op.SUBTRACT, Kind.INDEX, other))

    def __mul__(self, other: Index | int) -> Index:
        if isinstance(other, int) and other == 1:
            return self
        return Index(self._with(Op.MULTIPLY, Kind.INDEX, other))

    def __lt__(self, other: Index | int) -> Flag:
        return Flag(self._with(Op.LESS, Kind.FLAG, other))

    def __gt__(self, other: Index | int) -> Flag:
        return index(other) < self

    def equals(self, other: Index | int) -> Flag:
        return Flag(self._with(Op.EQUAL, Kind.FLAG, other))

    def to_real(self) -> Real:
        return Real(emit(Op.TO_REAL, Kind.REAL, (self.node,)))


def index(value: Index | int) -> Index:
    if isinstance(value, Index):
        return value
    return Index(Node(Op.CONSTANT, Kind.INDEX, data=int(value)))


def argument(name: str) -> Index:
    """An integer that the caller gives at launch."""
    return Index(emit(Op.ARGUMENT, Kind.INDEX, data=name))


class Real(Value):
    """A floating-point number for each world."""

    __slots__ = ()
    kind = Kind.REAL

    def _with(self, other: Scalar, operation: Callable[[Node, Node], Node]) -> Real:
        if isinstance(other, Real | Number):
            return Real(operation(self.node, real(other).node))
        return NotImplemented  # type: ignore[no-any-return]  # lets vectors and arrays answer

    def __add__(self, other: Scalar) -> Real:
        return self._with(other, _add)

    def __sub__(self, other: Scalar) -> Real:
        return self._with(other, _subtract)

    def __mul__(self, other: Scalar) -> Real:
        return self._with(other, _multiply)

    def __truediv__(self, other: Scalar) -> Real:
        return self._with(other, _divide)

    def __radd__(self, other: float) -> Real:
        return real(other) + self

    def __rsub__(self, other: float) -> Real:
        return real(other) - self

    def __rmul__(self, other: float) -> Real:
        return real(other) * self

    def __rtruediv__(self, other: float) -> Real:
        return real(other) / self

    def __mod__(self, divisor: Scalar) -> Real:
        return self - floor(self / divisor) * divisor

    def __pow__(self, exponent: Scalar) -> Real:
        return ELEMENTARY["power"](self, exponent)

    def __rpow__(self, base: float) -> Real:
        return ELEMENTARY["power"](base, self)

    def __getattr__(self, name: str) -> Callable[..., Real]:
        """NumPy computes `np.sin(x)` for an object by calling `x.sin()`."""
        if name not in ELEMENTARY:
            raise AttributeError(name)
        return partial(ELEMENTARY[name], self)

    def conjugate(self) -> Real:
        return self

    def __neg__(self) -> Real:
        return Real(_negate(self.node))

    def __pos__(self) -> Real:
        return self

    def __abs__(self) -> Real:
        return apply(Op.ABS, self)

    def __lt__(self, other: Scalar) -> Mask:
        return _compare(Op.LESS, self, other)

    def __le__(self, other: Scalar) -> Mask:
        return _compare(Op.LESS_EQUAL, self, other)

    def __gt__(self, other: Scalar) -> Mask:
        return _compare(Op.LESS, other, self)

    def __ge__(self, other: Scalar) -> Mask:
        return _compare(Op.LESS_EQUAL, other, self)

    def __eq__(self, other: Scalar) -> Mask:  # type: ignore[override]
        return _compare(Op.EQUAL, self, other)

    def __ne__(self, other: Scalar) -> Mask:  # type: ignore[override]
        return ~(self == other)


Scalar: TypeAlias = Real | float
# By NumPy's names. `elementary.py`, which is built on this module, fills it.
ELEMENTARY: dict[str, Callable[..., Real]] = {}


def real(value: Scalar) -> Real:
    if isinstance(value, Real):
        return value
    if not isinstance(value, Number):
        hint = "; use where(condition, 1, 0)" if isinstance(value, Mask) else ""
        raise TraceError(f"expected a number, not {type(value).__name__}{hint}")
    return Real(_constant(float(value)))


def is_zero(value: Real) -> bool:
    """Whether `value` is the constant 0, which arithmetic folds away."""
    return _is(value.node, 0)


def apply(op: Op, *operands: Scalar) -> Real:
    """Record a real operation exactly as given."""
    return Real(emit(op, Kind.REAL, tuple(real(operand).node for operand in operands)))


def where(condition: Mask, if_true: Scalar, if_false: Scalar) -> Real:
    """Choose a value for each world. The other one may be anything, even NaN."""
    if not isinstance(condition, Mask):
        raise TraceError(f"where() needs a traced comparison, not {type(condition).__name__}")
    choices = real(if_true).node, real(if_false).node
    return Real(emit(Op.SELECT, Kind.REAL, (condition.node, *choices)))


def maximum(a: Scalar, b: Scalar) -> Real:
    """`a` if it is greater, else `b`: ties and NaNs give `b` on every target."""
    return where(real(a) > b, a, b)


def minimum(a: Scalar, b: Scalar) -> Real:
    """`a` if it is less, else `b`: ties and NaNs give `b` on every target."""
    return where(real(a) < b, a, b)


def clip(x: Scalar, lowest: Scalar, highest: Scalar) -> Real:
    """`x` held to a closed range. At either end the derivative is that of `x`."""
    return minimum(highest, maximum(lowest, x))


def sqrt(x: Scalar) -> Real:
    return apply(Op.SQRT, x)


def floor(x: Scalar) -> Real:
    return apply(Op.FLOOR, x)


def detach(x: Scalar) -> Real:
    """The same value, with no derivative."""
    return apply(Op.DETACH, x)


def with_slope(value: Real, x: Real, slope: Real) -> Real:
    """The same value, with `slope` added to its derivative by `x`."""
    return apply(Op.WITH_SLOPE, value, x, slope)


def _compare(op: Op, a: Scalar, b: Scalar) -> Mask:
    return Mask(emit(op, Kind.MASK, (real(a).node, real(b).node)))


def _constant(value: float) -> Node:
    return Node(Op.CONSTANT, Kind.REAL, data=value)


def _is(node: Node, value: float) -> bool:
    return node.op is Op.CONSTANT and node.data == value


def _negate(a: Node) -> Node:
    if a.op is Op.CONSTANT:
        return _constant(0.0 - a.data)
    if a.op is Op.NEGATE:
        return a.args[0]
    return emit(Op.NEGATE, Kind.REAL, (a,))


def _fused(product: Node, addend: Node) -> Node | None:
    """`product + addend` as one operation, if `product` is a product or its negative."""
    if product.op is Op.MULTIPLY:
        return emit(Op.FMA, Kind.REAL, (*product.args, addend))
    if product.op is Op.NEGATE and product.args[0].op is Op.MULTIPLY:
        a, b = product.args[0].args
        return emit(Op.FMA, Kind.REAL, (_negate(a), b, addend))
    return None


def _add(a: Node, b: Node) -> Node:
    if a.op is Op.CONSTANT and b.op is Op.CONSTANT:
        return _constant(a.data + b.data)
    if _is(a, 0) or _is(b, 0):
        return b if _is(a, 0) else a
    return _fused(b, a) or _fused(a, b) or emit(Op.ADD, Kind.REAL, (a, b))


def _subtract(a: Node, b: Node) -> Node:
    if b.op is Op.MULTIPLY and not _is(a, 0):
        return emit(Op.FMA, Kind.REAL, (_negate(b.args[0]), b.args[1], a))
    if a.op in _FOLDS or b.op in _FOLDS:
        return _add(a, _negate(b))
    return emit(Op.SUBTRACT, Kind.REAL, (a, b))


_FOLDS = frozenset({Op.CONSTANT, Op.MULTIPLY, Op.NEGATE})


def _multiply(a: Node, b: Node) -> Node:
    if a.op is Op.CONSTANT:
        a, b = b, a
    if b.op is Op.CONSTANT:
        if a.op is Op.CONSTANT:
            return _constant(a.data * b.data)
        if b.data == 0:
            return _constant(0.0)
        if abs(b.data) == 1:
            return a if b.data > 0 else _negate(a)
    return emit(Op.MULTIPLY, Kind.REAL, (a, b))


def _divide(a: Node, b: Node) -> Node:
    if b.op is Op.CONSTANT and abs(math.frexp(b.data)[0]) == 0.5:
        return _multiply(a, _constant(1 / b.data))  # exact for a power of two
    return emit(Op.DIVIDE, Kind.REAL, (a, b))

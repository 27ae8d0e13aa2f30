"""Arrays that a kernel uses without counting references to them."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _borrowed(_: Any, value: Any) -> Any:
    """The same array, or tuple of arrays, which must not outlive the call that was given it.

    Each call of a subroutine counts a reference to every array in its arguments, and threads queue for those counters.
    """

    def strip(context: Any, builder: Any, kind: Any, given: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            kinds: Any = kind
            parts = [strip(context, builder, part, builder.extract_value(given, k)) for k, part in enumerate(kinds)]
            return context.make_tuple(builder, kind, parts)
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, given)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        return given

    return value(value), lambda context, builder, _, arguments: strip(context, builder, value, arguments[0])


borrowed: Any = intrinsic(_borrowed)

"""Lowers the functions of `simd` in kernels to LLVM vector code, which suits any processor."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from denseridge.linalg import simd

_INT32 = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: _LanesType) -> None:
        element_type = manager.lookup(lanes_type.dtype).get_value_type()
        lane_count = 8 * simd.VECTOR_BYTES // lanes_type.dtype.bitwidth
        super().__init__(manager, lanes_type, ir.VectorType(element_type, lane_count))


def _register_lowering(function: Any, typer: Callable[..., Any], *patterns: tuple[Any, ...]) -> Any:
    """Return a decorator that registers a lowering of `function` for the argument `patterns`.

    `typer` infers the result type.
    """
    type_callable(function)(lambda context: typer)

    def register_implementation(implementation: Callable[..., Any]) -> None:
        for pattern in patterns:
            lower_builtin(function, *pattern)(implementation)

    return register_implementation


def _emit_broadcast(builder: Any, value: Any, lane_count: int) -> Any:
    first_lane_vector = builder.insert_element(
        ir.VectorType(value.type, lane_count)(None), value, _INT32(0)
    )
    return builder.shuffle_vector(
        first_lane_vector, first_lane_vector, ir.VectorType(_INT32, lane_count)(None)
    )


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    result_type = signature.return_type
    lane_count = context.get_value_type(result_type).count
    return [
        value
        if argument_type == result_type
        else _emit_broadcast(
            builder, context.cast(builder, value, argument_type, result_type.dtype), lane_count
        )
        for argument_type, value in zip(signature.args, values, strict=True)
    ]


def _emit_entry_address(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """Return the address of matrix[row, column], and the number of entries left in the row."""
    array_type = signature.args[0]
    matrix = context.make_array(array_type)(context, builder, values[0])
    indices = [context.cast(builder, values[k], signature.args[k], types.intp) for k in (1, 2)]
    remaining_count = builder.sub(builder.extract_value(matrix.shape, 1), indices[1])
    return cgutils.get_item_pointer(context, builder, array_type, matrix, indices), remaining_count


def _emit_call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, name), arguments
    )


def _format_type_suffix(vector: Any) -> str:
    return f"v{vector.count}f{8 * simd.VECTOR_BYTES // vector.count}"


def _emit_prefix_mask(builder: Any, remaining_count: Any, lane_count: int) -> Any:
    """Return a mask that selects the first `remaining_count` of `lane_count` lanes."""
    lane_indices = ir.VectorType(remaining_count.type, lane_count)(list(range(lane_count)))
    return builder.icmp_signed(
        "<", lane_indices, _emit_broadcast(builder, remaining_count, lane_count)
    )


def _infer_lanes_type(matrix: Any, row: Any, column: Any) -> _LanesType | None:
    return _LanesType(matrix.dtype) if matrix.layout == "C" and matrix.ndim == 2 else None


_ENTRY_ARGUMENT_TYPES = types.Array, types.Integer, types.Integer


@_register_lowering(simd.load_lanes, _infer_lanes_type, _ENTRY_ARGUMENT_TYPES)
def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector_type = context.get_value_type(signature.return_type)
    address, remaining_count = _emit_entry_address(context, builder, signature, values)
    address = builder.bitcast(address, vector_type.as_pointer())
    result = cgutils.alloca_once(builder, vector_type)
    is_full_vector = builder.icmp_signed(
        ">=", remaining_count, remaining_count.type(vector_type.count)
    )
    with builder.if_else(is_full_vector, likely=True) as (full_branch, masked_branch):
        with full_branch:
            builder.store(builder.load(address, align=1), result)
        with masked_branch:
            mask = _emit_prefix_mask(builder, remaining_count, vector_type.count)
            arguments = address, _INT32(1), mask, vector_type(None)
            name = f"llvm.masked.load.{_format_type_suffix(vector_type)}.p0"
            builder.store(_emit_call(builder, name, vector_type, *arguments), result)
    return builder.load(result)


@_register_lowering(
    simd.store_lanes,
    lambda matrix, row, column, value: (
        types.none if value == _infer_lanes_type(matrix, 0, 0) else None
    ),
    (*_ENTRY_ARGUMENT_TYPES, _LanesType),
)
def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value, vector_type = values[3], values[3].type
    address, remaining_count = _emit_entry_address(context, builder, signature, values)
    address = builder.bitcast(address, vector_type.as_pointer())
    is_full_vector = builder.icmp_signed(
        ">=", remaining_count, remaining_count.type(vector_type.count)
    )
    with builder.if_else(is_full_vector, likely=True) as (full_branch, masked_branch):
        with full_branch:
            builder.store(value, address, align=1)
        with masked_branch:
            mask = _emit_prefix_mask(builder, remaining_count, vector_type.count)
            name = f"llvm.masked.store.{_format_type_suffix(vector_type)}.p0"
            _emit_call(builder, name, ir.VoidType(), value, address, _INT32(1), mask)
    return context.get_dummy_value()


@_register_lowering(
    simd.broadcast_entry,
    lambda matrix, row, column: _LanesType(matrix.dtype),
    _ENTRY_ARGUMENT_TYPES,
)
def _emit_broadcast_entry(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = builder.load(_emit_entry_address(context, builder, signature, values)[0])
    return _emit_broadcast(builder, value, context.get_value_type(signature.return_type).count)


@_register_lowering(simd.fill_lanes, lambda value: _LanesType(types.float64), (types.Number,))
def _emit_fill(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _as_lanes(context, builder, signature, values)[0]


@_register_lowering(
    simd.select_if_greater,
    lambda left, right, if_true, if_false: left,
    (_LanesType, types.Any, types.Any, types.Any),
)
def _emit_select_if_greater(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    left, right, if_true, if_false = _as_lanes(context, builder, signature, values)
    return builder.select(builder.fcmp_ordered(">", left, right), if_true, if_false)


@_register_lowering(simd.sum_lanes, lambda value: value.dtype, (_LanesType,))
def _emit_sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = values[0]
    while half_count := value.type.count // 2:
        shuffle_masks = (
            ir.VectorType(_INT32, half_count)(list(range(start, start + half_count)))
            for start in (0, half_count)
        )
        value = builder.fadd(
            *(builder.shuffle_vector(value, value, shuffle_mask) for shuffle_mask in shuffle_masks)
        )
    return builder.extract_element(value, _INT32(0))


@_register_lowering(
    abs, lambda value: value if isinstance(value, _LanesType) else None, (_LanesType,)
)
def _emit_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _emit_call(
        builder, f"llvm.fabs.{_format_type_suffix(values[0].type)}", values[0].type, *values
    )


def _register_arithmetic(instruction: str, *operators: Any) -> None:
    def infer_result_type(left: Any, right: Any) -> _LanesType | None:
        return next((operand for operand in (left, right) if isinstance(operand, _LanesType)), None)

    def emit_instruction(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_as_lanes(context, builder, signature, values))

    for operator_function in operators:
        _register_lowering(
            operator_function,
            infer_result_type,
            (_LanesType, _LanesType),
            (_LanesType, types.Number),
            (types.Number, _LanesType),
        )(emit_instruction)


_register_arithmetic("fadd", operator.add, operator.iadd)
_register_arithmetic("fsub", operator.sub, operator.isub)
_register_arithmetic("fmul", operator.mul, operator.imul)
_register_arithmetic("fdiv", operator.truediv)

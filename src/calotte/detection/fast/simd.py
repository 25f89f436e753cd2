"""A SIMD vector of float32 as a numba type.

numba's loop vectorizer cannot keep the accumulators of a matrix product in registers. Explicit vectors can, so the
networks need no BLAS, whose threads would occupy the other cores. LLVM lowers the type for any CPU.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.core.extending import intrinsic, models, register_model

VECTOR_WIDTH = 16  # one register with AVX-512, two with AVX2, four with NEON
UNROLL_FACTOR = 8 if "+avx512f" in get_host_cpu_features() else 6  # the accumulators that fit in the registers
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), VECTOR_WIDTH)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="calotte.Float32Vector")


_NUMBA_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit a vector pointer to `array[index]`, for an intrinsic whose first arguments are `array` and `index`."""
    array, index = arguments[:2]
    data_pointer = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(data_pointer, [index]), _LLVM_VECTOR.as_pointer())


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.Constant(_LLVM_VECTOR, ir.Undefined), scalar, ir.IntType(32)(0))
    zero_indices = ir.Constant(ir.VectorType(ir.IntType(32), VECTOR_WIDTH), None)
    return builder.shuffle_vector(vector, vector, zero_indices)


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Load the vector at the flat `index` of a contiguous float32 `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, arguments), align=4)

    return _NUMBA_VECTOR(array, types.intp), generate_code


@intrinsic
def store_clamped_vector(typing_context: Any, array: Any, index: Any, vector: Any, min_value: Any) -> Any:
    """Store max(vector, min_value) at the flat `index` of a contiguous float32 `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, _, vector, min_value = arguments
        min_vector = _emit_broadcast(builder, min_value)
        clamped = builder.select(builder.fcmp_ordered(">", vector, min_vector), vector, min_vector)
        builder.store(clamped, _emit_vector_pointer(context, builder, signature, arguments), align=4)

    return types.none(array, types.intp, _NUMBA_VECTOR, types.float32), generate_code


@intrinsic
def accumulate_product(typing_context: Any, scalar: Any, vector: Any, accumulator: Any) -> Any:
    """Return scalar * vector + accumulator, as a fused multiply-add if the CPU has one."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar, vector, accumulator = arguments
        product = builder.fmul(_emit_broadcast(builder, scalar), vector, flags=["contract"])
        return builder.fadd(product, accumulator, flags=["contract"])

    return _NUMBA_VECTOR(types.float32, _NUMBA_VECTOR, _NUMBA_VECTOR), generate_code

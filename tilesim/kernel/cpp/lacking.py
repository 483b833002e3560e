"""The names that AMD's compilers know and our headers do not, so that using one is not called a mistake."""

import re

from tilesim.dsl.recorder import Mistake
from tilesim.spec.diagnostics import Diagnostic, Location

_API = r"""
    sin|cos|sincos\w*|tanh|exp2|contains|reduce_mul|add_reduce\w*|filter|\w+_mode|interleave_\w+|op_sign|op_transpose
    |\w*sparse_vector\w*|\w*block_vector\w*|\w*_buffer_stream|\w*tensor_\w+|dim_[23]d|\w*sliding_\w+|fft_dit\w*
    |c?begin_\w+|c?end|\w*iterator|print\w*|pipelined_loops?|unroll_\w+|locate_in_register|mmul_fn|mmac_fn
    |\w*mutex|\w*lock|sync|\w*mdspan|detail|utils|arch|cfr|\w+_sign|to_vector_zip
"""
_INTRINSICS = r"""
    v\d+c?(u?int\d+|b?float\d*|acc\w+|bfp\w+)\w*|cbfloat16|bfp16\w+|\w+_v\d+\w+|T\d+_\d+x\d+\w*
    |l?(neg|add|sub)?(mul|mac|msc)(\d+|_\d|_elem|_conv)\w*|fp(neg|abs|add|sub|mul|mac|msc|max|min|lt|ge|select|shuffle)\w*
    |(select|shuffle|add|sub|abs|max|min|maxdiff|lt|ge|le|gt)\d+|(ext|upd|xset|wset|yset)_\w+|[ubls]*(srs|ups)
    |(get|put|getc|getf|getl)_\w*(ss|ms|scd|mcd)\w*|(get|put)_\w*(cycles|coreid)|(un)?pack|cyclic_add
    |load_lut\w+|fifo_\w+|(acquire|release)(_\w+)?|done|float2fix\w*|fix2float\w*|chess_\w+|shft_elem|shiftx
    |(in|out)(put|out)_(pktstream|async_circular_buffer|buffer_\dd)|(get|write)Packet\w+|writeHeader
"""
_UNKNOWN = (
    (re.compile(r"no \w+ named '(\w+)' in (?:namespace )?'aie\b"), re.compile(_API, re.VERBOSE), "aie::"),
    (
        re.compile(r"(?:undeclared identifier|unknown type name|no \w+ named) '(\w+)'"),
        re.compile(_INTRINSICS, re.VERBOSE),
        "",
    ),
)


def named_in(error: str) -> str | None:
    """The name that one of clang's errors is about, if it is one of these."""
    for message, names, prefix in _UNKNOWN:
        if (found := message.search(error)) and names.fullmatch(found[1]):
            return f"`{prefix}{found[1]}` on this core"
    return None


def unmodelled(what: str) -> Mistake:
    return Mistake("unsupported", f"tilesim does not model {what}")


def diagnostic(mistake: Mistake, location: Location) -> Diagnostic:
    """What a Python kernel would be refused is `unsupported` too, as AMD's compiler might build it."""
    code = "unsupported" if mistake.code == "kernel-unsupported" else mistake.code
    return Diagnostic(code, mistake.message, location, *mistake.figures)

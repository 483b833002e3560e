"""These names are known to AMD's compilers and not to our headers, so using one is not called a mistake."""

import re

from tilesim.dsl.recorder import Mistake
from tilesim.spec.diagnostics import Diagnostic, Location

_API = r"""
    sin|cos|sincos\w*|tanh|exp2|mul_reduce|filter|\w+_mode|interleave_\w+|op_sign|unroll_\w+|pipelined_loops|cfr|sync
    |\w*sparse_vector\w*|\w*(block|bfp)_vector\w*|\w*tensor_\w+|\w*sliding_\w+|fft_dit\w*|c?begin_\w+|\w*iterator
    |\w*mutex|\w*lock|\w+_sem|\w*span\w*|buffered_\w+|\w*vector_\w*ref|is_\w+|\w+OrOp|(Real|Complex)Elem
"""
_INTRINSICS = r"""
    v\d+c?(u?int\d+|b?float\d*|acc\w+|bfp\w+)\w*|cbfloat16|bfp16\w+|\w+_v\d+\w+|(shuffle_)?T\d+_\d+x\d+\w*|D?INTLV\w+
    |l?(neg|add|sub)?(mul|mac|msc)(\d+|_\d|_elem|_conv)\w*|fp(neg|abs|add|sub|mul|mac|msc|max|min|lt|ge|select|shuffle)\w*
    |(select|shuffle|add|sub|abs|max|min|maxdiff|maxcmp|mincmp|lt|ge|le|gt|clr)\d+|(ext|upd|xset|wset|yset)_\w+
    |[ubls]*(srs|ups)(_\w+)?|(get|put)[a-z]*_\w*(ss|ms|scd|mcd)\w*|cyclic_add|upack
    |load_lut\w+|fifo_\w+|(acquire|release)(_\w+)?|done|float2fix\w*|fix2float\w*|chess_\w+|shft_elem|shiftx|sincos
    |(half_)?butterfly_\w+|fft_(data|twiddle)_incr|max_lt|min_ge|sub_(lt|ge)|abs_gtz|neg_gtz|(add|sub|neg)\w*_conf
    |(in|out)(put|out)_buffer_\dd|(get|write)Packet\w+
"""
_BROUGHT = "algorithm", "bitset", "iterator", "numeric"
_UNKNOWN = (
    (re.compile(r"no \w+ named '(\w+)' in namespace 'aie::detail"), re.compile(r"\w+"), "aie::detail::"),
    (re.compile(r"no \w+ named '(\w+)' in (?:namespace )?'aie\b"), re.compile(_API, re.VERBOSE), "aie::"),
    (
        re.compile(r"(?:undeclared identifier|unknown type name|no \w+ named) '(\w+)'"),
        re.compile(_INTRINSICS, re.VERBOSE),
        "",
    ),
)


def _name_in(error: str) -> tuple[str, str] | None:
    """Returns the name that one of clang's errors is about, if it is one of these."""
    for message, names, prefix in _UNKNOWN:
        if (found := message.search(error)) and names.fullmatch(found[1]):
            return prefix, found[1]
    return None


def named_in(error: str) -> str | None:
    """Returns the name that an error is about, as a diagnostic says it."""
    return (name := _name_in(error)) and f"`{''.join(name)}` on this core"


def remedies(printed: str) -> str:
    """Returns C++ that may let a file compile after all, given clang's errors.

    AMD's headers bring more of the standard library than ours. And a stand-in for a function that we lack is
    refused only where the kernel calls it, together with whatever else is not modelled.
    """
    lines = [f"#include <{header}>" for header in _BROUGHT if "in namespace 'std'" in printed]
    for error in printed.splitlines():
        if name := _name_in(error):
            body = f'{{ tilesim::lacking("{named_in(error)}"); return {{}}; }}'
            forms = " ".join(
                f"template <{arguments}> tilesim::anything {name[1]}(const auto &...) {body}"
                for arguments in ("auto...", "class, class...")
            )
            lines.append(f"namespace {name[0].removesuffix('::')} {{ {forms} }}" if name[0] else forms)
    return "".join(f"{line}\n" for line in dict.fromkeys(lines))


def unmodelled(what: str) -> Mistake:
    return Mistake("unsupported", f"tilesim does not model {what}")


def diagnostic(mistake: Mistake, location: Location) -> Diagnostic:
    """What a Python kernel would be refused is `unsupported` too, as AMD's compiler might build it."""
    code = "unsupported" if mistake.code == "kernel-unsupported" else mistake.code
    return Diagnostic(code, mistake.message, location, *mistake.figures)

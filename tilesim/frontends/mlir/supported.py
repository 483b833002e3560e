"""Lists the operations and attributes that tilesim models, and finds all the others in a file."""

from collections.abc import Iterator

from tilesim.frontends.mlir.decode import IN_CORES, TERMINATORS
from tilesim.frontends.mlir.literals import unsupported
from tilesim.frontends.mlir.syntax import Operation
from tilesim.spec.diagnostics import Diagnostic

_TASK = "issue_token repeat_count"
_WRITE = "address buffer column row"

# Each operation of the two dialects, with its attributes.
_ATTRIBUTES = {
    "aie.device": "sym_name",
    "aie.tile": "allocation_scheme controller_id",
    "aie.logical_tile": "allocation_scheme controller_id",
    "aie.buffer": "sym_name address mem_bank initial_value aligned",
    "aie.lock": "sym_name init",
    "aie.core": (
        "stack_size elf_file link_with link_files link_merge_files dynamic_objfifo_lowering "
        "measured_stack_size data_origin data_length"
    ),
    "aie.mem": "",
    "aie.memtile_dma": "",
    "aie.dma": "loop repeat_count sym_name pad_value",
    "aie.dma_start": "pad_value",
    "aie.dma_bd": "len bd_id next_bd_id packet burst_length iteration",
    "aie.dma_bd_packet": "",
    "aie.next_bd": "",
    "aie.bd_chain": "",
    "aie.flow": "",
    "aie.packet_flow": "keep_pkt_header priority_route",
    "aie.packet_source": "",
    "aie.packet_dest": "",
    "aie.cascade_flow": "",
    "aie.shim_dma_allocation": "",
    "aie.objectfifo": (
        "via_DMA transport disable_synchronization repeat_count iter_count padDimensions padValue "
        "aie_stream aie_stream_port prod_dma_channel cons_dma_channels prod_port cons_ports"
    ),
    "aie.objectfifo.link": "",
    "aie.objectfifo.allocate": "",
    "aie.runtime_sequence": "sym_name emit_parameter_sync_preamble",
    "aiex.runtime_sequence": "sym_name",
    "aiex.npu.dma_memcpy_nd": "id metadata issue_token burst_length",
    "aiex.npu.dma_wait": "symbol",
    "aiex.npu.sync": "column row direction channel column_num row_num",
    "aiex.npu.rtp_write": "",
    "aiex.set_lock": "",
    "aiex.dma_configure_task": _TASK,
    "aiex.dma_configure_task_for": _TASK,
    "aiex.dma_start_bd_chain": _TASK,
    "aiex.dma_start_bd_chain_for": _TASK,
    "aiex.dma_start_task": "",
    "aiex.dma_await_task": "",
    "aiex.dma_free_task": "",
    "aiex.npu.write32": f"{_WRITE} value",
    "aiex.npu.maskwrite32": f"{_WRITE} value mask",
    "aiex.npu.blockwrite": _WRITE,
    "aiex.npu.address_patch": "addr arg_idx arg_plus",
    "aiex.npu.push_queue": "issue_token repeat_count bd_id",
    "aiex.npu.writebd": (
        "column row bd_id ddr_id buffer_length buffer_offset enable_packet out_of_order_id packet_id packet_type "
        "d0_size d0_stride d1_size d1_stride d2_size d2_stride iteration_current iteration_size iteration_stride "
        "next_bd use_next_bd valid_bd lock_rel_val lock_rel_id lock_acq_enable lock_acq_val lock_acq_id "
        "d0_zero_before d1_zero_before d2_zero_before d0_zero_after d1_zero_after d2_zero_after burst_length"
    ),
}
_OTHERS = frozenset((*IN_CORES, *TERMINATORS, "func.func", "memref.global"))

# IRON adds these to any operation, for people and its own scripts.
_REMARKS = "comment", "annot"

# Attributes of the standard dialects that change what an operation computes.
_MEANINGFUL = frozenset(("permutation_map", "rounding_mode"))


def is_trace(op: Operation) -> bool:
    return op.name == "aie.trace" or op.name.startswith("aie.trace.")


def find_unsupported(op: Operation) -> Iterator[Diagnostic]:
    """Yields a diagnostic for each operation or attribute, at or within `op`, that tilesim doesn't model."""
    if is_trace(op):
        return
    if op.name.startswith('"'):
        yield from unsupported(
            op, f"the generic form {op.name}, which is printed if a design fails to verify"
        ).diagnostics
        return
    if op.name not in _ATTRIBUTES and op.name not in _OTHERS:
        yield from unsupported(op, f"`{op.name}`").diagnostics
    else:
        known = *_ATTRIBUTES.get(op.name, "").split(), *_REMARKS
        for key, value in op.attributes.items():
            own = op.name.startswith("aie") and "." not in key and key not in known
            if key in _MEANINGFUL or (own and not (key == "plio" and value == ["false"])):
                yield from unsupported(op, f"the attribute `{key}` of `{op.name}`").diagnostics
    for inner in op.inner():
        yield from find_unsupported(inner)

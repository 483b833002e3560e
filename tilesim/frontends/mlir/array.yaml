# What MLIR-AIE's compiler knows of an AIE-ML or AIE2P array, beyond the machine file: how it lays out memory,
# and the registers that a runtime sequence writes.
# All is documented: Xilinx/mlir-aie, AIETargetModel.cpp and AIEDmaToNpu.cpp, and AMD's register reference AM025.
# A field is [word, lowest bit, bits]. A range is [first address, one past the last].

column: [0, 25, 7]             # of an address
row: [0, 20, 5]
offset: [0, 0, 20]

header:                        # a packet's first word, which has odd parity
  id: [0, 0, 5]
  type: [0, 12, 3]
  row: [0, 16, 5]
  column: [0, 21, 7]
  parity: [0, 31, 1]

queue:                         # the word that pushes a task
  repeats: [0, 16, 8]
  token: [0, 31, 1]
controller: [0, 8, 8]          # of a channel's control word: where its tokens go
descriptor_step: 0x20
lock_step: 0x10
channel_step: 0x8              # a channel has a control word, and then its queue

bursts:                        # bytes that an interface tile may ask of DRAM at a time, by machine
  aie: [64, 128, 256]
  npu1: [64, 128, 256]
  npu2: [64, 128, 256, 512]

compute:
  banks: 4
  descriptors: 0x1D000
  channels: 0x1DE00            # the S2MM channels, then the MM2S
  locks: 0x1F000
  address_unit: 4
  windows: [0]
  first_descriptor: [0, 0, 4]
  trace: [[0x11000, 0x11100], [0x14000, 0x14600], [0x31500, 0x31600], [0x34000, 0x34600], [0x3FF00, 0x3FF08]]
  fields:
    buffer_length: [0, 0, 14]
    buffer_offset: [0, 14, 14]
    packet_type: [1, 16, 3]
    packet_id: [1, 19, 5]
    enable_packet: [1, 30, 1]
    enable_compression: [1, 31, 1]
    d0_stride: [2, 0, 13]
    d1_stride: [2, 13, 13]
    d2_stride: [3, 0, 13]
    d0_size: [3, 13, 8]
    d1_size: [3, 21, 8]
    iteration_stride: [4, 0, 13]
    iteration_size: [4, 13, 6]
    iteration_current: [4, 19, 6]
    lock_acq_id: [5, 0, 4]
    lock_acq_val: [5, 5, 7]
    lock_acq_enable: [5, 12, 1]
    lock_rel_id: [5, 13, 4]
    lock_rel_val: [5, 18, 7]
    valid_bd: [5, 25, 1]
    use_next_bd: [5, 26, 1]
    next_bd: [5, 27, 4]

memory:
  banks: 8
  descriptors: 0xA0000
  channels: 0xA0600
  locks: 0xC0000
  address_unit: 4
  windows: [-1, 0, 1]          # a descriptor's addresses and lock IDs run over these columns, from its own
  first_descriptor: [0, 0, 6]
  trace: [[0x91000, 0x91100], [0x94000, 0x94600], [0xB0F00, 0xB0F08], [0xA06A0, 0xA06A4]]
  fields:
    buffer_length: [0, 0, 17]
    packet_id: [0, 23, 5]
    packet_type: [0, 28, 3]
    enable_packet: [0, 31, 1]
    buffer_offset: [1, 0, 19]
    use_next_bd: [1, 19, 1]
    next_bd: [1, 20, 6]
    d0_zero_before: [1, 26, 6]
    d0_stride: [2, 0, 17]
    d0_size: [2, 17, 10]
    d1_stride: [3, 0, 17]
    d1_size: [3, 17, 10]
    d1_zero_before: [3, 27, 5]
    d2_stride: [4, 0, 17]
    d2_size: [4, 17, 10]
    d2_zero_before: [4, 27, 4]
    enable_compression: [4, 31, 1]
    d3_stride: [5, 0, 17]
    d0_zero_after: [5, 17, 6]
    d1_zero_after: [5, 23, 5]
    d2_zero_after: [5, 28, 4]
    iteration_stride: [6, 0, 17]
    iteration_size: [6, 17, 6]
    iteration_current: [6, 23, 6]
    lock_acq_id: [7, 0, 8]
    lock_acq_val: [7, 8, 7]
    lock_acq_enable: [7, 15, 1]
    lock_rel_id: [7, 16, 8]
    lock_rel_val: [7, 24, 7]
    valid_bd: [7, 31, 1]

interface:
  banks: 0
  descriptors: 0x1D000
  channels: 0x1D200
  locks: 0x14000
  address_unit: 1
  windows: [0]
  first_descriptor: [0, 0, 4]
  trace: [[0x31000, 0x31100], [0x34000, 0x34600], [0x3FF00, 0x3FF08]]
  fields:
    buffer_length: [0, 0, 32]
    buffer_offset: [1, 0, 32]
    packet_type: [2, 16, 3]
    packet_id: [2, 19, 5]
    enable_packet: [2, 30, 1]
    d0_stride: [3, 0, 20]
    d0_size: [3, 20, 10]
    d1_stride: [4, 0, 20]
    d1_size: [4, 20, 10]
    d2_stride: [5, 0, 20]
    iteration_stride: [6, 0, 20]
    iteration_size: [6, 20, 6]
    iteration_current: [6, 26, 6]
    lock_acq_id: [7, 0, 4]
    lock_acq_val: [7, 5, 7]
    lock_acq_enable: [7, 12, 1]
    lock_rel_id: [7, 13, 4]
    lock_rel_val: [7, 18, 7]
    valid_bd: [7, 25, 1]
    use_next_bd: [7, 26, 1]
    next_bd: [7, 27, 4]

# An FPGA card on PCIe under an OpenCL host, after AWS's F1. docs/fpga.md explains each key.
# Every value is marked documented, inferred or assumed; a mark covers what is nested under it.
#   aws-fpga: aws/aws-fpga, Vitis/docs/Alveo_to_AWS_F1_Migration.md. Nothing here was measured.
format: 1
name: fpga
kind: fpga

clock: 250 MHz                 # documented: aws-fpga

fabric:
  port_width: 64 B             # assumed: a 512-bit AXI port for each argument
  store_to_load: 1             # assumed: until a later pass of a loop can read what was stored
  latencies:                   # assumed: usual for HLS operators at this clock
    integer: 1
    integer_multiply: 3
    float_add: 4
    float_multiply: 3
    float_divide: 12
    float_compare: 1
    float_exp: 10
  ram: 32 MB                   # assumed: on the chip, for constants, scratch and state
  ram_latency: 2               # assumed

ddr:
  banks: 4                     # documented: aws-fpga
  size: 16 GB                  # assumed
  bandwidth: 17 GB/s           # documented: aws-fpga gives 68 GB/s for the four
  line: 64 B                   # assumed: the least that an access out of sequence moves
  burst: 4 kB                  # assumed: AXI's longest
  read_latency: 64             # assumed
  write_latency: 8             # assumed

pcie:
  bandwidth: 15.75 GB/s        # inferred: the line rate of Gen3 x16 (aws-fpga), with no packet overhead
  dimensions: 3                # assumed: OpenCL's rectangular copies
  latency: 10 us               # assumed: the driver's cost of a transfer

host:                          # assumed
  enqueue: 2 us
  launch: 30 us
  copy_bandwidth: 10 GB/s

# `npu1` at 1.8 GHz, as Windows runs it by default.
# ignite-xdna is jdominick05/ignite-xdna, on a Ryzen 7 8700G.
format: 1
name: phoenix
extends: npu1.yaml
chip: Phoenix on Windows, in the default, performance or turbo power mode

clock: 1.8 GHz                 # measured: ignite-xdna
interface:
  dram:
    read_efficiency: 0.97      # fitted: ignite-xdna's reads on one to six channels
host:
  launch_time: 100 us          # measured: ignite-xdna, from C++, less the array's time

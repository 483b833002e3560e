# These figures of clocks and of the host have no case, and are in no score. A test holds both lists to the data.
format: 1
# Each of these is a machine's value outright, so a case would only read it back.
values:
  array-clock.npu1.default: [phoenix, clock]
  array-clock.npu1.balanced: [npu1, clock]
  array-clock.npu1.powersaver: [phoenix-powersaver, clock]
  array-clock.npu1.linux-default: [npu1, clock]
  array-clock.npu2.halo: [strix-halo, clock]
  array-clock.npu2.krackan: [krackan, clock]
  launch.npu2.halo: [strix-halo, host.launch_time]
  launch.npu2.krackan: [krackan-lpddr5x, host.launch_time]
  launch.npu2.strix: [strix, host.launch_time]
  sequencer.npu1.write32: [npu1, host.write_cycles]
  sequencer.npu1.blockwrite-8: [npu1, host.descriptor_cycles]
  sequencer.npu1.task-gap: [npu1, host.command_cycles]
  sequencer.npu2.descriptor: [strix-halo, host.descriptor_cycles]
  sequencer.npu2.wait: [strix-halo, host.token_cycles]
  reconfiguration.npu2.reset: [strix-halo, host.reset_time]
reasons:
  launch.npu1.single: Less the array's time, it is `host.launch_time` of `phoenix`.
  sequencer.npu2.push: With a descriptor's time, it is `host.command_cycles` of `npu2`.
  reconfiguration.npu2.blockwrite: Its inverse is `host.load_bytes_per_cycle` of `npu2`.
  launch.npu1.runlist-64: Run lists aren't modelled. Set `host.launch_time` to this for one.
  launch.npu1.ci-overhead: What it times is not known, and its source says not to set it beside whole runs.
  launch.npu2.ci-overhead: Likewise.
  sequencer.npu2.round-trip: Its source gives neither the input's size nor the cores' work.

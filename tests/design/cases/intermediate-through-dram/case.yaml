source: https://github.com/1bit-MONSTER/1bit-MONSTER/issues/1775
machine: npu2
story: One launch writes an intermediate result to DRAM through some interface tiles and reads it back through another. Nothing
  ordered the read after all the writes, so it sometimes saw the previous layer's data and results varied from run to run.
kind: race
correct_behaviour: A DRAM array can be both written and read within a launch. With a wait between the writers and the reader,
  the run passes; without one, it fails and names the array, the writer and the reader.
expect:
  exit: [5]
  mentions: ['`middle`', '`store\[1\]`', '`fetch`']

# The AIE-ML (AIE2) core, for machines to extend.
core:
  program_memory: 16 kB  # documented: AM020 ch. 2

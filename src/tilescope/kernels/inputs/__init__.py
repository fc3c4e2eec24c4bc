"""Whatever a user brings as a kernel: `kinds.kind_of` tells what it is, `load.load` compiles it."""

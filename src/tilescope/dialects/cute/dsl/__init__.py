"""The CuTe DSL: what its Python may call, and what its MLIR types say."""

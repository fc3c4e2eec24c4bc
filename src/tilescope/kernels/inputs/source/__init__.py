"""CUDA and HIP source, as it lies in a repository. `build.compile_source` is the way in."""

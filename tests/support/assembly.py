"""Small AMDGCN kernels, with the descriptor and the metadata in the form that clang 19 prints."""


def assembly(*code, target="gfx942", lds=65536, threads=64, name="k"):
    """Statement i is on line i of k.hip. s[0:1] points to the arguments: a pointer and an int."""
    body = "".join(f"\t.loc 0 {line} 1\n{text}\n" for line, text in enumerate(code, 1))
    return f"""\t.amdgcn_target "amdgcn-amd-amdhsa--{target}"
{name}:
\t.file 0 "." "k.hip"
{body}\ts_endpgm
\t.amdhsa_kernel {name}
\t\t.amdhsa_group_segment_fixed_size {lds}
\t\t.amdhsa_user_sgpr_count 2
\t\t.amdhsa_user_sgpr_kernarg_segment_ptr 1
\t\t.amdhsa_wavefront_size32 {int(target == "gfx1100")}
\t.end_amdhsa_kernel
\t.size {name}, 0
\t.amdgpu_metadata
---
amdhsa.kernels:
  - .agpr_count:     0
    .args:
      - .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .offset:         8
        .size:           4
        .value_kind:     by_value
    .max_flat_workgroup_size: {threads}
    .name:           {name}
...
\t.end_amdgpu_metadata
"""

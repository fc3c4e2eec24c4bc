"""What a text, a path or an object is. Every `check` asks, so this imports next to nothing."""

import re
from pathlib import Path
from typing import Literal

InputKind = Literal[
    "cuda", "hip", "ptx", "amdgcn", "triton cache", "triton kernel", "triton source"
]

_COMMENT = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?', re.S)
_PTX = re.compile(
    r"^[ \t]*+\.(?:version[ \t]+\d+\.\d|target[ \t]+sm_|(?:(?:visible|weak)[ \t]+\.)?entry\s)", re.M
)
_AMDGCN = re.compile(r"^[ \t]*+(?:\.amdgcn_target|\.amdhsa_kernel|s_endpgm)\b", re.M)
_TRITON = re.compile(r"^[ \t]*+@(?:triton|gluon)\.jit\b", re.M)
_HIP_HEADER = re.compile(r'^[ \t]*+#[ \t]*include[ \t]*["<]hip/', re.M)
_HIP = re.compile(r"\bhip(?:LaunchKernelGGL|Malloc|ThreadIdx_x)\b|\b__builtin_amdgcn_")
_FOR_BOTH = re.compile(r"^[ \t]*+#[ \t]*(?:el)?if[^\n]{0,200}(?:HIP|ROCM)", re.M)
_PASTED = re.compile("```|[\xa0\u2000-\u200b\u202f]")
_DEVICE_HEADER = re.compile(r'^[ \t]*+#[ \t]*include[ \t]*"[^"\n]*\.cuh?"', re.M)
_LAUNCH = re.compile(r"[\w>]\s*+<< ?<[^<;][^;]{0,400}>> ?>\s*\(|\bhipLaunchKernelGGL\s*\(")


def is_pasted(text: str) -> bool:
    """Whether its code has a fence, or a space that a web page put there. Comments may have any."""
    return bool(_PASTED.search(text) and _PASTED.search(_COMMENT.sub(" ", text)))


def kind_of(source: object, name: str = "") -> InputKind | None:
    """`source` is text (of the file `name`, if any), a folder, or Triton's `CompiledKernel`.

    >>> kind_of("__global__ void k(float* p) {}"), kind_of("(4,8):(1,4)")
    ('cuda', None)
    """
    if isinstance(source, Path):
        return "triton cache" if source.is_dir() else None
    if not isinstance(source, str):
        return "triton kernel" if hasattr(source, "asm") and hasattr(source, "metadata") else None
    suffix, source = Path(name).suffix.lower(), source.replace("\r", "\n")
    if suffix == ".ptx" or _PTX.search(source):
        return "ptx"
    if suffix == ".amdgcn" or _AMDGCN.search(source):
        return "amdgcn"
    if _TRITON.search(source):
        return "triton source"
    if suffix != ".py" and any(sign in source for sign in ("__global__", "<<<", "<< <", "GGL")):
        code = _COMMENT.sub(" ", source)
        if re.search(r"\b__global__\b", code) or _LAUNCH.search(code):
            # A .cu file that also builds for AMD names HIP under an `#if`.
            both = suffix in (".cu", ".cuh") and _FOR_BOTH.search(code)
            is_hip = _HIP.search(code) or _HIP_HEADER.search(source)
            return "hip" if suffix == ".hip" or (is_hip and not both) else "cuda"
    if suffix in (".cu", ".cuh") and _DEVICE_HEADER.search(source):
        return "cuda"
    return None

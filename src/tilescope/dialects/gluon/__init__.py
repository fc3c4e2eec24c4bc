"""Gluon: Triton's layouts as Python constructor calls, alone or in a kernel's source."""

SIGNS = (
    r"\b(?:Blocked|Slice|DistributedLinear|DotOperand|NVMMADistributed|AMDMFMA|AMDWMMA|MBarrier"
    r"|(?:Swizzled|NVMMA|Padded|Partitioned)Shared|SharedLinear|TensorMemory(?:Scales)?)Layout\b"
    r"|\b(?:tt)?gl\.[\w.]{0,60}Layout\(|@gluon\.jit\b"
)

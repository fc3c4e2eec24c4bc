"""TMA descriptors: the dumps of CUTLASS, TileLang and FlashInfer, and `cuTensorMapEncodeTiled`."""

CALL = r"cuTensorMapEncodeTiled\)?\s{0,80}\("
SIGNS = rf"TMA Desc Addr:|gmem_address {{1,40}}[\d(]|tmaFormat: ?\d|{CALL}"

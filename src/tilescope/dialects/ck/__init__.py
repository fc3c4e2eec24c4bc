"""Composable Kernel: descriptors, adaptors and distributions, as ck_tile, ck:: or pytensor."""

SIGNS = (
    r"\b(?:make_naive_tensor_(?:descriptor|view)|transform_tensor_(?:descriptor|view|adaptor)"
    r"|(?:make_|make_embed_|make_reduce_)?tile_distribution_encoding|TileDistributionEncoding"
    r"|make_static_tile_distribution|make_single_stage_tensor_adaptor|make_cluster_descriptor"
    r"|pad_tensor_view|namespace ck_tile\b|make_static_distributed_tensor"
    r"|WarpGemm(?:Mfma|Wmma|Smfmac|Dispatcher|Impl))"
)

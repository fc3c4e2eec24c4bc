// The layouts that IREE 3.14 chose for a 64x64x128 step of a matmul on gfx942.
#copy = #iree_vector_ext.nested_layout<
  subgroup_tile = [1, 1], batch_tile = [4, 1], outer_tile = [1, 1], thread_tile = [16, 16],
  element_tile = [1, 8], subgroup_strides = [0, 0], thread_strides = [16, 1]>
#lhs = #iree_vector_ext.nested_layout<
  subgroup_tile = [2, 1], batch_tile = [2, 8], outer_tile = [1, 1], thread_tile = [16, 4],
  element_tile = [1, 4], subgroup_strides = [2, 0], thread_strides = [1, 16]>
#acc = #iree_vector_ext.nested_layout<
  subgroup_tile = [2, 2], batch_tile = [2, 2], outer_tile = [1, 1], thread_tile = [4, 16],
  element_tile = [4, 1], subgroup_strides = [2, 1], thread_strides = [16, 1]>
#launch = #iree_codegen.translation_info<pipeline = #iree_gpu.pipeline<VectorDistribute>
  workgroup_size = [256, 1, 1] subgroup_size = 64>

func.func @step(%a: vector<64x128xf16>, %c: vector<64x64xf32>)
    -> (vector<64x128xf16>, vector<64x64xf32>) attributes {translation_info = #launch} {
  %0 = iree_vector_ext.to_layout %a to layout(#copy) : vector<64x128xf16>
  %1 = iree_vector_ext.to_layout %0 to layout(#lhs) : vector<64x128xf16>
  %2 = iree_vector_ext.to_layout %c to layout(#acc) : vector<64x64xf32>
  return %1, %2 : vector<64x128xf16>, vector<64x64xf32>
}

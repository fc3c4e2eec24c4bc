// For source that uses templates of std in device code: libcu++ has them under another name.
#include <cuda/std/array>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std {
using cuda::std::array, cuda::std::numeric_limits, cuda::std::pair, cuda::std::swap;
using cuda::std::bool_constant, cuda::std::false_type, cuda::std::integral_constant;
using cuda::std::conditional, cuda::std::conditional_t, cuda::std::decay_t, cuda::std::true_type;
using cuda::std::enable_if, cuda::std::enable_if_t, cuda::std::is_same, cuda::std::is_same_v;
using cuda::std::is_floating_point, cuda::std::is_floating_point_v, cuda::std::is_integral;
using cuda::std::is_integral_v, cuda::std::remove_cv_t, cuda::std::remove_reference_t;
}

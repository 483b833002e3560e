// Multiplies samples by a gain in 256ths.
#include <aie_api/aie.hpp>
#include <stdint.h>

extern "C" void scale(const int16_t *__restrict in, int16_t *__restrict out, const int32_t *gain, int32_t count) {
  const int16_t factor = *gain;
#pragma clang loop min_iteration_count(16)
  for (int i = 0; i < count; i += 32) {
    auto product = aie::mul(aie::load_v<32>(in + i), factor);
    aie::store_v(out + i, product.to_vector<int16_t>(8));
  }
}

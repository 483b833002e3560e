#include "conv_pool.h"

#include <aie_api/aie.hpp>

// An accumulator's lanes are the filters, and each of the four places of the window has its own.
void ConvPool::run(adf::input_buffer<uint8> &patch, adf::output_buffer<bfloat16> &features) {
    const auto pixels = aie::to_float<bfloat16>(aie::load_v<patch_side * patch_side>(patch.data()));
    aie::accum<accfloat, filters> places[4];
    for (auto &place : places) place.from_vector(aie::load_v<filters>(bias));

    for (int tap = 0; tap < window_side * window_side; tap += 2) chess_flatten_loop {
        const auto even = aie::load_v<filters>(weights + tap * filters);
        const auto odd = aie::load_v<filters>(weights + (tap + 1) * filters);
        for (int n = 0; n < 4; n++) chess_flatten_loop {
            const int row = tap / window_side + n / 2 * conv_stride, column = tap % window_side + n % 2 * conv_stride;
            places[n] = aie::accumulate<filters>(places[n], pixels, row * patch_side + column, even, odd);
        }
    }

    auto pooled = aie::zeros<bfloat16, filters>();
    for (const auto &place : places) pooled = aie::max(pooled, place.to_vector<bfloat16>());
    *aie::begin_vector<filters>(features) = pooled;
}

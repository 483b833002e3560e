// The CNN's first layer on one 8x8 patch: 16 filters of 6x6 at stride 2, then ReLU and a 2x2 max-pool.
//
// The method is that of the article "Adventures in designing data-flow graphs". The lanes of an accumulator are the
// 16 filters, so each product is one pixel, broadcast, times one tap of every filter.
#include <adf.h>
#include <aie_api/aie.hpp>

constexpr int side = 8, window = 6, stride = 2, filters = 16;

using Features = aie::vector<bfloat16, filters>;

// `weights` are [row, column, filter].
void conv_pool(adf::input_buffer<uint8, adf::extents<side * side>> &__restrict patch,
               adf::output_buffer<bfloat16, adf::extents<filters>> &__restrict features,
               const bfloat16 (&weights)[window * window * filters], const bfloat16 (&bias)[filters]) {
    event0();
    const auto pixels = aie::to_float<bfloat16>(aie::load_v<side * side>(patch.data()));
    auto taps = aie::cbegin_vector<filters>(weights);

    // The four places of the window are summed side by side, so no product waits for the one before it.
    aie::accum<accfloat, filters> sums[4];
    for (auto &sum : sums) sum.from_vector(aie::load_v<filters>(bias));

    for (int y = 0; y < window; y++) chess_flatten_loop {
        for (int x = 0; x < window; x += 2) chess_flatten_loop {
            // The multiplier adds two products in each lane.
            const Features left = *taps++, right = *taps++;
            for (int place = 0; place < 4; place++) chess_flatten_loop {
                const int pixel = (y + place / 2 * stride) * side + x + place % 2 * stride;
                sums[place] = aie::accumulate<filters>(sums[place], pixels, pixel, left, right);
            }
        }
    }

    Features best = aie::zeros<bfloat16, filters>();
    for (const auto &sum : sums) best = aie::max(best, sum.to_vector<bfloat16>());
    aie::store_v(features.data(), best);
    event1();
}

// C = A B for int8 matrices, each stored as a row-major grid of row-major tiles.
//
// Four tiles of C stay in accumulators while the inner dimension goes by, so each load feeds two multiplies.
#include <aie_api/aie.hpp>

using Tile = aie::mmul<4, 8, 8, int8, int8>;

template <int M, int K, int N>
void matmul(const int8 *__restrict a, const int8 *__restrict b, int32 *__restrict c) {
    constexpr int down = M / Tile::M, inner = K / Tile::K, across = N / Tile::N;
    static_assert(M % (2 * Tile::M) == 0 && K % Tile::K == 0 && N % (2 * Tile::N) == 0);

    event0();
    for (int i = 0; i < down; i += 2) {
        for (int j = 0; j < across; j += 2) {
            Tile sums[2][2];
            for (int k = 0; k < inner; k++) chess_prepare_for_pipelining chess_loop_range(inner, inner) {
                const auto upper = aie::load_v<Tile::size_A>(a + (i * inner + k) * Tile::size_A);
                const auto lower = aie::load_v<Tile::size_A>(a + ((i + 1) * inner + k) * Tile::size_A);
                const auto left = aie::load_v<Tile::size_B>(b + (k * across + j) * Tile::size_B);
                const auto right = aie::load_v<Tile::size_B>(b + (k * across + j + 1) * Tile::size_B);
                sums[0][0].mac(upper, left);
                sums[0][1].mac(upper, right);
                sums[1][0].mac(lower, left);
                sums[1][1].mac(lower, right);
            }
            for (int row = 0; row < 2; row++)
                for (int column = 0; column < 2; column++)
                    aie::store_v(c + ((i + row) * across + j + column) * Tile::size_C, sums[row][column].to_vector<int32>());
        }
    }
    event1();
}

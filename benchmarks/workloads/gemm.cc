// 64 x 64 blocks of int16, each stored as rows of 4 x 4 tiles.
#include <aie_api/aie.hpp>
#include <stdint.h>

constexpr int TILES = 16, TILE = 16;
using Tile = aie::mmul<4, 4, 4, int16, int16>;

extern "C" void zero(int16 *__restrict c) {
  for (int i = 0; i < TILES * TILES * TILE; i += 32) aie::store_v(c + i, aie::zeros<int16, 32>());
}

extern "C" void multiply(const int16 *__restrict a, const int16 *__restrict b, int16 *__restrict c) {
  for (int row = 0; row < TILES; row += 2)
    for (int column = 0; column < TILES; column += 2) {
      int16 *top = c + (row * TILES + column) * TILE, *bottom = top + TILES * TILE;
      Tile c00(aie::load_v<TILE>(top)), c01(aie::load_v<TILE>(top + TILE));
      Tile c10(aie::load_v<TILE>(bottom)), c11(aie::load_v<TILE>(bottom + TILE));
      for (int k = 0; k < TILES; ++k) {
        auto a0 = aie::load_v<TILE>(a + (row * TILES + k) * TILE);
        auto a1 = aie::load_v<TILE>(a + ((row + 1) * TILES + k) * TILE);
        auto b0 = aie::load_v<TILE>(b + (k * TILES + column) * TILE);
        auto b1 = aie::load_v<TILE>(b + (k * TILES + column + 1) * TILE);
        c00.mac(a0, b0), c01.mac(a0, b1), c10.mac(a1, b0), c11.mac(a1, b1);
      }
      aie::store_v(top, c00.to_vector<int16>()), aie::store_v(top + TILE, c01.to_vector<int16>());
      aie::store_v(bottom, c10.to_vector<int16>()), aie::store_v(bottom + TILE, c11.to_vector<int16>());
    }
}

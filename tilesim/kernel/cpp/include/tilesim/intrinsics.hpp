// The intrinsics that kernels call directly, in terms of the API.
#pragma once

#define TILESIM_BINARY(name, function) \
    template <class T, unsigned N> \
    aie::vector<T, N> name(const aie::vector<T, N> &a, const aie::vector<T, N> &b) { return aie::function(a, b); }
TILESIM_BINARY(add, add)
TILESIM_BINARY(sub, sub)
TILESIM_BINARY(max, max)
TILESIM_BINARY(min, min)
TILESIM_BINARY(band, bit_and)
TILESIM_BINARY(bor, bit_or)
TILESIM_BINARY(bxor, bit_xor)
#undef TILESIM_BINARY

using aie::concat, aie::pack, aie::unpack;
auto bneg(const aie::Vector auto &v) { return aie::bit_not(v); }
auto ext_elem(const aie::Vector auto &v, int lane) { return v.get(lane); }
auto extract_elem(const aie::Vector auto &v, int lane) { return v.get(lane); }

template <aie::Vector V>
V upd_elem(V v, int lane, typename V::value_type value) {
    v.set(value, lane);
    return v;
}

template <tilesim::Register Whole, class Piece>
Whole insert(Whole whole, int index, const Piece &piece) {
    if constexpr (tilesim::Register<Piece>) whole.insert(index, piece);
    else whole.set(piece, index);
    return whole;
}

using aie::inv, aie::invsqrt;
auto fix2float(const auto &value, int shift = 0) { return aie::to_float(value, shift); }
auto float2fix(const auto &value, int shift = 0) { return aie::to_fixed(value, shift); }

void put_mcd(const tilesim::Register auto &value) { tilesim::effect("put", "cascade_out", value); }

#if __AIE_ARCH__ == 10
#include "intrinsics_aie1.hpp"
#else
#include "intrinsics_aie2.hpp"
#endif

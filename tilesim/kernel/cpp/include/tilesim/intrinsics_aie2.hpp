// The intrinsics of AIE-ML and AIE2P.
#pragma once

namespace tilesim {

// A mode of the shuffle unit. It transposes a matrix of `bits`-wide entries, and gives one 512-bit half.
struct shuffle_mode { unsigned bits, rows, columns, half; };

// An intrinsic compares into a word. It is a mask too, for a kernel that has the API's names in scope.
template <unsigned N>
struct mask_word : aie::mask<N> {
    operator typename aie::mask<N>::word() const { return this->to_word(); }
};

}  // namespace tilesim

#define TILESIM_MODE(name, ...) constexpr tilesim::shuffle_mode name{__VA_ARGS__}, shuffle_##name = name;
#define TILESIM_TRANSPOSE(bits, rows, columns) TILESIM_MODE(T##bits##_##rows##x##columns, bits, rows, columns, 0)
#define TILESIM_HALVES(name, bits, rows, columns) \
    TILESIM_MODE(name##_lo, bits, rows, columns, 0) TILESIM_MODE(name##_hi, bits, rows, columns, 1)
#define TILESIM_WIDE(bits, rows, columns) TILESIM_HALVES(T##bits##_##rows##x##columns, bits, rows, columns)
#define TILESIM_INTERLEAVE(bits, twice, count) \
    constexpr tilesim::shuffle_mode INTLV_lo_##bits##o##twice{bits, 2, count, 0}, INTLV_hi_##bits##o##twice{bits, 2, count, 1}, \
                                    DINTLV_lo_##bits##o##twice{bits, count, 2, 0}, DINTLV_hi_##bits##o##twice{bits, count, 2, 1};
TILESIM_INTERLEAVE(8, 16, 64) TILESIM_INTERLEAVE(16, 32, 32) TILESIM_INTERLEAVE(32, 64, 16)
TILESIM_INTERLEAVE(64, 128, 8) TILESIM_INTERLEAVE(128, 256, 4) TILESIM_INTERLEAVE(256, 512, 2)
TILESIM_WIDE(8, 2, 64) TILESIM_WIDE(8, 64, 2) TILESIM_WIDE(16, 2, 32) TILESIM_WIDE(16, 32, 2) TILESIM_WIDE(16, 4, 16)
TILESIM_WIDE(16, 16, 4) TILESIM_WIDE(16, 8, 8) TILESIM_WIDE(32, 2, 16) TILESIM_WIDE(32, 16, 2) TILESIM_WIDE(32, 4, 8)
TILESIM_WIDE(32, 8, 4) TILESIM_WIDE(64, 2, 8) TILESIM_WIDE(64, 8, 2) TILESIM_WIDE(128, 2, 4) TILESIM_WIDE(128, 4, 2)
TILESIM_WIDE(256, 2, 2) TILESIM_WIDE(512, 1, 2)
TILESIM_TRANSPOSE(8, 8, 8) TILESIM_TRANSPOSE(8, 4, 16) TILESIM_TRANSPOSE(8, 16, 4) TILESIM_TRANSPOSE(8, 4, 8)
TILESIM_TRANSPOSE(8, 8, 4) TILESIM_TRANSPOSE(16, 4, 8) TILESIM_TRANSPOSE(16, 8, 4) TILESIM_TRANSPOSE(16, 2, 16)
TILESIM_TRANSPOSE(16, 16, 2) TILESIM_TRANSPOSE(16, 4, 4) TILESIM_TRANSPOSE(16, 2, 8) TILESIM_TRANSPOSE(16, 8, 2)
TILESIM_TRANSPOSE(16, 2, 4) TILESIM_TRANSPOSE(16, 4, 2) TILESIM_TRANSPOSE(32, 4, 4) TILESIM_TRANSPOSE(32, 2, 8)
TILESIM_TRANSPOSE(32, 8, 2) TILESIM_TRANSPOSE(64, 2, 4) TILESIM_TRANSPOSE(64, 4, 2)
#undef TILESIM_INTERLEAVE
#undef TILESIM_WIDE
#undef TILESIM_HALVES
#undef TILESIM_TRANSPOSE
#undef TILESIM_MODE

template <class T, unsigned N>
aie::vector<T, N> shuffle(const aie::vector<T, N> &a, const aie::vector<T, N> &b, tilesim::shuffle_mode mode) {
    using Bytes = aie::vector<uint8, sizeof(a)>;
    const auto bytes = tilesim::transposed<Bytes>(mode.rows, mode.columns, mode.bits / 8, mode.half * sizeof(a),
                                                  a.template cast_to<uint8>(), b.template cast_to<uint8>());
    return bytes.template cast_to<T>();
}

template <class T, unsigned N>
auto shuffle(const aie::vector<T, N> &, const aie::vector<T, N> &, unsigned) {
    return tilesim::lacking<aie::vector<T, N>>("a mode of `shuffle` that is given by its number");
}

auto shuffle(const aie::Vector auto &v, tilesim::shuffle_mode mode) { return shuffle(v, v, mode); }

template <class T, unsigned N>
aie::vector<T, N> shift_bytes(const aie::vector<T, N> &a, const aie::vector<T, N> &b, unsigned bytes) {
    return aie::shuffle_down_fill(a.template cast_to<uint8>(), b.template cast_to<uint8>(), bytes).template cast_to<T>();
}

auto shift(const aie::Vector auto &a, const aie::Vector auto &b, unsigned lanes) { return aie::shuffle_down_fill(a, b, lanes); }

template <class T, unsigned N>
aie::vector<T, N> sel(const aie::vector<T, N> &a, const aie::vector<T, N> &b, uint64 chosen) {
    return aie::select(a, b, aie::mask<N>::from_word(chosen));
}

#define TILESIM_COMPARISON(name) \
    template <class T, unsigned N> \
    auto name(const aie::vector<T, N> &a, const aie::vector<T, N> &b) { return tilesim::mask_word<N>{aie::name(a, b)}; }
TILESIM_COMPARISON(lt) TILESIM_COMPARISON(le) TILESIM_COMPARISON(gt) TILESIM_COMPARISON(ge) TILESIM_COMPARISON(eq)
#undef TILESIM_COMPARISON

using aie::neg;
template <class T, unsigned N>
aie::vector<T, N> abs(const tilesim::native<aie::vector<T, N>> &v) { return aie::abs(v); }

template <aie::Vector V>
auto broadcast_elem(const V &v, int lane) { return aie::broadcast<typename V::value_type, V::size()>(v.get(lane)); }

#define TILESIM_BROADCAST(suffix, T) \
    template <class V = aie::vector<T>> V broadcast_##suffix(auto value) { return tilesim::spread<V>(value); } \
    template <class V = aie::vector<T>> V broadcast_zero_##suffix() { return {}; } \
    template <class V = aie::vector<T>> V broadcast_one_##suffix() { return tilesim::spread<V>(1); }
TILESIM_BROADCAST(s8, int8) TILESIM_BROADCAST(s16, int16) TILESIM_BROADCAST(s32, int32)
TILESIM_BROADCAST(u8, uint8) TILESIM_BROADCAST(u16, uint16) TILESIM_BROADCAST(u32, uint32)
TILESIM_BROADCAST(bfloat16, bfloat16) TILESIM_BROADCAST(float, float)
#undef TILESIM_BROADCAST

// Between vectors and accumulators: `s` is for the shorter type on the far side, and `l` for the longer.
auto sups(const aie::Vector auto &v, int shift) { return aie::from_vector<acc32>(v, shift); }
template <unsigned N>
auto ups(const aie::vector<bfloat16, N> &v) { return aie::from_vector<accfloat>(v); }
template <unsigned N>
auto srs(const aie::accum<accfloat, N> &acc) { return acc.template to_vector<bfloat16>(); }
auto lups(const aie::Vector auto &v, int shift) { return aie::from_vector<acc64>(v, shift); }

namespace tilesim {

template <unsigned Bits>
auto shifted_down(const aie::Accum auto &acc, int shift, bool is_signed) {
    using Signed = resized<int8, Bits>;
    if (is_signed) return acc.template to_vector<Signed>(shift);
    return acc.template to_vector<resized<uint8, Bits>>(shift).template cast_to<Signed>();
}

}  // namespace tilesim

template <aie::Accum A>
auto ssrs(const A &acc, int shift, int is_signed = 1) { return tilesim::shifted_down<A::accum_bits() / 4>(acc, shift, is_signed); }
template <aie::Accum A>
auto lsrs(const A &acc, int shift, int is_signed = 1) { return tilesim::shifted_down<A::accum_bits() / 2>(acc, shift, is_signed); }

auto bfloat16_to_int(const aie::Vector auto &v, int shift) { return aie::to_fixed<int32>(v, shift); }

// Sixteen entries of a table that is laid out as for `aie::lut<4>`, each in the low bits of 64. An offset counts the
// bytes of both copies of the entries before it.
#define TILESIM_LOOKUP(suffix, entry_bytes) \
    template <aie::Vector V> \
    void load_lut_2x_##suffix(const void *table, const void *, const aie::Vector auto &offsets, V &low, V &high) { \
        const auto entries = tilesim::looked_up<entry_bytes>(table, offsets, __builtin_ctz(2 * entry_bytes), true); \
        low = entries.template extract<8>(0).template cast_to<typename V::value_type>(); \
        high = entries.template extract<8>(1).template cast_to<typename V::value_type>(); \
    }
TILESIM_LOOKUP(int8, 2) TILESIM_LOOKUP(int16, 4) TILESIM_LOOKUP(int32, 8) TILESIM_LOOKUP(float, 8)
#undef TILESIM_LOOKUP

// The multiplier's modes. One that ends in _2 adds the products of the upper halves to those of the lower.
#define TILESIM_ELEMENTWISE(N) \
    auto mul_elem_##N(const auto &a, const auto &b) { return aie::mul(a, b); } \
    auto negmul_elem_##N(const auto &a, const auto &b) { return aie::negmul(a, b); } \
    auto mac_elem_##N(const auto &a, const auto &b, const auto &acc) { return aie::mac(acc, a, b); } \
    auto msc_elem_##N(const auto &a, const auto &b, const auto &acc) { return aie::msc(acc, a, b); } \
    auto mac_elem_##N##_2(const auto &a, const auto &b, const auto &acc) { return tilesim::paired(acc, 1, a, b); } \
    auto msc_elem_##N##_2(const auto &a, const auto &b, const auto &acc) { return tilesim::paired(acc, -1, a, b); } \
    auto mul_elem_##N##_2(const auto &a, const auto &b) { return tilesim::paired(tilesim::no_pairs<N>(a, b), 1, a, b); } \
    auto negmul_elem_##N##_2(const auto &a, const auto &b) { return tilesim::paired(tilesim::no_pairs<N>(a, b), -1, a, b); }
#define TILESIM_MATRIX(M, K, N) \
    template <aie::Vector A, aie::Vector B> \
    auto mul_##M##x##K##_##K##x##N(const A &a, const B &b) { \
        return aie::mmul_fn<M, K, N>(a.template extract<M * K>(0), b.template extract<K * N>(0)); \
    } \
    template <aie::Vector A, aie::Vector B, aie::Accum Acc> \
    auto mac_##M##x##K##_##K##x##N(const A &a, const B &b, const Acc &acc) { \
        return aie::mmac_fn<M, K, N>(acc, a.template extract<M * K>(0), b.template extract<K * N>(0)); \
    }
#define TILESIM_CONVOLUTION(N, P, Tag) \
    auto mac_conv_##N##x##P(const auto &data, const auto &taps, const auto &acc) { return aie::sliding_mac<N, P>(acc, taps, 0, data, 0); } \
    auto mul_conv_##N##x##P(const auto &data, const auto &taps) { return mac_conv_##N##x##P(data, taps, aie::zeros<Tag, N>()); }

namespace tilesim {

template <aie::Accum Acc>
accum_of<Acc> paired(const Acc &acc, int sign, const aie::Vector auto &a, const aie::Vector auto &b) {
    return compute<accum_of<Acc>>("paired_multiply", acc, sign, a, b);
}

template <unsigned N, class A, class B>
auto no_pairs(const A &, const B &) {
    using Tag = std::conditional_t<N == 16 && !A::is_floating_point() && !A::is_complex(), acc64, accauto>;
    return aie::accum<tag_for<Tag, typename A::value_type, typename B::value_type>, N>();
}

}  // namespace tilesim

TILESIM_ELEMENTWISE(8) TILESIM_ELEMENTWISE(16) TILESIM_ELEMENTWISE(32) TILESIM_ELEMENTWISE(64)

// Words come as two vectors for each factor.
auto mac_elem_16_2(const auto &a0, const auto &a1, const auto &b0, const auto &b1, const auto &acc) {
    return aie::mac(aie::mac(acc, a0, b0), a1, b1);
}
auto mul_elem_16_2(const auto &a0, const auto &a1, const auto &b0, const auto &b1) { return aie::mac(aie::mul(a0, b0), a1, b1); }

TILESIM_MATRIX(4, 8, 8) TILESIM_MATRIX(4, 16, 8) TILESIM_MATRIX(4, 4, 8) TILESIM_MATRIX(4, 2, 8) TILESIM_MATRIX(4, 4, 4)
TILESIM_MATRIX(2, 4, 8) TILESIM_MATRIX(4, 8, 4) TILESIM_MATRIX(4, 2, 4) TILESIM_MATRIX(8, 8, 8)
TILESIM_CONVOLUTION(32, 8, acc32) TILESIM_CONVOLUTION(16, 4, acc64)
#undef TILESIM_CONVOLUTION
#undef TILESIM_MATRIX
#undef TILESIM_ELEMENTWISE

// The core's own streams. The flag marks a packet's last word.
inline int get_ss_int() { return tilesim::effect<int>("get", "stream_in"); }
inline int get_ss() { return get_ss_int(); }
inline unsigned get_ss_uint() { return tilesim::effect<unsigned>("get", "stream_in"); }
inline float get_ss_float() { return tilesim::effect<float>("get", "stream_in"); }
void put_ms(const auto &value, int = 0) { tilesim::effect("put", "stream_out", value); }

// The intrinsics of AIE1. offsets.py reads the arguments that choose an operand's lanes.
#pragma once

// Parts of a register: `v` is 128 bits, `w` 256, `x` 512 and `y` 1024.
#define TILESIM_PART(letter, bits) \
    template <class T, unsigned N> \
    auto ext_##letter(const aie::vector<T, N> &v, int index) { return v.template extract<bits / 8 / sizeof(T)>(index); } \
    auto upd_##letter(const aie::Vector auto &v, int index, const auto &part) { return insert(v, index, part); }
#define TILESIM_SET(name, bits) \
    template <class T, unsigned N> \
    auto name(int index, const aie::vector<T, N> &part) { return part.template grow<bits / 8 / sizeof(T)>(index); }
TILESIM_PART(v, 128) TILESIM_PART(w, 256) TILESIM_PART(x, 512)
TILESIM_SET(wset_v, 256) TILESIM_SET(xset_v, 512) TILESIM_SET(xset_w, 512)
TILESIM_SET(yset_v, 1024) TILESIM_SET(yset_w, 1024) TILESIM_SET(yset_x, 1024)
#undef TILESIM_SET
#undef TILESIM_PART

// The oldest spellings have the part's number in their names.
#define TILESIM_NUMBERED(letter, index) \
    auto ext_##letter##index(const aie::Vector auto &v) { return ext_##letter(v, index); } \
    auto upd_##letter##index(const aie::Vector auto &v, const auto &part) { return upd_##letter(v, index, part); }
TILESIM_NUMBERED(w, 0) TILESIM_NUMBERED(w, 1) TILESIM_NUMBERED(w, 2) TILESIM_NUMBERED(w, 3)
#undef TILESIM_NUMBERED

template <tilesim::Register R> auto ext_lo(const R &whole) { return whole.template extract<R::size() / 2>(0); }
template <tilesim::Register R> auto ext_hi(const R &whole) { return whole.template extract<R::size() / 2>(1); }
auto upd_lo(const tilesim::Register auto &whole, const auto &half) { return insert(whole, 0, half); }
auto upd_hi(const tilesim::Register auto &whole, const auto &half) { return insert(whole, 1, half); }

template <aie::Vector V>
V shft_elem(V v, typename V::value_type value) { return v.push(value); }

// Conversions

namespace tilesim {

template <class Part, aie::Accum A>
auto shifted_down(const A &acc, int shift) {
    return acc.template to_vector<std::conditional_t<A::is_complex(), complex<Part>, Part>>(shift);
}

}  // namespace tilesim

template <aie::Accum A>
auto srs(const A &acc, int shift) { return tilesim::shifted_down<std::conditional_t<A::accum_bits() == 48, int16, int32>>(acc, shift); }
template <aie::Accum A> requires(A::accum_bits() == 48)
auto lsrs(const A &acc, int shift) { return tilesim::shifted_down<int32>(acc, shift); }
template <aie::Accum A>
auto srs_ilv(const A &acc, int shift) { return aie::transpose(srs(acc, shift), 2, A::size() / 2); }
auto srsI(const aie::Accum auto &acc, int shift) { return srs_ilv(acc, shift); }
auto bsrs(const aie::Accum auto &acc, int shift) { return acc.template to_vector<int8>(shift); }
auto ubsrs(const aie::Accum auto &acc, int shift) { return acc.template to_vector<uint8>(shift); }

template <aie::Vector V>
auto ups(const V &v, int shift) { return aie::from_vector<std::conditional_t<V::is_complex(), cacc48, acc48>>(v, shift); }
template <aie::Vector V>
auto lups(const V &v, int shift) { return aie::from_vector<std::conditional_t<V::is_complex(), cacc80, acc80>>(v, shift); }

auto upack(const aie::Vector auto &v) { return v.template pack<uint8>(); }
inline cint16 sincos(unsigned phase) { return aie::sincos_complex(phase); }

// The fixed-point multiplier. A name is [l]{mul|negmul|mac|msc}LANES[_sym|_antisym][_ct][_c|_cn|_nc|_cc].

namespace tilesim {

template <class T>
constexpr bool is_complex_vector = requires { requires T::is_complex(); };

template <unsigned Lanes, bool IsLong, class... Operands>
using sums_of = aie::accum<std::conditional_t<(is_complex_vector<Operands> || ...), std::conditional_t<IsLong, cacc80, cacc48>,
                                              std::conditional_t<IsLong, acc80, acc48>>, Lanes>;

template <class T>
auto argument(const T &value) {
    if constexpr (Register<T>) return value;
    else return int(value);
}

// The modes are the sign of the pre-adder, whether there is a centre tap, and which factors are conjugated.
template <int... Modes, aie::Accum A>
accum_of<A> offset_multiply(const A &acc, int negated, const auto &...operands) {
    return compute<accum_of<A>>("offset_multiply", acc, negated, Modes..., argument(operands)...);
}

}  // namespace tilesim

#define TILESIM_MULTIPLY(mul, mac, negated, N, is_long, ...) \
    template <aie::Vector X, class... Rest> \
    auto mul(const X &x, const Rest &...rest) { \
        return tilesim::offset_multiply<__VA_ARGS__>(tilesim::sums_of<N, is_long, X, Rest...>(), negated, x, rest...); \
    } \
    auto mac(const aie::Accum auto &acc, const auto &...rest) { return tilesim::offset_multiply<__VA_ARGS__>(acc, negated, rest...); }
#define TILESIM_SIGNS(l, N, suffix, ...) \
    TILESIM_MULTIPLY(l##mul##N##suffix, l##mac##N##suffix, 0, N, __VA_ARGS__) \
    TILESIM_MULTIPLY(l##negmul##N##suffix, l##msc##N##suffix, -1, N, __VA_ARGS__)
#define TILESIM_REAL(l, N, suffix, ...) TILESIM_SIGNS(l, N, suffix, __VA_ARGS__, 0, 0)
#define TILESIM_COMPLEX(l, N, suffix, ...) \
    TILESIM_REAL(l, N, suffix, __VA_ARGS__) \
    TILESIM_SIGNS(l, N, suffix##_c, __VA_ARGS__, 1, 1) TILESIM_SIGNS(l, N, suffix##_cc, __VA_ARGS__, 1, 1) \
    TILESIM_SIGNS(l, N, suffix##_cn, __VA_ARGS__, 1, 0) TILESIM_SIGNS(l, N, suffix##_nc, __VA_ARGS__, 0, 1)
#define TILESIM_PRE_ADDS(make, l, N, is_long) \
    make(l, N, , is_long, 0, 0) make(l, N, _sym, is_long, 1, 0) make(l, N, _antisym, is_long, -1, 0) \
    make(l, N, _sym_ct, is_long, 1, 1) make(l, N, _antisym_ct, is_long, -1, 1)
TILESIM_PRE_ADDS(TILESIM_COMPLEX, , 4, false) TILESIM_PRE_ADDS(TILESIM_COMPLEX, , 8, false)
TILESIM_PRE_ADDS(TILESIM_COMPLEX, l, 2, true) TILESIM_PRE_ADDS(TILESIM_COMPLEX, l, 4, true)
TILESIM_PRE_ADDS(TILESIM_REAL, , 16, false) TILESIM_PRE_ADDS(TILESIM_REAL, l, 8, true)
#undef TILESIM_PRE_ADDS
#undef TILESIM_COMPLEX
#undef TILESIM_REAL
#undef TILESIM_SIGNS
#undef TILESIM_MULTIPLY

// Lane by lane, on the 8, 16 or 32 lanes of 512 bits.

namespace tilesim {

// Operand `Which` of `Count`, with its lanes chosen.
template <unsigned Lanes, int Which, int Count, aie::Vector X>
auto chosen(const X &x, const auto &...rest) {
    return compute<aie::vector<typename X::value_type, Lanes>>("choose", Which, Count, x, argument(rest)...);
}

}  // namespace tilesim

#define TILESIM_BINARY(name, N, ...) \
    auto name(const aie::Vector auto &first, const auto &...rest) { \
        const auto x = tilesim::chosen<N, 0, 2>(first, rest...), y = tilesim::chosen<N, 1, 2>(first, rest...); \
        return __VA_ARGS__; \
    }
#define TILESIM_MOVES(prefix, N) \
    auto prefix##shuffle##N(const aie::Vector auto &x, const auto &...rest) { return tilesim::chosen<N, 0, 1>(x, rest...); } \
    auto prefix##select##N(unsigned bits, const auto &...rest) { \
        const auto x = tilesim::chosen<N, 0, 2>(rest...), y = tilesim::chosen<N, 1, 2>(rest...); \
        return aie::select(x, y, aie::mask<N>::from_uint32(bits)); \
    }
#define TILESIM_SUMS(N) TILESIM_MOVES(, N) TILESIM_BINARY(add##N, N, aie::add(x, y)) TILESIM_BINARY(sub##N, N, aie::sub(x, y))
#define TILESIM_ORDER(N) \
    TILESIM_BINARY(max##N, N, aie::max(x, y)) TILESIM_BINARY(min##N, N, aie::min(x, y)) \
    TILESIM_BINARY(maxdiff##N, N, aie::maxdiff(x, y)) \
    TILESIM_BINARY(lt##N, N, aie::lt(x, y).to_uint32()) TILESIM_BINARY(le##N, N, aie::le(x, y).to_uint32()) \
    TILESIM_BINARY(gt##N, N, aie::gt(x, y).to_uint32()) TILESIM_BINARY(ge##N, N, aie::ge(x, y).to_uint32()) \
    auto abs##N(const aie::Vector auto &x, const auto &...rest) { return aie::abs(shuffle##N(x, rest...)); }
TILESIM_SUMS(8) TILESIM_SUMS(16) TILESIM_SUMS(32) TILESIM_ORDER(16) TILESIM_ORDER(32)
TILESIM_MOVES(fp, 8) TILESIM_MOVES(fp, 16)
#undef TILESIM_ORDER
#undef TILESIM_SUMS
#undef TILESIM_MOVES
#undef TILESIM_BINARY

// The floating-point unit, on 256 bits. Each mode of adding has a bit for each lane that subtracts.

enum : unsigned { fpadd_add = 0, fpadd_sub = 0xff, fpadd_mixadd = 0xaa, fpadd_mixsub = 0x55 };
enum : unsigned { fpcmp_nrm, fpcmp_lt, fpcmp_ge };

template <aie::Vector X>
auto fpshuffle(const X &x, const auto &...rest) { return tilesim::chosen<X::is_complex() ? 4 : 8, 0, 1>(x, rest...); }
auto fpneg(const aie::Vector auto &x, const auto &...rest) { return aie::neg(fpshuffle(x, rest...)); }
auto fpabs(const aie::Vector auto &x, const auto &...rest) { return aie::abs(fpshuffle(x, rest...)); }

#define TILESIM_BINARY(name, ...) \
    auto name(const aie::Vector auto &x, const auto &...rest) { \
        const auto y = fpshuffle(rest...); \
        return __VA_ARGS__; \
    }
TILESIM_BINARY(fpadd, aie::add(x, y)) TILESIM_BINARY(fpadd_abs, aie::add(x, aie::abs(y)))
TILESIM_BINARY(fpsub, aie::sub(x, y)) TILESIM_BINARY(fpsub_abs, aie::sub(x, aie::abs(y)))
TILESIM_BINARY(fpmax, aie::max(x, y)) TILESIM_BINARY(fpmin, aie::min(x, y))
TILESIM_BINARY(fplt, aie::lt(x, y).to_uint32()) TILESIM_BINARY(fpge, aie::ge(x, y).to_uint32())
#undef TILESIM_BINARY

namespace tilesim {

template <class... Operands>
using floats_of = std::conditional_t<(is_complex_vector<Operands> || ...), aie::vector<cfloat, 4>, aie::vector<float, 8>>;

template <int... Conjugated, class T, unsigned N>
aie::vector<T, N> float_multiply(const aie::vector<T, N> &acc, int negated, const auto &...operands) {
    return offset_multiply<0, 0, Conjugated...>(accum_for<aie::vector<T, N>>(acc), negated, operands...);
}

}  // namespace tilesim

#define TILESIM_MULTIPLY(mul, mac, negated, ...) \
    template <aie::Vector X, class... Rest> \
    auto mul(const X &x, const Rest &...rest) { \
        return tilesim::float_multiply<__VA_ARGS__>(tilesim::floats_of<X, Rest...>(), negated, x, rest...); \
    } \
    auto mac(const aie::Vector auto &acc, const auto &...rest) { return tilesim::float_multiply<__VA_ARGS__>(acc, negated, rest...); }
#define TILESIM_SIGNS(suffix, ...) \
    TILESIM_MULTIPLY(fpmul##suffix, fpmac##suffix, 0, __VA_ARGS__) TILESIM_MULTIPLY(fpneg_mul##suffix, fpmsc##suffix, -1, __VA_ARGS__)
TILESIM_SIGNS(, 0, 0) TILESIM_SIGNS(_c, 1, 1) TILESIM_SIGNS(_cc, 1, 1) TILESIM_SIGNS(_cn, 1, 0) TILESIM_SIGNS(_nc, 0, 1)
#undef TILESIM_SIGNS
#undef TILESIM_MULTIPLY

// These take a complex number as two lanes.
template <class T, unsigned N, aie::Vector X, aie::Vector Z>
aie::vector<T, N> fpmac_conf(const aie::vector<T, N> &acc, const X &x, int xstart, unsigned xoffsets, const Z &z, int zstart,
                             unsigned zoffsets, bool ones, bool absolute, unsigned mode, unsigned negated, unsigned comparison) {
    if (comparison != fpcmp_nrm) tilesim::lacking("`fpmac_conf` that compares");
    if ((X::is_complex() && xstart) || (Z::is_complex() && zstart)) tilesim::lacking("`fpmac_conf` from a start in complex lanes");
    auto left = x.template cast_to<float>();
    auto right = z.template cast_to<float>();
    if (ones) right = aie::broadcast<float, right.size()>(1);
    if (absolute) left = aie::abs(left), right = aie::abs(right);
    const auto sums = acc.template cast_to<float>();
    return tilesim::float_multiply<0, 0>(sums, mode ^ negated, left, xstart, xoffsets, right, zstart, zoffsets).template cast_to<T>();
}

template <aie::Vector X, class... Rest>
auto fpmul_conf(const X &x, const Rest &...rest) { return fpmac_conf(tilesim::floats_of<X, Rest...>(), x, rest...); }

// A step round a circle of `size` elements.
template <class T>
T *cyclic_add(T *pointer, int step, const std::type_identity_t<T> *start, int size) {
    return (T *)start + tilesim::wrapped(pointer - start + step, size);
}

// The core's own streams and its cascade. The flag marks a packet's last word.

#define TILESIM_GET(name, ...) \
    template <class T = __VA_ARGS__> T name(int stream) { return tilesim::effect<T>("get", "stream_in", stream); }
TILESIM_GET(get_ss, int32) TILESIM_GET(getf_ss, float) TILESIM_GET(getc_ss, cint16)
TILESIM_GET(get_wss, v4int32) TILESIM_GET(getf_wss, v4float) TILESIM_GET(getc_wss, v4cint16)
TILESIM_GET(getb_wss, v16int8) TILESIM_GET(getub_wss, v16uint8)
#undef TILESIM_GET

template <class T>
void put_ms(int stream, const T &value, int = 0) {
    if constexpr (__is_integral(T)) tilesim::effect("put", "stream_out", int32(value), stream);
    else tilesim::effect("put", "stream_out", tilesim::scalar_of(value), stream);
}
void put_wms(int stream, const aie::Vector auto &value, int = 0) { put_ms(stream, value); }

template <class A = v8acc48> A get_scd() { return get_scd_v8acc48<A>(); }
template <class A = v4cacc48> A getc_scd() { return get_scd_v4cacc48<A>(); }
template <class A = v4acc80> A getl_scd() { return get_scd_v4acc80<A>(); }
template <class A = v2cacc80> A getlc_scd() { return get_scd_v2cacc80<A>(); }

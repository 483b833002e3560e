// The compilers' own types, such as v32int16. A cast from one to another keeps the bits.
#pragma once

namespace tilesim {

template <class Base>
struct native : Base {
    native() = default;
    native(const Base &value) : Base(value) {}

    template <Register Other>
        requires(sizeof(Other) == sizeof(Base) && !__is_base_of(Base, Other))
    explicit native(const Other &other) : Base(compute<Base>("view", other)) {}

    template <Scalar... Lanes>
        requires(sizeof...(Lanes) > 1)
    native(const Lanes &...lanes) : Base() {
        unsigned index = 0;
        (this->set(lanes, index++), ...);
    }
};

template <Register R>
auto as_sums(const R &value) {
    if constexpr (aie::Accum<R>) return value;
    else return accum_for<R>(value);
}

template <class T>
T undefined() {
    T value;
    return value;
}

}  // namespace tilesim

// These types are the compiler's own vectors, and so have its operators. The API's vectors convert to them.
#define TILESIM_OPERATOR(sign, function) \
    template <class T, unsigned N> \
    tilesim::native<aie::vector<T, N>> operator sign(const aie::vector<T, N> &a, const aie::vector<T, N> &b) { \
        return aie::function(a, b); \
    } \
    template <aie::Vector V> \
    tilesim::native<V> &operator sign##=(tilesim::native<V> &a, const tilesim::native<V> &b) { return a = aie::function(a, b); }
TILESIM_OPERATOR(+, add) TILESIM_OPERATOR(-, sub)
TILESIM_OPERATOR(&, bit_and) TILESIM_OPERATOR(|, bit_or) TILESIM_OPERATOR(^, bit_xor)
#undef TILESIM_OPERATOR

template <aie::Vector V> tilesim::native<V> operator-(const tilesim::native<V> &v) { return aie::neg(v); }
template <aie::Vector V> tilesim::native<V> operator~(const tilesim::native<V> &v) { return aie::bit_not(v); }

template <aie::Vector V>
tilesim::native<V> operator*(const tilesim::native<V> &a, const tilesim::native<V> &b) {
    return tilesim::narrowed<typename V::value_type>(aie::mul(a, b), 0, "floor", "none");
}

#define TILESIM_NATIVE(kind, N, T) \
    using v##N##T = tilesim::native<aie::kind<T, N>>; \
    template <class V = v##N##T> V undef_v##N##T() { return tilesim::undefined<V>(); } \
    template <class V = v##N##T> V null_v##N##T() { return {}; } \
    template <class V = v##N##T> V broadcast_zero_to_v##N##T() { return {}; }
#define TILESIM_VECTOR(N, T) \
    TILESIM_NATIVE(vector, N, T) \
    template <class V = v##N##T> V broadcast_to_v##N##T(auto value) { return aie::broadcast<T, N>(value); } \
    template <class V = v##N##T> V broadcast_one_to_v##N##T() { return broadcast_to_v##N##T<V>(typename V::value_type(1)); } \
    template <class V = v##N##T> V extract_v##N##T(const auto &whole, int index) { return whole.template extract<N>(index); } \
    template <class V = v##N##T> V set_v##N##T(int index, const auto &piece) { return piece.template grow<N>(index); } \
    template <class V = v##N##T> V to_v##N##T(const auto &acc) { return tilesim::as_sums(acc).template to_vector<T>(); } \
    template <class V = v##N##T> V srs_to_v##N##T(const auto &acc, int shift) { return acc.template to_vector<T>(shift); } \
    template <class V = v##N##T> V as_v##N##T(const auto &other) { return V(other); } \
    template <class V = v##N##T> V get_scd_v##N##T() { return tilesim::effect<V>("get", "cascade_in"); } \
    template <class V = v##N##T> V get_ss_v##N##T() { return tilesim::effect<V>("get", "stream_in"); }
#define TILESIM_ACCUM(N, T) \
    TILESIM_NATIVE(accum, N, T) \
    template <class A = v##N##T> A ups_to_v##N##T(const auto &v, int shift = 0) { return aie::from_vector<T>(v, shift); } \
    template <class A = v##N##T> A extract_v##N##T(const auto &whole, int index) { return whole.template extract<N>(index); } \
    template <class A = v##N##T> A get_scd_v##N##T() { return tilesim::effect<A>("get", "cascade_in"); }
#define TILESIM_SIZES(make, T, a, b, c, d) make(a, T) make(b, T) make(c, T) make(d, T)

TILESIM_SIZES(TILESIM_VECTOR, int4, 32, 64, 128, 256)
TILESIM_SIZES(TILESIM_VECTOR, uint4, 32, 64, 128, 256)
TILESIM_SIZES(TILESIM_VECTOR, int8, 16, 32, 64, 128)
TILESIM_SIZES(TILESIM_VECTOR, uint8, 16, 32, 64, 128)
TILESIM_SIZES(TILESIM_VECTOR, int16, 8, 16, 32, 64)
TILESIM_SIZES(TILESIM_VECTOR, uint16, 8, 16, 32, 64)
TILESIM_SIZES(TILESIM_VECTOR, bfloat16, 8, 16, 32, 64)
TILESIM_SIZES(TILESIM_VECTOR, int32, 4, 8, 16, 32)
TILESIM_SIZES(TILESIM_VECTOR, uint32, 4, 8, 16, 32)
TILESIM_SIZES(TILESIM_VECTOR, float, 4, 8, 16, 32)
TILESIM_SIZES(TILESIM_VECTOR, cint16, 4, 8, 16, 32)
TILESIM_SIZES(TILESIM_VECTOR, cint32, 2, 4, 8, 16)
TILESIM_SIZES(TILESIM_VECTOR, cfloat, 2, 4, 8, 16)
TILESIM_SIZES(TILESIM_ACCUM, accfloat, 8, 16, 32, 64)
template <class A = v16accfloat> A broadcast_to_v16accfloat(float value) { return A(aie::broadcast<float, 16>(value)); }
#if __AIE_ARCH__ == 10
TILESIM_ACCUM(8, acc48) TILESIM_ACCUM(16, acc48) TILESIM_ACCUM(4, cacc48) TILESIM_ACCUM(8, cacc48)
TILESIM_ACCUM(4, acc80) TILESIM_ACCUM(8, acc80) TILESIM_ACCUM(2, cacc80) TILESIM_ACCUM(4, cacc80)
#else
TILESIM_SIZES(TILESIM_ACCUM, acc32, 8, 16, 32, 64)
TILESIM_SIZES(TILESIM_ACCUM, acc64, 4, 8, 16, 32)
TILESIM_SIZES(TILESIM_ACCUM, cacc64, 2, 4, 8, 16)
#endif

#undef TILESIM_SIZES
#undef TILESIM_ACCUM
#undef TILESIM_VECTOR
#undef TILESIM_NATIVE

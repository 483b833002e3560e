// Functions of floats, and conversions between floats and fixed point.
#pragma once

namespace tilesim {

template <class T>
concept Floats = one_of<T, float, bfloat16>;

inline float power_of_two(int exponent) { return __builtin_bit_cast(float, (127 + exponent) << 23); }

template <class Result, class Operand>
Result function(const char *name, const Operand &operand) { return compute<Result>("function", name, operand); }

// AIE-ML has no instruction for a vector's inverse or root. The API guesses from the bits, and refines the guess by
// Newton's method. These take the same products, and stand only for its time.
template <class V>
V guess_from(const V &bits) { return aie::sub(0, bits.template cast_to<int32>()).template cast_to<typename V::value_type>(); }

template <class V>
V time_of_inverse(const V &x) {
    const accum_for<V> addend(aie::broadcast<float, V::size()>(2));
    const auto refined = [&](const V &y) -> V { return aie::mul(y, V(aie::msc(addend, x, y))); };
    return refined(aie::mul(refined(guess_from(x)), typename V::value_type(2)));
}

template <class V>
V time_of_inverse_sqrt(const V &x) {
    const accum_for<V> addend(aie::broadcast<float, V::size()>(2));
    const V y = guess_from(x), half = aie::mul(x, typename V::value_type(2));
    return aie::mul(y, V(aie::msc(addend, half, V(aie::mul(y, y)))));
}

template <class V>
V time_of_sqrt(const V &x) { return aie::mul(x, time_of_inverse_sqrt(x)); }

}  // namespace tilesim

namespace aie {

#define TILESIM_FUNCTION(api_name, name) \
    inline float api_name(float x) { return tilesim::function<float>(#name, x); } \
    template <tilesim::Floats T, unsigned N> \
    vector<T, N> api_name(const vector<T, N> &v) { \
        if constexpr (tilesim::first_generation) return tilesim::function<vector<T, N>>(#name, v); \
        else return tilesim::compute<vector<T, N>>("timed_function", #name, v, tilesim::time_of_##name(v)); \
    } \
    template <tilesim::one_of<bfloat16> T> \
    T api_name(T x) { return api_name(broadcast<T, 16>(x)).get(0); } \
    template <unsigned N> \
    accum<accfloat, N> api_name(const accum<accfloat, N> &acc) { return accum<accfloat, N>(api_name(acc.to_vector())); }
TILESIM_FUNCTION(sqrt, sqrt)
TILESIM_FUNCTION(inv, inverse)
TILESIM_FUNCTION(invsqrt, inverse_sqrt)
#undef TILESIM_FUNCTION

inline float div(float a, float b) { return a * inv(b); }
auto div(const Vector auto &a, const auto &b) { return mul(a, inv(b)); }

#if __AIE_ARCH__ == 21
template <class Result = bfloat16, unsigned N>
vector<Result, N> tanh(const vector<float, N> &v) { return tilesim::function<vector<Result, N>>("tanh", v); }
template <class Result = bfloat16, unsigned N>
vector<Result, N> exp2(const vector<float, N> &v) { return tilesim::function<vector<Result, N>>("exp2", v); }
#endif

// `shift` is how many bits of the integer lie after the point.
template <class Result = float, Vector V> requires(V::is_real())
vector<Result, V::size()> to_float(const V &v, int shift = 0) {
    using Sums = accum<accfloat, V::size()>;
    return tilesim::compute<Sums>("to_float", v, tilesim::power_of_two(-shift)).template to_vector<Result>();
}

template <class Result = int32, tilesim::Floats T, unsigned N>
vector<Result, N> to_fixed(const vector<T, N> &v, int shift = 0) {
    return tilesim::compute<vector<Result, N>>("to_fixed", v, tilesim::power_of_two(shift));
}

// AIE-ML converts a scalar in one lane of a vector.
template <class Result = float>
Result to_float(int value, int shift = 0) {
    if constexpr (__AIE_ARCH__ == 20) return to_float<Result>(broadcast<int32, 16>(value), shift).get(0);
    else return tilesim::compute<float>("scalar_to_float", value, tilesim::power_of_two(-shift));
}

template <class Result = int32>
Result to_fixed(float value, int shift = 0) {
    if constexpr (__AIE_ARCH__ == 20) return to_fixed<Result>(broadcast<float, 16>(value), shift).get(0);
    else return tilesim::compute<Result>("to_fixed", value, tilesim::power_of_two(shift));
}

template <class Result = float, Accum A>
auto to_float(const A &acc, int shift = 0) { return to_float<Result>(acc.template to_vector<int32>(), shift); }

template <class Result = cfloat, class Part>
Result to_float(tilesim::complex<Part> z, int shift = 0) { return {to_float(z.real, shift), to_float(z.imag, shift)}; }

template <class Result = cfloat, class Part, unsigned N>
auto to_float(const vector<tilesim::complex<Part>, N> &v, int shift = 0) {
    return to_float(v.template cast_to<Part>(), shift).template cast_to<Result>();
}

template <class Result = cint32, tilesim::one_of<cfloat> T>
Result to_fixed(T z, int shift = 0) { return {to_fixed(z.real, shift), to_fixed(z.imag, shift)}; }

template <class Result = cint32, unsigned N>
auto to_fixed(const vector<cfloat, N> &v, int shift = 0) {
    return to_fixed<decltype(Result::real)>(v.template cast_to<float>(), shift).template cast_to<Result>();
}

#if __AIE_ARCH__ == 10
// An integer angle is in units of pi / 2^31, and gives results in Q.15. A float is in radians, from -pi to pi.
template <class T>
auto sincos_complex(const T &angle) {
    if constexpr (Vector<T>) {
        vector<decltype(sincos_complex(angle[0])), T::size()> turns;
        tilesim::repeat<T::size()>([&](unsigned lane) { turns[lane] = sincos_complex(angle[lane]); });
        return turns;
    } else if constexpr (__is_integral(decltype(tilesim::scalar_of(angle)))) {
        return tilesim::compute<cint16>("sincos", int32(angle));
    } else {
        const vector<float, 8> halves = mul(broadcast<float, 8>(angle), float(M_1_PI));
        return to_float(sincos_complex(to_fixed(halves[0], 31)), 15);
    }
}

auto sin(const auto &angle) { return imag(sincos_complex(angle)); }
auto cos(const auto &angle) { return real(sincos_complex(angle)); }
auto sincos(const auto &angle) { return std::pair(aie::sin(angle), aie::cos(angle)); }
#endif

}  // namespace aie

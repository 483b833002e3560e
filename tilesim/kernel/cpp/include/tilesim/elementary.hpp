// Functions of floats, and conversions between floats and fixed point.
#pragma once

namespace tilesim {

template <class T>
concept Floats = one_of<T, float, bfloat16>;

inline float power_of_two(int exponent) { return __builtin_bit_cast(float, (127 + exponent) << 23); }

template <class Result, class Operand>
Result function(const char *name, const Operand &operand) { return compute<Result>("function", name, operand); }

}  // namespace tilesim

namespace aie {

#define TILESIM_FUNCTION(api_name, name) \
    inline float api_name(float x) { return tilesim::function<float>(name, x); } \
    template <tilesim::Floats T, unsigned N> \
    vector<T, N> api_name(const vector<T, N> &v) { return tilesim::function<vector<T, N>>(name, v); } \
    template <unsigned N> \
    accum<accfloat, N> api_name(const accum<accfloat, N> &acc) { return accum<accfloat, N>(api_name(acc.to_vector())); }
TILESIM_FUNCTION(sqrt, "sqrt")
TILESIM_FUNCTION(inv, "inverse")
TILESIM_FUNCTION(invsqrt, "inverse_sqrt")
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
template <class Result = float>
Result to_float(int value, int shift = 0) { return float(value) * tilesim::power_of_two(-shift); }

template <class Result = int32>
Result to_fixed(float value, int shift = 0) {
    return tilesim::compute<Result>("to_fixed", value, tilesim::power_of_two(shift));
}

template <class Result = float, class T, unsigned N>
vector<Result, N> to_float(const vector<T, N> &v, int shift = 0) {
    return tilesim::compute<accum<accfloat, N>>("to_float", v, tilesim::power_of_two(-shift)).template to_vector<Result>();
}

template <class Result = int32, tilesim::Floats T, unsigned N>
vector<Result, N> to_fixed(const vector<T, N> &v, int shift = 0) {
    return tilesim::compute<vector<Result, N>>("to_fixed", v, tilesim::power_of_two(shift));
}

}  // namespace aie

// Operations that move lanes.
#pragma once

namespace tilesim {

// Takes the sources in a row as a matrix of `chunk` lanes an entry, and gives its transpose from lane `start` on.
template <class Result>
Result transposed(unsigned rows, unsigned columns, unsigned chunk, unsigned start, const auto &...sources) {
    return compute<Result>("transpose", rows, columns, chunk, start, sources...);
}

}  // namespace tilesim

namespace aie {

template <Vector V, Vector... Rest>
auto concat(const V &first, const Rest &...rest) {
    using Piece = tilesim::vector_of<V>;
    using Whole = vector<typename V::value_type, V::size() * (1 + sizeof...(Rest))>;
    return tilesim::compute<Whole>("concat", first, static_cast<const Piece &>(rest)...);
}

template <Accum A, Accum... Rest>
auto concat(const A &first, const Rest &...rest) {
    using Whole = accum<typename A::accum_tag, A::size() * (1 + sizeof...(Rest))>;
    return tilesim::compute<Whole>("concat", first, tilesim::accum_of<A>(rest)...);
}

template <class Tuple> requires requires { std::tuple_size<Tuple>::value; }
auto concat(const Tuple &pieces) { return std::apply([](const auto &...each) { return concat(each...); }, pieces); }

template <class T, unsigned N>
vector<T, N> shuffle_down_fill(const vector<T, N> &v, const vector<T, N> &fill, unsigned n) {
    return tilesim::compute<vector<T, N>>("window", n, v, fill);
}

template <class T, unsigned N>
vector<T, N> shuffle_up_fill(const vector<T, N> &v, const vector<T, N> &fill, unsigned n) {
    return shuffle_down_fill(fill, v, N - n);
}

// These two leave the lanes that come in undefined.
template <class T, unsigned N>
vector<T, N> shuffle_down(const vector<T, N> &v, unsigned n) { return tilesim::compute<vector<T, N>>("window", n, v); }
template <class T, unsigned N>
vector<T, N> shuffle_up(const vector<T, N> &v, unsigned n) { return tilesim::compute<vector<T, N>>("window", -int(n), v); }

template <class T, unsigned N>
vector<T, N> shuffle_down_rotate(const vector<T, N> &v, unsigned n) { return shuffle_down_fill(v, v, n); }
template <class T, unsigned N>
vector<T, N> shuffle_up_rotate(const vector<T, N> &v, unsigned n) { return shuffle_up_fill(v, v, n); }

template <class T, unsigned N>
vector<T, N> shuffle_down_replicate(const vector<T, N> &v, unsigned n) {
    return shuffle_down_fill(v, broadcast<T, N>(v.get(N - 1)), n);
}

template <class T, unsigned N>
vector<T, N> shuffle_up_replicate(const vector<T, N> &v, unsigned n) {
    return shuffle_up_fill(v, broadcast<T, N>(v.get(0)), n);
}

template <class T, unsigned N>
vector<T, N> reverse(const vector<T, N> &v) { return tilesim::compute<vector<T, N>>("reverse", v); }

template <class T, unsigned N>
vector<T, N> transpose(const vector<T, N> &v, unsigned rows, unsigned columns) {
    return tilesim::transposed<vector<T, N>>(rows, columns, 1, 0, v);
}

template <class T, unsigned N>
vector<T, N / 2> filter_even(const vector<T, N> &v, unsigned chunk = 1) {
    return tilesim::transposed<vector<T, N / 2>>(N / 2 / chunk, 2, chunk, 0, v);
}

template <class T, unsigned N>
vector<T, N / 2> filter_odd(const vector<T, N> &v, unsigned chunk = 1) {
    return tilesim::transposed<vector<T, N / 2>>(N / 2 / chunk, 2, chunk, N / 2, v);
}

template <class T, unsigned N, class V = vector<T, N>>
std::pair<V, V> interleave_zip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
    return {tilesim::transposed<V>(2, N / chunk, chunk, 0, a, b), tilesim::transposed<V>(2, N / chunk, chunk, N, a, b)};
}

template <class T, unsigned N, class V = vector<T, N>>
std::pair<V, V> interleave_unzip(const vector<T, N> &a, const vector<T, N> &b, unsigned chunk) {
    return {tilesim::transposed<V>(N / chunk, 2, chunk, 0, a, b), tilesim::transposed<V>(N / chunk, 2, chunk, N, a, b)};
}

template <class Part, unsigned N>
vector<Part, N> real(const vector<tilesim::complex<Part>, N> &v) { return filter_even(v.template cast_to<Part>()); }
template <class Part, unsigned N>
vector<Part, N> imag(const vector<tilesim::complex<Part>, N> &v) { return filter_odd(v.template cast_to<Part>()); }
template <class Part>
Part real(tilesim::complex<Part> number) { return number.real; }
template <class Part>
Part imag(tilesim::complex<Part> number) { return number.imag; }

}  // namespace aie

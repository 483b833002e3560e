// The multiplier: lane by lane, and on matrices.
#pragma once

namespace tilesim {

// Marks on an operand, which the multiplier applies at no cost.
template <class V>
struct conjugated { V value; };
template <class V>
struct transposition { V value; };
template <class A>
struct subtracted_from { A value; };

// aie.hpp makes this true of bfloat16 if a macro asks for speed at the price of 8-bit mantissas.
template <class T> constexpr bool prefers_blocks = false;

template <class T> constexpr bool is_conjugated = false;
template <class V> constexpr bool is_conjugated<conjugated<V>> = true;
template <class T> constexpr int sign_of = 1;
template <class A> constexpr int sign_of<subtracted_from<A>> = -1;

template <class T>
auto unmarked(const T &operand) {
    if constexpr (is_conjugated<T> || sign_of<T> < 0) return unmarked(operand.value);
    else if constexpr (aie::Vector<T>) return vector_of<T>(operand);
    else if constexpr (aie::Accum<T>) return accum_of<T>(operand);
    else return scalar_of(operand);
}

template <class T>
using unmarked_t = decltype(unmarked(std::declval<T>()));

// A factor as a vector. A scalar keeps its own type, and fills `Lanes`.
template <unsigned Lanes, class T>
auto factor(const T &operand) {
    if constexpr (aie::Vector<unmarked_t<T>>) return unmarked(operand);
    else return aie::broadcast<unmarked_t<T>, Lanes>(unmarked(operand));
}

template <class T>
using element_of = typename decltype(factor<16>(std::declval<T>()))::value_type;

template <class A, class B>
concept Factors = aie::Vector<unmarked_t<A>> || aie::Vector<unmarked_t<B>>;

template <class Tag, class A, class B>
using product_of = aie::accum<tag_for<Tag, element_of<A>, element_of<B>>, common_vector<unmarked_t<A>, unmarked_t<B>>::size()>;

// `acc + sign * a * b`.
template <class Acc, class A, class B>
Acc multiply(const Acc &acc, int sign, const A &a, const B &b) {
    const auto left = factor<Acc::size()>(a);
    const auto right = factor<Acc::size()>(b);
    static_assert(left.size() == Acc::size() && right.size() == Acc::size(), "the operands differ in length");
    return compute<Acc>("multiply", acc, sign, left, right, is_conjugated<A>, is_conjugated<B>);
}

// `acc + coeff[start] * first + coeff[start + 1] * second + ...`.
template <class Acc>
Acc weighted_sum(const Acc &acc, int sign, const aie::Vector auto &coeff, unsigned start, const auto &...data) {
    return compute<Acc>("weighted_sum", acc, sign, coeff, start, data...);
}

}  // namespace tilesim

namespace aie {

template <class T> T op_none(const T &operand) { return operand; }
template <Accum A> A op_add(const A &acc) { return acc; }
template <Accum A> tilesim::subtracted_from<A> op_sub(const A &acc) { return {acc}; }
template <class T> tilesim::conjugated<T> op_conj(const T &operand) { return {operand}; }
template <class T> tilesim::transposition<T> op_transpose(const T &operand) { return {operand}; }
auto op_abs(const auto &operand) { return abs(operand); }
auto op_add(const Vector auto &a, const Vector auto &b) { return add(a, b); }
auto op_sub(const Vector auto &a, const Vector auto &b) { return sub(a, b); }
auto op_max(const Vector auto &a, const Vector auto &b) { return max(a, b); }
auto op_min(const Vector auto &a, const Vector auto &b) { return min(a, b); }

template <Accum A>
tilesim::accum_of<A> op_zero(const A &acc, bool clear) { return tilesim::compute<tilesim::accum_of<A>>("keep", acc, !clear); }

template <class Tag = accauto, class A, class B> requires tilesim::Factors<A, B>
auto mul(const A &a, const B &b) { return tilesim::multiply(tilesim::product_of<Tag, A, B>(), 1, a, b); }

template <class Tag = accauto, class A, class B> requires tilesim::Factors<A, B>
auto negmul(const A &a, const B &b) { return tilesim::multiply(tilesim::product_of<Tag, A, B>(), -1, a, b); }

template <class Acc, class A, class B> requires tilesim::Factors<A, B>
auto mac(const Acc &acc, const A &a, const B &b) {
    return tilesim::multiply(tilesim::unmarked(acc), tilesim::sign_of<Acc>, a, b);
}

template <class Acc, class A, class B> requires tilesim::Factors<A, B>
auto msc(const Acc &acc, const A &a, const B &b) {
    return tilesim::multiply(tilesim::unmarked(acc), -tilesim::sign_of<Acc>, a, b);
}

template <tilesim::Element A, tilesim::Element B> constexpr auto mul(A a, B b) { return a * b; }
template <tilesim::Element T> constexpr T mac(T sum, tilesim::Element auto a, tilesim::Element auto b) { return sum + a * b; }
template <tilesim::Element T> constexpr T msc(T sum, tilesim::Element auto a, tilesim::Element auto b) { return sum - a * b; }

template <class Tag = accauto>
auto mul_square(const Vector auto &v) { return mul<Tag>(v, v); }
auto mac_square(const auto &acc, const Vector auto &v) { return mac(acc, v, v); }
auto msc_square(const auto &acc, const Vector auto &v) { return msc(acc, v, v); }

template <class Result = int32, class Part, unsigned N>
auto abs_square(const vector<tilesim::complex<Part>, N> &v, int shift = 0) {
    if constexpr (__is_same(Part, float))
        return mac_square(mul_square(real(v)), imag(v)).template to_vector<float>();
    else
        return mac_square(mul_square<acc48>(real(v)), imag(v)).template to_vector<Result>(shift);
}

template <class Part>
auto abs_square(tilesim::complex<Part> z) { return z.real * z.real + z.imag * z.imag; }

template <unsigned Lanes, class Acc> requires Accum<tilesim::unmarked_t<Acc>>
auto accumulate(const Acc &acc, const Vector auto &coeff, unsigned start, const Vector auto &...data) {
    return tilesim::weighted_sum(tilesim::unmarked(acc), tilesim::sign_of<Acc>, coeff, start, data...);
}

template <unsigned Lanes, class Tag = accauto, Vector Coeff, Vector Data>
auto accumulate(const Coeff &coeff, unsigned start, const Data &first, const Vector auto &...rest) {
    using Acc = accum<tilesim::tag_for<Tag, typename Coeff::value_type, typename Data::value_type>, Lanes>;
    return tilesim::weighted_sum(Acc(), 1, coeff, start, first, rest...);
}

template <unsigned Lanes, class V, size_t Count>
auto accumulate(const auto &acc, const Vector auto &coeff, unsigned start, const std::array<V, Count> &data) {
    return std::apply([&](const auto &...each) { return accumulate<Lanes>(acc, coeff, start, each...); }, data);
}

template <unsigned Lanes, class Tag = accauto, class V, size_t Count>
auto accumulate(const Vector auto &coeff, unsigned start, const std::array<V, Count> &data) {
    return std::apply([&](const auto &...each) { return accumulate<Lanes, Tag>(coeff, start, each...); }, data);
}

// An M x K matrix times a K x N one, all in rows.
template <unsigned M_, unsigned K_, unsigned N_, class TypeA, class TypeB = TypeA, class Tag = accauto>
class mmul {
public:
    static constexpr unsigned M = M_, K = K_, N = N_, size_A = M * K, size_B = K * N, size_C = M * N;

private:
    // A product of blocks is summed and laid out as one of bfloat16 numbers.
    using A = std::conditional_t<tilesim::Element<TypeA>, TypeA, bfloat16>;
    using B = std::conditional_t<tilesim::Element<TypeB>, TypeB, bfloat16>;
    // Two 16-bit factors go into 32 bits only in the shapes whose inner size is 2.
    static constexpr bool is_wide = !tilesim::first_generation && __is_same(Tag, accauto) && K > 2 &&
                                    tilesim::one_of<TypeA, int16, uint16> && tilesim::one_of<TypeB, int16, uint16>;
    static constexpr bool through_blocks = __AIE_ARCH__ == 21 && tilesim::prefers_blocks<TypeA> &&
                                           __is_same(TypeB, bfloat16) && M == 8 && K == 8 && N == 8;

public:
    using accum_type = accum<std::conditional_t<is_wide, acc64, tilesim::tag_for<Tag, A, B>>, size_C>;

    mmul() : sums() {}
    template <class Other>
    mmul(const accum<Other, size_C> &acc) : sums(reordered("to_tiles", acc)) {}
    template <class T>
    mmul(const vector<T, size_C> &v, int shift = 0) : mmul(accum_type(v, shift)) {}

    static constexpr unsigned size() { return size_C; }
    accum_type to_accum() const { return reordered("from_tiles", sums); }
    operator accum_type() const { return to_accum(); }
    template <class T>
    auto to_vector(int shift = 0) const { return to_accum().template to_vector<T>(shift); }

    template <class Left, class Right>
    void mac(const vector<Left, size_A> &a, const vector<Right, size_B> &b) {
        if constexpr (through_blocks) {
            using Blocks = block_vector<bfp16ebs8, size_A>;
            const auto left = tilesim::convert<Blocks>("narrow", accum<accfloat, size_A>(a), 0);
            // The multiplier widens the second factor, which leaves the move slot to transpose it.
            const auto right = tilesim::convert<Blocks>("narrow", aie::mul(transpose(b, K, N), bfloat16(1)), 0);
            sums = tilesim::compute<accum_type>("block_multiply", sums, left, right, M, K, N);
        } else {
            sums = tilesim::compute<accum_type>("matrix_multiply", sums, a, b, M, K, N);
        }
    }

    // Blocks run along the inner axis, so the second factor must come transposed.
    template <class T>
    void mac(const block_vector<T, size_A> &a, const tilesim::transposition<block_vector<T, size_B>> &b) {
        sums = tilesim::compute<accum_type>("block_multiply", sums, a, b.value, M, K, N);
    }

    void mul(const auto &a, const auto &b) {
        sums = accum_type();
        mac(a, b);
    }

private:
    // A shape that is wider than the core's is kept as a row of the core's own tiles.
    accum_type sums;

    static accum_type reordered(const char *direction, const accum_type &acc) {
        if constexpr (through_blocks || !tilesim::Element<TypeA>) return acc;
        else return tilesim::compute<accum_type>(direction, acc, tilesim::ir_name<A>, tilesim::ir_name<B>, M, K, N);
    }
};

template <unsigned M, unsigned K, unsigned N, Accum Acc, Vector A, Vector B>
auto mmac_fn(const Acc &acc, const A &a, const B &b) {
    mmul<M, K, N, typename A::value_type, typename B::value_type, typename Acc::accum_tag> product(acc);
    product.mac(a, b);
    return product.to_accum();
}

template <unsigned M, unsigned K, unsigned N, class Tag = accauto, Vector A, Vector B>
auto mmul_fn(const A &a, const B &b) {
    return mmac_fn<M, K, N>(typename mmul<M, K, N, typename A::value_type, typename B::value_type, Tag>::accum_type(), a, b);
}

}  // namespace aie

// Lane by lane: sums, logic, shifts, comparisons and choices. And reductions over the lanes.
#pragma once

namespace tilesim {

template <class T>
concept Scalar = Element<T> || __is_same(T, double) || requires { typename T::element_type; };

// Two vectors, or a vector and a scalar.
template <class A, class B>
concept Lanewise = (aie::Vector<A> && (aie::Vector<B> || Scalar<B>)) || (Scalar<A> && aie::Vector<B>);

template <class A, class B>
using common_vector = vector_of<std::conditional_t<aie::Vector<A>, A, B>>;

template <class A, class B, class V = common_vector<A, B>>
V lanewise(const char *name, const A &a, const B &b) { return compute<V>(name, spread<V>(a), spread<V>(b)); }

template <class A, class Operand>
A summand(const Operand &operand) {
    if constexpr (aie::Accum<Operand>) return operand;
    else if constexpr (aie::Vector<Operand>) return A(operand);
    else return A(aie::broadcast<decltype(scalar_of(operand)), A::size()>(scalar_of(operand)));
}

// Only the accumulator adds floats.
template <class A, class B, class V = common_vector<A, B>>
V sum(const char *name, const A &a, const B &b) {
    using Sum = accum_for<V>;
    if constexpr (V::is_floating_point()) return compute<Sum>(name, Sum(spread<V>(a)), Sum(spread<V>(b)));
    else return lanewise(name, a, b);
}

template <class A, class B, class V = common_vector<A, B>, class Mask = aie::mask<V::size()>>
Mask compare(const char *sign, const A &a, const B &b) {
    const V left = spread<V>(a), right = spread<V>(b);
    if constexpr (V::size() > 64)
        return Mask::from_masks(compare(sign, left.template extract<64>(0), right.template extract<64>(0)),
                                compare(sign, left.template extract<64>(1), right.template extract<64>(1)));
    else
        return Mask::from_word(compute<typename Mask::word>("compare", sign, left, right));
}

// Combines the upper half of the lanes with the lower, until the first lane holds them all.
template <class V>
V fold(const char *name, V v) {
    repeat<__builtin_ctz(V::size())>([&](unsigned step) {
        v = compute<V>(name, v, compute<V>("window", V::size() / 2 >> step, v));
    });
    return v;
}

template <class T, unsigned N>
T reduce(const char *name, const aie::vector<T, N> &v) {
    if constexpr (N > native_lanes<T>)
        return reduce(name, lanewise(name, v.template extract<N / 2>(0), v.template extract<N / 2>(1)));
    else
        return fold(name, v).get(0);
}

}  // namespace tilesim

namespace aie {

#define TILESIM_LANEWISE(function, ...) \
    template <class A, class B> requires tilesim::Lanewise<A, B> \
    auto function(const A &a, const B &b) { return tilesim::__VA_ARGS__; }
TILESIM_LANEWISE(add, sum("add", a, b))
TILESIM_LANEWISE(sub, sum("subtract", a, b))
TILESIM_LANEWISE(max, lanewise("maximum", a, b))
TILESIM_LANEWISE(min, lanewise("minimum", a, b))
TILESIM_LANEWISE(bit_and, lanewise("and", a, b))
TILESIM_LANEWISE(bit_or, lanewise("or", a, b))
TILESIM_LANEWISE(bit_xor, lanewise("xor", a, b))
TILESIM_LANEWISE(maxdiff, lanewise("maxdiff", a, b))
TILESIM_LANEWISE(lt, compare("<", a, b))
TILESIM_LANEWISE(le, compare("<=", a, b))
TILESIM_LANEWISE(gt, compare(">", a, b))
TILESIM_LANEWISE(ge, compare(">=", a, b))
TILESIM_LANEWISE(eq, compare("==", a, b))
TILESIM_LANEWISE(neq, compare("!=", a, b))
TILESIM_LANEWISE(equal, compare("==", a, b).full())
TILESIM_LANEWISE(not_equal, compare("==", a, b).full() == false)
#undef TILESIM_LANEWISE

#define TILESIM_WITH_SIGN(function) \
    template <class A, class B, class V = tilesim::common_vector<A, B>, class T = typename V::value_type> \
    V function(const A &a, const B &b, bool is_signed) { \
        return tilesim::with_sign<T>(is_signed, [&]<class As> { \
            return vector_cast<T>(function(vector_cast<As>(tilesim::spread<V>(a)), vector_cast<As>(tilesim::spread<V>(b)))); \
        }); \
    }
TILESIM_WITH_SIGN(max) TILESIM_WITH_SIGN(min) TILESIM_WITH_SIGN(maxdiff)
#undef TILESIM_WITH_SIGN

template <Accum A, class B, class Sum = tilesim::accum_of<A>>
Sum add(const A &a, const B &b) { return tilesim::compute<Sum>("add", a, tilesim::summand<Sum>(b)); }
template <Accum A, class B, class Sum = tilesim::accum_of<A>>
Sum sub(const A &a, const B &b) { return tilesim::compute<Sum>("subtract", a, tilesim::summand<Sum>(b)); }

template <class A, class B, class V = tilesim::common_vector<A, B>>
V saturating_add(const A &a, const B &b) {
    const auto sum = add(tilesim::accum_for<V>(tilesim::spread<V>(a)), tilesim::spread<V>(b));
    return tilesim::narrowed<typename V::value_type>(sum, 0, "floor", "saturate");
}

template <class A, class B, class V = tilesim::common_vector<A, B>>
V saturating_sub(const A &a, const B &b) {
    const auto difference = sub(tilesim::accum_for<V>(tilesim::spread<V>(a)), tilesim::spread<V>(b));
    return tilesim::narrowed<typename V::value_type>(difference, 0, "floor", "saturate");
}

// `b` where the mask is set, and `a` elsewhere.
template <class A, class B, unsigned N>
auto select(const A &a, const B &b, const mask<N> &chosen) {
    if constexpr (!Vector<A> && !Vector<B>) {
        return select(broadcast<decltype(tilesim::scalar_of(a)), N>(a), b, chosen);
    } else {
        using V = tilesim::common_vector<A, B>;
        static_assert(V::size() == N, "the mask and the vectors differ in length");
        const V left = tilesim::spread<V>(a), right = tilesim::spread<V>(b);
        const auto half = [&](auto index) {
            return select(left.template extract<64 + 0 * index>(index), right.template extract<64 + 0 * index>(index),
                          chosen.template extract<64>(index));
        };
        if constexpr (N > 64) return concat(half(std::false_type()), half(std::true_type()));
        else return tilesim::compute<V>("select", chosen.to_word(), right, left);
    }
}

bool contains(const auto &value, const Vector auto &v) { return !eq(v, value).empty(); }
auto clamp(const Vector auto &v, const auto &low, const auto &high) { return min(max(v, low), high); }
auto max_cmp(const Vector auto &a, const Vector auto &b) { return std::tuple(max(a, b), lt(a, b)); }
auto min_cmp(const Vector auto &a, const Vector auto &b) { return std::tuple(min(a, b), ge(a, b)); }

template <class T, unsigned N>
vector<T, N> bit_not(const vector<T, N> &v) { return tilesim::compute<vector<T, N>>("not", v); }
template <class T, unsigned N>
vector<T, N> abs(const vector<T, N> &v) { return tilesim::compute<vector<T, N>>("absolute", v); }
template <class T, unsigned N>
vector<T, N> neg(const vector<T, N> &v) { return tilesim::compute<vector<T, N>>("negate", v); }
template <class Tag, unsigned N>
accum<Tag, N> neg(const accum<Tag, N> &acc) { return sub(zeros<Tag, N>(), acc); }

template <class Part, unsigned N>
vector<tilesim::complex<Part>, N> conj(const vector<tilesim::complex<Part>, N> &v) {
    const auto parts = v.template cast_to<Part>();
    const auto odd = mask<2 * N>::from_uint64(0xaaaa'aaaa'aaaa'aaaa);
    return select(parts, neg(parts), odd).template cast_to<tilesim::complex<Part>>();
}

// The vector unit has no shifter. Values go through an accumulator, and so meet the core's modes.
template <class T, unsigned N>
vector<T, N> upshift(const vector<T, N> &v, unsigned bits) {
    return tilesim::accum_for<vector<T, N>>(v, bits).template to_vector<T>();
}

template <class T, unsigned N>
vector<T, N> downshift(const vector<T, N> &v, unsigned bits) {
    return tilesim::accum_for<vector<T, N>>(v).template to_vector<T>(bits);
}

template <class T, unsigned N>
vector<T, N> logical_downshift(const vector<T, N> &v, unsigned bits) {
    return downshift(v.template cast_to<std::make_unsigned_t<T>>(), bits).template cast_to<T>();
}

template <class T, unsigned N>
T reduce_max(const vector<T, N> &v) { return tilesim::reduce("maximum", v); }
template <class T, unsigned N>
T reduce_min(const vector<T, N> &v) { return tilesim::reduce("minimum", v); }

template <class T, unsigned N>
T reduce_add(const vector<T, N> &v) {
    if constexpr (!vector<T, N>::is_floating_point()) {
        return tilesim::reduce("add", v);
    } else if constexpr (N > 16) {
        const vector<float, N> wide = accum<accfloat, N>(v);
        const auto sum = reduce_add(add(wide.template extract<N / 2>(0), wide.template extract<N / 2>(1)));
        return accum<accfloat, 16>(broadcast<float, 16>(sum)).template to_vector<T>().get(0);
    } else {
        return tilesim::fold("add", accum<accfloat, N>(v)).template to_vector<T>().get(0);
    }
}

// Each step multiplies the two halves, and narrows the products again.
template <class T, unsigned N>
T reduce_mul(vector<T, N> v) {
    tilesim::repeat<__builtin_ctz(N)>([&](unsigned step) { v = mul(v, shuffle_down_rotate(v, N / 2 >> step)); });
    return v.get(0);
}

// The first lanes of the result hold the sum of each vector.
template <class T, unsigned N>
vector<T, N> reduce_add_v(const vector<T, N> &first, const Vector auto &...rest) {
    vector<T, N> sums;
    unsigned lane = 0;
    sums.set(reduce_add(first), lane);
    (sums.set(reduce_add(rest), ++lane), ...);
    return sums;
}

// These are older names.
auto max_reduce(const Vector auto &v) { return reduce_max(v); }
auto min_reduce(const Vector auto &v) { return reduce_min(v); }
auto add_reduce(const Vector auto &v) { return reduce_add(v); }
auto add_reduce_v(const Vector auto &...vectors) { return reduce_add_v(vectors...); }

// The same names serve for scalars.
template <tilesim::Element T> constexpr T add(T a, T b) { return a + b; }
template <tilesim::Element T> constexpr T sub(T a, T b) { return a - b; }
template <tilesim::Element T> constexpr T max(T a, T b) { return a > b ? a : b; }
template <tilesim::Element T> constexpr T min(T a, T b) { return a < b ? a : b; }
template <tilesim::Element T> constexpr bool lt(T a, T b) { return a < b; }
template <tilesim::Element T> constexpr bool le(T a, T b) { return a <= b; }
template <tilesim::Element T> constexpr bool gt(T a, T b) { return a > b; }
template <tilesim::Element T> constexpr bool ge(T a, T b) { return a >= b; }
template <tilesim::Element T> constexpr bool eq(T a, T b) { return a == b; }
template <tilesim::Element T> constexpr bool neq(T a, T b) { return a != b; }
template <tilesim::Element T> constexpr T neg(T a) { return -a; }
template <tilesim::Element T> constexpr T abs(T a) { return a < 0 ? -a : a; }
template <class T, unsigned N> T neg(vector_elem_ref<T, N> a) { return neg(a.get()); }
template <class T, unsigned N> T abs(vector_elem_ref<T, N> a) { return abs(a.get()); }
template <class Part> constexpr auto conj(tilesim::complex<Part> a) { return tilesim::complex<Part>(a.real, -a.imag); }

namespace operators {

#define TILESIM_OPERATOR(sign, function) \
    template <class A, class B> requires(tilesim::Lanewise<A, B> || Accum<A>) \
    auto operator sign(const A &a, const B &b) { return function(a, b); }
#define TILESIM_ASSIGNING_OPERATOR(sign, function) \
    TILESIM_OPERATOR(sign, function) \
    template <tilesim::Register A> A &operator sign##=(A &a, const auto &b) { return a = function(a, b); }
TILESIM_ASSIGNING_OPERATOR(+, add)
TILESIM_ASSIGNING_OPERATOR(-, sub)
TILESIM_ASSIGNING_OPERATOR(&, bit_and)
TILESIM_ASSIGNING_OPERATOR(|, bit_or)
TILESIM_ASSIGNING_OPERATOR(^, bit_xor)
TILESIM_ASSIGNING_OPERATOR(<<, upshift)
TILESIM_ASSIGNING_OPERATOR(>>, downshift)
TILESIM_OPERATOR(<, lt)
TILESIM_OPERATOR(<=, le)
TILESIM_OPERATOR(>, gt)
TILESIM_OPERATOR(>=, ge)
TILESIM_OPERATOR(==, equal)
TILESIM_OPERATOR(!=, not_equal)
#undef TILESIM_OPERATOR
#undef TILESIM_ASSIGNING_OPERATOR
auto operator-(const tilesim::Register auto &v) { return neg(v); }
auto operator~(const Vector auto &v) { return bit_not(v); }

}  // namespace operators
}  // namespace aie

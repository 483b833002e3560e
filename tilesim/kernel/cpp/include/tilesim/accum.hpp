// aie::accum.
#pragma once

namespace aie {

template <class T, unsigned Elems>
struct block_vector;

template <class Tag, unsigned Elems>
class accum {
    using traits = tilesim::accumulator<Tag>;
    static constexpr unsigned byte_count = Elems * traits::bits / 8;

    // No vector holds doubles, so LLVM's type alone says that a value is in an accumulator.
    typedef double storage __attribute__((ext_vector_type(byte_count / sizeof(double)),
                                          aligned(byte_count < vector_decl_align ? byte_count : vector_decl_align)));

public:
    using value_type = Tag;
    using accum_tag = Tag;
    using storage_t = accum;
    static constexpr const char *ir_name = traits::name;
    storage data;

    accum() = default;

    // Two tags may name the same accumulator of this core.
    template <class Other>
        requires(tilesim::accumulator<Other>::width == traits::width && tilesim::accumulator<Other>::bits == traits::bits &&
                 tilesim::accumulator<Other>::is_float == traits::is_float)
    accum(const accum<Other, Elems> &other) : data(other.data) {}

    template <class T>
    explicit accum(const vector<T, Elems> &v, int shift = 0) { from_vector(v, shift); }

    template <class T>
    explicit accum(const block_vector<T, Elems> &blocks) : accum(tilesim::convert<accum>("widen", blocks, 0)) {}

    template <class T>
    accum &operator=(const vector<T, Elems> &v) { from_vector(v); return *this; }

    static constexpr unsigned size() { return Elems; }
    static constexpr unsigned accum_bits() { return traits::width; }
    static constexpr unsigned value_bits() { return traits::width << traits::is_complex; }
    static constexpr unsigned bits() { return Elems * value_bits(); }
    static constexpr bool is_complex() { return traits::is_complex; }
    static constexpr bool is_real() { return !traits::is_complex; }
    static constexpr bool is_floating_point() { return traits::is_float; }

    accum to_native() const { return *this; }

    template <class T>
    void from_vector(const vector<T, Elems> &v, int shift = 0) { *this = tilesim::convert<accum>("widen", v, shift); }

    template <class T = float, class V = std::conditional_t<tilesim::Element<T>, vector<T, Elems>, block_vector<T, Elems>>>
    V to_vector(int shift = 0) const {
        if constexpr (tilesim::first_generation && traits::is_float) return tilesim::compute<V>("sums_as_floats", *this);
        else return tilesim::convert<V>("narrow", *this, shift);
    }

    // The lanes of the two halves come by turns.
    template <class T>
    vector<T, Elems> to_vector_zip(int shift = 0) const {
        return tilesim::compute<vector<T, Elems>>("transpose", 2, Elems / 2, 1, 0, to_vector<T>(shift));
    }

    // These take the sign as an argument, whatever the type says.
    template <class T>
    vector<T, Elems> to_vector_sign(bool is_signed, int shift = 0) const {
        return tilesim::with_sign<T>(is_signed, [&]<class As> { return to_vector<As>(shift).template cast_to<T>(); });
    }

    template <class T>
    void from_vector_sign(const vector<T, Elems> &v, bool is_signed, int shift = 0) {
        *this = tilesim::with_sign<T>(is_signed, [&]<class As> { return accum(v.template cast_to<As>(), shift); });
    }

    template <class Other>
    auto cast_to() const {
        return tilesim::compute<accum<Other, 8 * byte_count / tilesim::accumulator<Other>::bits>>("view", *this);
    }

    template <unsigned Lanes>
    accum<Tag, Lanes> extract(unsigned index) const {
        return tilesim::compute<accum<Tag, Lanes>>("window", index * Lanes, *this);
    }

    template <unsigned Lanes, class Other>
    accum &insert(unsigned index, const accum<Other, Lanes> &piece) {
        return *this = tilesim::compute<accum>("insert", *this, accum<Tag, Lanes>(piece), index * Lanes);
    }

    template <unsigned Lanes>
    accum<Tag, Lanes> grow() const { return tilesim::compute<accum<Tag, Lanes>>("grow", *this, 0); }

    template <unsigned Lanes>
    accum<Tag, Lanes> grow_replicate() const { return tilesim::compute<accum<Tag, Lanes>>("repeat", *this); }

    template <unsigned Lanes>
    accum<Tag, Lanes> grow_extract(unsigned index) const {
        if constexpr (Lanes > Elems) return grow<Lanes>();
        else return extract<Lanes>(index);
    }

    void upd_all(const Accum auto &...pieces) { *this = tilesim::compute<accum>("concat", pieces...); }
};

template <tilesim::Tag Tag, unsigned Elems = 1024 / tilesim::accumulator<Tag>::bits>
accum<Tag, Elems> zeros() { return {}; }

template <class T>
auto to_vector(const auto &acc, int shift = 0) { return acc.template to_vector<T>(shift); }

template <class Tag, Vector V>
accum<Tag, V::size()> from_vector(const V &v, int shift = 0) { return accum<Tag, V::size()>(v, shift); }

}  // namespace aie

namespace tilesim {

template <class A>
using accum_of = aie::accum<typename A::accum_tag, A::size()>;

// The narrowest accumulator that holds a vector's lanes.
template <class V>
using accum_for = aie::accum<tag_for<accauto, typename V::value_type, int8>, V::size()>;

// Narrows with modes of its own, whatever the core's are.
template <class T, aie::Accum A>
aie::vector<T, A::size()> narrowed(const A &acc, int shift, const char *rounding, const char *saturation) {
    return compute<aie::vector<T, A::size()>>("narrow", acc, shift, rounding, saturation);
}

}  // namespace tilesim

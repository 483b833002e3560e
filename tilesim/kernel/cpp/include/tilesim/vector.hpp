// aie::vector.
#pragma once

namespace tilesim {

template <class T>
constexpr unsigned native_lanes = 512 / element<T>::bits;

// The integer with the sign of T and so many bits.
template <class T, unsigned Bits>
using resized = __type_pack_element<2 * (__builtin_ctz(Bits) - 2) + one_of<T, uint4, uint8, uint16, uint32>,
                                    int4, uint4, int8, uint8, int16, uint16, int32, uint32>;

// Calls `body` with the signed or the unsigned integer that is as wide as T.
template <class T>
auto with_sign(bool is_signed, const auto &body) {
    if (is_signed) return body.template operator()<resized<int8, element<T>::bits>>();
    return body.template operator()<resized<uint8, element<T>::bits>>();
}

}  // namespace tilesim

namespace aie {

constexpr unsigned vector_decl_align = __AIE_ARCH__ == 21 ? 64 : 32;

template <class T>
constexpr unsigned native_vector_length_v = tilesim::native_lanes<T>;

template <class T, unsigned Elems = tilesim::native_lanes<T>>
class vector;
template <class Tag, unsigned Elems>
class accum;

template <class T>
concept Vector = requires { typename std::remove_cvref_t<T>::vector_type; };
template <class T>
concept Accum = requires { typename std::remove_cvref_t<T>::accum_tag; };

// What `v[i]` gives: it reads and writes one lane.
template <class T, unsigned Elems>
struct vector_elem_ref {
    using element_type = T;
    vector<T, Elems> &parent;
    unsigned offset;

    T get() const { return parent.get(offset); }
    operator T() const { return get(); }
    vector_elem_ref &operator=(T value) { parent.set(value, offset); return *this; }
    vector_elem_ref &operator=(const vector_elem_ref &other) { return *this = other.get(); }
#define TILESIM_OPERATOR(sign) vector_elem_ref &operator sign##=(T value) { return *this = get() sign value; }
    TILESIM_OPERATOR(+) TILESIM_OPERATOR(-) TILESIM_OPERATOR(*) TILESIM_OPERATOR(/) TILESIM_OPERATOR(<<)
    TILESIM_OPERATOR(>>) TILESIM_OPERATOR(&) TILESIM_OPERATOR(|) TILESIM_OPERATOR(^)
#undef TILESIM_OPERATOR
    vector_elem_ref &operator++() { return *this += 1; }
    vector_elem_ref &operator--() { return *this -= 1; }
    T operator++(int) { return ++*this - 1; }
    T operator--(int) { return --*this + 1; }
};

template <class T, unsigned Elems>
class vector {
    using traits = tilesim::element<T>;
    using lane = typename traits::lane;
    static constexpr unsigned byte_count = Elems * traits::bits / 8;
    static constexpr unsigned alignment = byte_count < vector_decl_align ? byte_count : vector_decl_align;
    static_assert(Elems && (Elems & (Elems - 1)) == 0, "a vector has a power of two of elements");

    typedef lane unaligned __attribute__((ext_vector_type(byte_count / sizeof(lane)), aligned(sizeof(lane))));
    typedef lane storage __attribute__((ext_vector_type(byte_count / sizeof(lane)), aligned(alignment)));

public:
    using value_type = T;
    using vector_type = vector;
    using native_type = vector;
    static constexpr const char *ir_name = traits::name;
    storage data;

    vector() = default;

    // The first lanes; the others are undefined.
    template <class... Rest>
        requires(sizeof...(Rest) < Elems && (sizeof...(Rest) > 0 || Elems == 1))
    vector(T first, const Rest &...rest) {
        unsigned index = 0;
        set(first, index);
        (set(rest, ++index), ...);
    }

    template <class Tag>
    vector(const accum<Tag, Elems> &acc) : vector(acc.template to_vector<T>()) {}

    static constexpr unsigned size() { return Elems; }
    static constexpr unsigned bytes() { return byte_count; }
    static constexpr unsigned bits() { return 8 * byte_count; }
    static constexpr unsigned type_bits() { return traits::bits; }
    static constexpr bool is_complex() { return traits::is_complex; }
    static constexpr bool is_real() { return !traits::is_complex; }
    static constexpr bool is_floating_point() { return traits::is_float; }
    static constexpr bool is_integral() { return !traits::is_float; }
    static constexpr bool is_signed() { return !__is_unsigned(lane); }

    vector to_native() const { return *this; }

    template <class Other>
    auto cast_to() const {
        return tilesim::compute<vector<Other, bits() / tilesim::element<Other>::bits>>("view", *this);
    }

    T get(unsigned index) const requires(traits::bits >= 8) { return __builtin_bit_cast(T, lane(data[index])); }
    void set(T value, unsigned index) requires(traits::bits >= 8) { data[index] = __builtin_bit_cast(lane, value); }
    T operator[](unsigned index) const { return get(index); }
    vector_elem_ref<T, Elems> operator[](unsigned index) { return {*this, index}; }
    vector_elem_ref<T, Elems> elem_ref(unsigned index) { return {*this, index}; }
    T elem_const_ref(unsigned index) const { return get(index); }

    // Moves every lane up by one, and puts `value` first.
    vector &push(T value) {
        return *this = tilesim::compute<vector>("window", Elems - 1, tilesim::compute<vector>("repeat", value), *this);
    }

    // `index` counts pieces of the size of the smaller vector.
    template <unsigned Lanes>
    vector<T, Lanes> extract(unsigned index) const {
        static_assert(Lanes <= Elems, "the piece is longer than the vector");
        return tilesim::compute<vector<T, Lanes>>("window", index * Lanes, *this);
    }

    template <unsigned Lanes>
    vector &insert(unsigned index, const vector<T, Lanes> &piece) {
        static_assert(Lanes <= Elems, "the piece is longer than the vector");
        return *this = tilesim::compute<vector>("insert", *this, piece, index * Lanes);
    }

    template <unsigned Lanes>
    vector<T, Lanes> grow(unsigned index = 0) const {
        return tilesim::compute<vector<T, Lanes>>("grow", *this, index * Elems);
    }

    template <unsigned Lanes>
    vector<T, Lanes> grow_replicate() const { return tilesim::compute<vector<T, Lanes>>("repeat", *this); }

    template <unsigned Lanes>
    vector<T, Lanes> grow_extract(unsigned index) const {
        if constexpr (Lanes > Elems) return grow<Lanes>();
        else return extract<Lanes>(index);
    }

    template <unsigned Lanes>
    std::array<vector<T, Lanes>, Elems / Lanes> split() const {
        std::array<vector<T, Lanes>, Elems / Lanes> pieces;
        tilesim::repeat<Elems / Lanes>([&](unsigned index) { pieces[index] = extract<Lanes>(index); });
        return pieces;
    }

    vector &upd_all(const Vector auto &...pieces) { return *this = tilesim::compute<vector>("concat", pieces...); }

    // The same numbers in twice the bits.
    template <class Wide = void>
    auto unpack() const {
        using Sign = std::conditional_t<tilesim::first_generation, int8, T>;  // AIE1 has only bytes without a sign
        using To = std::conditional_t<__is_same(Wide, void), tilesim::resized<Sign, 2 * traits::bits>, Wide>;
        return tilesim::compute<vector<To, Elems>>("unpack", *this);
    }

    // The same numbers in half the bits, under the core's saturation mode.
    template <class Narrow = void>
    auto pack() const {
        using To = std::conditional_t<__is_same(Narrow, void), tilesim::resized<T, traits::bits / 2>, Narrow>;
        return tilesim::convert<vector<To, Elems>>("pack", *this);
    }

    // These take the sign as an argument, whatever the type says.
    template <class Wide = void>
    auto unpack_sign(bool is_signed) const {
        using To = typename decltype(unpack<Wide>())::value_type;
        return tilesim::with_sign<T>(is_signed, [&]<class As> { return cast_to<As>().template unpack<To>(); });
    }

    template <class Narrow = void>
    auto pack_sign(bool is_signed) const {
        using To = typename decltype(pack<Narrow>())::value_type;
        return tilesim::with_sign<To>(is_signed, [&]<class As> {
            return cast_to<tilesim::resized<As, traits::bits>>().template pack<As>().template cast_to<To>();
        });
    }

    template <aie_dm_resource = aie_dm_resource::none>
    void load(const T *from) { data = *(const storage *)from; }
    template <aie_dm_resource = aie_dm_resource::none>
    void store(T *to) const { *(storage *)to = data; }

    // `multiple` is how many elements the address is known to be a multiple of.
    template <aie_dm_resource = aie_dm_resource::none>
    void load_unaligned(const T *from, unsigned multiple = 1) {
        if (multiple * traits::bits >= 8 * alignment) load(from);
        else data = *(const unaligned *)from;
    }

    template <aie_dm_resource = aie_dm_resource::none>
    void store_unaligned(T *to, unsigned multiple = 1) const {
        if (multiple * traits::bits >= 8 * alignment) store(to);
        else *(unaligned *)to = data;
    }
};

template <class T, unsigned Elems = tilesim::native_lanes<T>>
    requires tilesim::Element<T>
vector<T, Elems> zeros() { return {}; }

template <class T, unsigned Elems = tilesim::native_lanes<T>>
    requires tilesim::Element<T>
vector<T, Elems> broadcast(T value) { return tilesim::compute<vector<T, Elems>>("repeat", value); }

template <unsigned Elems = 0, class T, unsigned N>
auto broadcast(vector_elem_ref<T, N> lane) { return broadcast<T, Elems ? Elems : tilesim::native_lanes<T>>(lane.get()); }

// Between a vector and an accumulator, this keeps the bits too.
template <class T, tilesim::Register From>
auto vector_cast(const From &value) {
    if constexpr (tilesim::Tag<T>) return tilesim::compute<accum<T, 8 * sizeof(From) / tilesim::accumulator<T>::bits>>("view", value);
    else return tilesim::compute<vector<T, 8 * sizeof(From) / tilesim::element<T>::bits>>("view", value);
}

template <class T = void>
auto unpack(const Vector auto &v) { return v.template unpack<T>(); }
template <class T = void>
auto pack(const Vector auto &v) { return v.template pack<T>(); }

}  // namespace aie

namespace tilesim {

// The aie::vector that V is, or is derived from.
template <class V>
using vector_of = typename V::vector_type;

// A scalar operand as one of the core's types.
template <class T>
auto scalar_of(const T &value) {
    if constexpr (requires { typename T::element_type; }) return value.get();
    else if constexpr (__is_same(T, double)) return float(value);
    else return value;
}

// An operand as a vector V: a scalar goes into every lane.
template <class V, class Operand>
V spread(const Operand &operand) {
    if constexpr (aie::Vector<Operand>) return operand;
    else return aie::broadcast<typename V::value_type, V::size()>(scalar_of(operand));
}

}  // namespace tilesim

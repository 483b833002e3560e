// aie::mask: a bit for each lane, in scalar registers.
#pragma once

namespace aie {

template <unsigned Elems>
class mask {
public:
    using word = __type_pack_element<(Elems > 8) + (Elems > 16) + (Elems > 32), uint8, uint16, uint32, uint64>;

    constexpr explicit mask(bool initial = false) : bits(initial ? all : 0) {}

    static constexpr mask from_word(word bits) {
        mask result;
        result.bits = bits & all;
        return result;
    }

    static constexpr mask from_uint32(auto... words) { return joined<32>(uint32(words)...); }
    static constexpr mask from_uint64(auto... words) { return joined<64>(uint64(words)...); }
    template <unsigned Part, unsigned... Parts>
    static constexpr mask from_masks(mask<Part> first, mask<Parts>... rest) {
        return joined<Part>(first.to_word(), rest.to_word()...);
    }

    static constexpr unsigned size() { return Elems; }
    constexpr word to_word() const { return bits; }
    constexpr uint32 to_uint32(unsigned index = 0) const { return bits >> 32 * index; }
    constexpr uint64 to_uint64(unsigned index = 0) const { return bits >> 64 * index; }

    template <unsigned Part>
    constexpr mask<Part> extract(unsigned index) const { return mask<Part>::from_word(bits >> Part * index); }
    template <unsigned Part>
    constexpr mask<Part> get_submask(unsigned index) const { return extract<Part>(index); }

    constexpr bool test(unsigned lane) const { return bits >> lane & 1; }
    constexpr void set(unsigned lane) { bits |= word(1) << lane; }
    constexpr void clear(unsigned lane) { bits &= ~(word(1) << lane); }
    constexpr bool empty() const { return bits == 0; }
    constexpr bool full() const { return bits == all; }
    constexpr unsigned count() const { return __builtin_popcountg(bits); }
    constexpr unsigned clz() const { return __builtin_clzg(bits, word_bits) - (word_bits - Elems); }

    constexpr bool operator==(const mask &) const = default;
    constexpr mask operator~() const { return from_word(~bits); }
    constexpr mask operator&(mask other) const { return from_word(bits & other.bits); }
    constexpr mask operator|(mask other) const { return from_word(bits | other.bits); }
    constexpr mask operator^(mask other) const { return from_word(bits ^ other.bits); }
    constexpr mask operator<<(unsigned lanes) const { return from_word(lanes < Elems ? bits << lanes : 0); }
    constexpr mask operator>>(unsigned lanes) const { return from_word(lanes < Elems ? bits >> lanes : 0); }
    constexpr mask &operator&=(mask other) { return *this = *this & other; }
    constexpr mask &operator|=(mask other) { return *this = *this | other; }
    constexpr mask &operator<<=(unsigned lanes) { return *this = *this << lanes; }
    constexpr mask &operator>>=(unsigned lanes) { return *this = *this >> lanes; }

private:
    static constexpr int word_bits = 8 * sizeof(word);
    static constexpr word all = word(~word(0)) >> (word_bits - Elems);
    word bits;

    template <unsigned Width>
    static constexpr mask joined(auto... parts) {
        word result = 0;
        unsigned place = 0;
        ((result |= word(parts) << place, place += Width), ...);
        return from_word(result);
    }
};

// No scalar holds so many bits, so this is two masks.
template <>
class mask<128> {
    using half = mask<64>;
    half low, high;

    constexpr mask(half low, half high) : low(low), high(high) {}

public:
    constexpr explicit mask(bool initial = false) : low(initial), high(initial) {}

    static constexpr mask from_masks(half low, half high) { return {low, high}; }
    static constexpr mask from_uint64(uint64 low, uint64 high) { return {half::from_word(low), half::from_word(high)}; }
    static constexpr mask from_uint32(uint32 a, uint32 b, uint32 c, uint32 d) {
        return {half::from_uint32(a, b), half::from_uint32(c, d)};
    }

    static constexpr unsigned size() { return 128; }
    constexpr uint32 to_uint32(unsigned index = 0) const { return extract<32>(index).to_word(); }
    constexpr uint64 to_uint64(unsigned index = 0) const { return extract<64>(index).to_word(); }

    template <unsigned Part>
    constexpr mask<Part> extract(unsigned index) const {
        return (Part * index < 64 ? low : high).template extract<Part>(index % (64 / Part));
    }

    constexpr bool test(unsigned lane) const { return extract<64>(lane / 64).test(lane % 64); }
    constexpr void set(unsigned lane) { *this = *this | only(lane); }
    constexpr void clear(unsigned lane) { *this = *this & ~only(lane); }
    constexpr bool empty() const { return low.empty() && high.empty(); }
    constexpr bool full() const { return low.full() && high.full(); }
    constexpr unsigned count() const { return low.count() + high.count(); }

    constexpr bool operator==(const mask &) const = default;
    constexpr mask operator~() const { return {~low, ~high}; }
    constexpr mask operator&(mask other) const { return {low & other.low, high & other.high}; }
    constexpr mask operator|(mask other) const { return {low | other.low, high | other.high}; }
    constexpr mask &operator&=(mask other) { return *this = *this & other; }
    constexpr mask &operator|=(mask other) { return *this = *this | other; }

    // A half that is shifted by 64 or more, as an unsigned difference may say, is empty.
    constexpr mask operator<<(unsigned n) const { return {low << n, high << n | low >> (64 - n) | low << (n - 64)}; }
    constexpr mask operator>>(unsigned n) const { return {low >> n | high << (64 - n) | high >> (n - 64), high >> n}; }

private:
    static constexpr mask only(unsigned lane) { return {half::from_word(1) << lane, half::from_word(1) << (lane - 64)}; }
};

}  // namespace aie

// aie::mask: a bit for each lane, in scalar registers.
#pragma once

namespace aie {

template <unsigned Elems>
class mask {
public:
    using word = __type_pack_element<(Elems > 8) + (Elems > 16) + (Elems > 32) + (Elems > 64),
                                     uint8, uint16, uint32, uint64, unsigned _BitInt(128)>;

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

}  // namespace aie

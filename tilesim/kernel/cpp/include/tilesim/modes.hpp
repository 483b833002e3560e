// Rounding and saturation, which are state of the core. The numbers are the hardware's.
#pragma once

enum : unsigned {
    rnd_floor = 0, rnd_ceil = 1, rnd_sym_floor = 2, rnd_sym_ceil = 3, rnd_neg_inf = 8, rnd_pos_inf = 9,
    rnd_sym_zero = 10, rnd_sym_inf = 11, rnd_conv_even = 12, rnd_conv_odd = 13,
};

namespace tilesim {

// The kernel IR numbers the same modes in the same order, but with no gaps.
constexpr unsigned closed(unsigned mode, unsigned first, unsigned gap) { return mode > first ? mode - gap : mode; }
constexpr unsigned opened(unsigned place, unsigned first, unsigned gap) { return place > first ? place + gap : place; }

}  // namespace tilesim

inline void set_rnd(unsigned mode) { tilesim::effect("set_mode", "rounding", tilesim::closed(mode, 3, 4)); }
inline void set_satmode(unsigned mode) { tilesim::effect("set_mode", "saturation", tilesim::closed(mode, 1, 1)); }
inline unsigned get_rnd() { return tilesim::opened(tilesim::convert<unsigned>("get_mode", "rounding"), 3, 4); }
inline unsigned get_satmode() { return tilesim::opened(tilesim::convert<unsigned>("get_mode", "saturation"), 1, 1); }
inline void clr_rnd() { set_rnd(rnd_floor); }
inline void set_sat() { set_satmode(1); }
inline void set_symsat() { set_satmode(3); }
inline void clr_sat() { set_satmode(0); }

namespace aie {

enum class rounding_mode : unsigned {
    floor = rnd_floor, ceil = rnd_ceil, symmetric_floor = rnd_sym_floor, symmetric_ceil = rnd_sym_ceil,
    negative_inf = rnd_neg_inf, positive_inf = rnd_pos_inf, symmetric_zero = rnd_sym_zero, symmetric_inf = rnd_sym_inf,
    conv_even = rnd_conv_even, conv_odd = rnd_conv_odd,
};
enum class saturation_mode : unsigned { none = 0, truncate = 1, saturate = 1, symmetric = 3 };

inline void set_rounding(rounding_mode mode) { set_rnd(unsigned(mode)); }
inline void set_saturation(saturation_mode mode) { set_satmode(unsigned(mode)); }
inline rounding_mode get_rounding() { return rounding_mode(get_rnd()); }
inline saturation_mode get_saturation() { return saturation_mode(get_satmode()); }

inline rounding_mode swap_rounding(rounding_mode mode) {
    const auto before = get_rounding();
    set_rounding(mode);
    return before;
}

inline saturation_mode swap_saturation(saturation_mode mode) {
    const auto before = get_saturation();
    set_saturation(mode);
    return before;
}

struct tile_id { uint16 row, col; };

struct tile {
    static tile current() { return {}; }
    void set_rounding(rounding_mode mode) const { aie::set_rounding(mode); }
    void set_saturation(saturation_mode mode) const { aie::set_saturation(mode); }
    rounding_mode get_rounding() const { return aie::get_rounding(); }
    saturation_mode get_saturation() const { return aie::get_saturation(); }
    uint64 cycles() const { return tilesim::unknown<uint64>("the tile's cycle counter"); }
    tile_id id() const { return {place(), place()}; }
    tile_id global_id() const { return id(); }

private:
    static uint16 place() { return tilesim::unknown<uint16>("the tile's position"); }
};

}  // namespace aie

inline uint64 get_cycles() { return aie::tile().cycles(); }
inline int get_coreid() { return aie::tile().id().row; }

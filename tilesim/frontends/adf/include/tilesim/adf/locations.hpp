// Location constraints. A place is a list: its kind, what it says, and last a shift in columns and rows.
#pragma once

namespace adf {

struct buffer;
struct stack;
struct fifo;
struct dma;
class graph;

struct relative_offset_values {
    int col_offset, row_offset;
};

inline relative_offset_values relative_offset(relative_offset_values shift) { return shift; }
inline relative_offset_values relative_offset(int columns, int rows) { return {columns, rows}; }

struct location_constraint {
    tilesim::host::encoded place;
    relative_offset_values shift = {};

    location_constraint operator+(relative_offset_values more) const {
        return {place, {shift.col_offset + more.col_offset, shift.row_offset + more.row_offset}};
    }
};

inline std::string json(const location_constraint &each) {
    return tilesim::host::list(each.place, each.shift.col_offset, each.shift.row_offset).text;
}

}  // namespace adf

namespace tilesim::host {

adf::location_constraint place(const auto &...description) { return {list(description...)}; }

// The place of some part of the graph. It can be assigned to, or to another's.
struct location_of : adf::location_constraint {
    here at;

    void operator=(const location_of &other) const { *this = (const adf::location_constraint &)other; }
    void operator=(const adf::location_constraint &other) const { *this = std::initializer_list{other}; }
    void operator=(std::initializer_list<adf::location_constraint> others) const {
        tell("location", at, place, std::vector(others));
    }
};

}  // namespace tilesim::host

namespace adf {

inline auto tile(int column, int row) { return tilesim::host::place("tile", column, row); }
inline auto bank(int column, int row, int number) { return tilesim::host::place("bank", column, row, number); }
inline auto address(int column, int row, int byte) { return tilesim::host::place("address", column, row, byte); }
inline auto offset(int byte) { return tilesim::host::place("offset", byte); }
inline auto shim(int column, int = 0) { return tilesim::host::place("shim", column); }

enum tile_type { aie_tile, shim_tile, memory_tile };

auto bounding_box(auto...) { return tilesim::host::place("bounding_box"); }
auto dma_channel(auto...) { return tilesim::host::place("dma_channel"); }
auto dma_fifo(auto...) { return tilesim::host::place("dma_fifo"); }
auto ss_fifo(auto...) { return tilesim::host::place("ss_fifo"); }

template <class Kind>
tilesim::host::location_of location(const auto &subject, here at = {}) {
    using namespace tilesim::host;
    const char *kind = __is_same(Kind, stack) ? "stack" : __is_same(Kind, parameter) ? "parameter"
                       : tilesim::one_of<Kind, fifo, dma, graph> ? "other" : "own";
    if constexpr (requires { subject_of(subject); }) return {place("of", kind, subject_of(subject)), at};
    else return {place("of", "other", any_port{}), at};
}

inline void not_equal(const location_constraint &a, const location_constraint &b, here at = {}) {
    tilesim::host::tell("apart", at, a.place, b.place);
}

}  // namespace adf

// Location constraints. A place is a list: its kind, what it says, and last a shift in columns and rows.
#pragma once

namespace adf {

struct buffer;
struct stack;
struct fifo;
struct dma;
class graph;

struct relative_coordinate {
    int col_offset, row_offset;
};

struct location_constraint {
    tilesim::host::encoded place;
    relative_coordinate shift = {};

    location_constraint operator+(const location_constraint &more) const {
        return {place, {shift.col_offset + more.shift.col_offset, shift.row_offset + more.shift.row_offset}};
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
    void operator=(std::initializer_list<adf::location_constraint> others) const { *this = std::vector(others); }
    void operator=(const std::vector<adf::location_constraint> &others) const { tell("location", at, place, others); }
};

}  // namespace tilesim::host

namespace adf {

inline auto tile(int column, int row) { return tilesim::host::place("tile", column, row); }
inline auto bank(int column, int row, int number) { return tilesim::host::place("bank", column, row, number); }
inline auto address(int column, int row, int byte) { return tilesim::host::place("address", column, row, byte); }
inline auto offset(int byte) { return tilesim::host::place("offset", byte); }
inline auto shim(int column, int = 0) { return tilesim::host::place("shim", column); }

inline location_constraint relative_offset(relative_coordinate shift) { return {tilesim::host::list("shift"), shift}; }
inline location_constraint relative_offset(int columns, int rows) { return relative_offset({columns, rows}); }

enum tile_type { aie_tile, shim_tile, memory_tile };

inline auto tile(tile_type, int column, int row) { return tile(column, row); }

struct group {
    tile_type type;
    int column_min, row_min, column_max, row_max;
};

inline auto area_group(std::vector<group>, bool = false, bool = false, bool = false) {
    return tilesim::host::place("area_group");
}
inline auto program_memory(std::vector<std::string>) { return tilesim::host::place("program_memory"); }
auto stamp(auto) { return tilesim::host::place("stamp"); }
auto bounding_box(auto...) { return tilesim::host::place("bounding_box"); }
auto dma_channel(auto...) { return tilesim::host::place("dma_channel"); }
auto dma_fifo(auto...) { return tilesim::host::place("dma_fifo"); }
auto ss_fifo(auto...) { return tilesim::host::place("ss_fifo"); }

template <class Kind = buffer>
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

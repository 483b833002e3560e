// Tables that a vector of keys indexes.
#pragma once

namespace tilesim {

// Entry `keys >> shift` of a table for each key, in the low bits of 64, as the load unit fetches them.
template <unsigned EntryBytes, unsigned N>
aie::vector<uint64, N> looked_up(const void *table, const aie::vector<int32, N> &keys, unsigned shift, bool is_doubled) {
    return read<aie::vector<uint64, N>>("lookup", table, keys, shift, EntryBytes, is_doubled ? 16 / EntryBytes : 0);
}

}  // namespace tilesim

namespace aie {

enum class lut_oor_policy { saturate, truncate };

// Memory holds a table `Copies` times. With two or more, each 128 bits of entries are followed by the same again.
template <unsigned Copies, class Offset, class Slope = Offset>
struct lut {
    using offset_type = Offset;
    using slope_type = Slope;
    unsigned entries;
    const void *first;

    lut(unsigned entries, const void *first, const void * = nullptr) : entries(entries), first(first) {}

    template <class Entry, unsigned N>
    vector<Entry, N> fetch(const vector<int32, N> &index) const {
        const auto entries = tilesim::looked_up<sizeof(Entry)>(first, index, 0, Copies > 1);
        return tilesim::transposed<vector<Entry, N>>(N, 8 / sizeof(Entry), 1, 0, entries.template cast_to<Entry>());
    }
};

template <class Key, class Table, lut_oor_policy Policy = lut_oor_policy::saturate>
class parallel_lookup {
    using Value = typename Table::offset_type;
    Table table;
    int step_bits, bias;

public:
    parallel_lookup(const Table &table, unsigned step_bits = 0, unsigned bias = 0)
        : table(table), step_bits(step_bits), bias(bias) {}

    template <unsigned N>
    vector<Value, N> fetch(const vector<Key, N> &keys) const {
        auto index = tilesim::narrowed<int32>(accum<acc64, N>(keys), step_bits, "floor", "none");
        if (bias) index = add(index, bias);
        const int last = table.entries - 1;
        const bool covers_keys = (uint64(table.entries) << step_bits) >> 8 * sizeof(Key) &&
                                 bias == (__is_signed(Key) ? table.entries / 2 : 0);
        if (!covers_keys) index = Policy == lut_oor_policy::truncate ? bit_and(index, last) : clamp(index, 0, last);
        if constexpr (sizeof(Value) == 1)  // the table holds these as 16-bit values
            return table.template fetch<tilesim::resized<Value, 16>>(index).pack();
        else
            return table.template fetch<Value>(index);
    }
};

// `slope * x + offset`, with the pair chosen by `floor(x / 2^step_bits) + bias`. An entry is its slope, then its offset.
template <class Key, class Table>
class linear_approx {
    Table table;
    int step_bits, bias;

public:
    linear_approx(const Table &table, unsigned step_bits, int bias = 0, int = 0)
        : table(table), step_bits(step_bits), bias(bias) {}

    template <unsigned N>
    auto compute(const vector<Key, N> &x) const {
        if constexpr (__is_same(Key, bfloat16)) {
            const auto index = clamp(add(to_fixed<int32>(x, -step_bits), bias), 0, int(table.entries) - 1);
            const auto pairs = table.template fetch<uint64>(index);
            const accum<accfloat, N> offset(filter_odd(pairs.template cast_to<float>()));
            // The slope is the upper half of a float.
            const auto slope = tilesim::transposed<vector<bfloat16, N>>(N, 4, 1, N, pairs.template cast_to<bfloat16>());
            return mac(offset, slope, x);
        } else {
            using Acc = accum<tilesim::tag_for<accauto, Key, typename Table::slope_type>, N>;
            return tilesim::lacking<Acc>("`aie::linear_approx` of integers");
        }
    }
};

}  // namespace aie

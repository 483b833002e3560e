// Loads and stores of vectors.
#pragma once

namespace tilesim {

// Lanes as the kernel gave them, or else those of one vector register.
template <unsigned Elems, class T>
using loaded = aie::vector<__remove_cv(T), Elems ? Elems : native_lanes<__remove_cv(T)>>;

template <class T>
T *floored(T *pointer, size_t bytes) { return (T *)((const char *)pointer - (uintptr_t(pointer) & (bytes - 1))); }

}  // namespace tilesim

namespace aie {

template <unsigned Elems = 0, aie_dm_resource = aie_dm_resource::none, class T>
tilesim::loaded<Elems, T> load_v(const T *from) {
    tilesim::loaded<Elems, T> v;
    v.load(from);
    return v;
}

template <unsigned Elems = 0, aie_dm_resource = aie_dm_resource::none, class T>
tilesim::loaded<Elems, T> load_unaligned_v(const T *from, unsigned multiple = 1) {
    tilesim::loaded<Elems, T> v;
    v.load_unaligned(from, multiple);
    return v;
}

template <unsigned Elems, aie_dm_resource = aie_dm_resource::none, class T>
auto load_floor_bytes_v(const T *from, size_t bytes) { return load_v<Elems>(tilesim::floored(from, bytes)); }

template <unsigned Elems, aie_dm_resource = aie_dm_resource::none, class T>
auto load_floor_v(const T *from, unsigned multiple = Elems) { return load_floor_bytes_v<Elems>(from, multiple * sizeof(T)); }

template <aie_dm_resource = aie_dm_resource::none, class To, class T, unsigned Elems>
To *store_v(To *to, const vector<T, Elems> &v) {
    static_assert(sizeof(To) == sizeof(T), "the pointer and the vector have different elements");
    v.store((T *)to);
    return to;
}

template <aie_dm_resource = aie_dm_resource::none, class T, unsigned Elems>
T *store_unaligned_v(T *to, const vector<T, Elems> &v, unsigned multiple = 1) {
    v.store_unaligned(to, multiple);
    return to;
}

template <aie_dm_resource = aie_dm_resource::none, class T, unsigned Elems>
T *store_floor_bytes_v(T *to, const vector<T, Elems> &v, size_t bytes) { return store_v(tilesim::floored(to, bytes), v); }

template <aie_dm_resource = aie_dm_resource::none, class T, unsigned Elems>
T *store_floor_v(T *to, const vector<T, Elems> &v, unsigned multiple = Elems) {
    return store_floor_bytes_v(to, v, multiple * sizeof(T));
}

}  // namespace aie

// Iterators over arrays and buffer ports, by element or by vector.
#pragma once

namespace tilesim {

template <class T>
concept Buffer = requires(T &port) { port.data(), port.bytes; };

// A plain iterator is a pointer to what it steps over.
template <unsigned Lanes, class T>
using vector_pointer = std::conditional_t<__is_const(T), const loaded<Lanes, T>, loaded<Lanes, T>> *;

template <class Item>
struct circular {
    Item *start;
    unsigned size;
    int place = 0;

    Item &operator*() const { return start[wrapped(place, size)]; }
    Item *operator->() const { return &**this; }
    Item &operator[](int steps) const { return *(*this + steps); }
    circular operator+(int steps) const { return {start, size, place + steps}; }
    circular operator-(int steps) const { return *this + -steps; }
    circular &operator+=(int steps) { return *this = *this + steps; }
    circular &operator-=(int steps) { return *this = *this - steps; }
    circular &operator++() { return *this += 1; }
    circular &operator--() { return *this -= 1; }
    circular operator++(int) { return ++*this - 1; }
    circular operator--(int) { return --*this + 1; }
    bool operator==(const circular &other) const { return &**this == &*other; }
};

template <class T>
T *first_of(T *pointer) { return pointer; }
auto first_of(const Buffer auto &port) { return port.data(); }

template <class T>
const T *constant(T *pointer) { return pointer; }

// The scheduler lets accesses through such a pointer pass those of others.
template <class T>
T *restricted(T *__restrict pointer) { return pointer; }

// The elements in the circle: as the template's argument says, or the function's, or the array's or the port's size.
template <unsigned Size, class Source>
unsigned circle_of(const Source &source, unsigned size) {
    if constexpr (Size > 0) return Size;
    else if constexpr (Buffer<Source>) return source.bytes / sizeof(*source.data());
    else return size ? size : std::extent_v<Source>;
}

template <class Item>
circular<Item> circle(Item *start, unsigned size) { return {start, size}; }

// The API's named circular iterators, which are made from a pointer to elements.
template <class Item, unsigned Lanes, size_t Size>
struct circle_over : circular<Item> {
    circle_over(const circular<Item> &other) : circular<Item>(other) {}
    circle_over(const void *start, size_t size = Size) : circular<Item>{(Item *)start, size / Lanes} {}
};

// It takes each of its steps in turn, and then starts them again.
template <class T, unsigned Count>
struct patterned {
    T *place;
    int steps[Count];
    int taken = 0;

    T &operator*() const { return *place; }
    T *operator->() const { return place; }
    patterned &operator++() { return place += steps[wrapped(taken++, Count)], *this; }
    patterned operator++(int) { return std::exchange(*this, ++patterned(*this)); }
    bool operator==(const patterned &other) const { return place == other.place; }
};

// It steps over vectors that may start anywhere.
template <class T, unsigned Lanes>
struct unaligned {
    T *place;

    struct reference : loaded<Lanes, T> {
        T *place;
        void operator=(const loaded<Lanes, T> &v) const { v.store_unaligned(place); }
    };

    reference operator*() const { return {aie::load_unaligned_v<Lanes>(place), place}; }
    unaligned operator+(int steps) const { return {place + steps * int(Lanes)}; }
    unaligned &operator++() { return *this = *this + 1; }
    unaligned operator++(int) { return ++*this + -1; }
    bool operator==(const unaligned &) const = default;
};

}  // namespace tilesim

namespace aie {

template <class T, unsigned Lanes, aie_dm_resource = aie_dm_resource::none>
using vector_iterator = tilesim::vector_pointer<Lanes, T>;
template <class T, unsigned Lanes, aie_dm_resource = aie_dm_resource::none>
using const_vector_iterator = tilesim::vector_pointer<Lanes, const T>;
template <class T, unsigned Lanes, aie_dm_resource = aie_dm_resource::none>
using restrict_vector_iterator = tilesim::vector_pointer<Lanes, T>;
template <class T, unsigned Lanes, aie_dm_resource = aie_dm_resource::none>
using const_restrict_vector_iterator = tilesim::vector_pointer<Lanes, const T>;

constexpr size_t dynamic_extent = 0;

#define TILESIM_CIRCULAR(name, qualifier) \
    template <class T, size_t Size = dynamic_extent, aie_dm_resource = aie_dm_resource::none> \
    using name = tilesim::circle_over<qualifier T, 1, Size>;
TILESIM_CIRCULAR(circular_iterator, ) TILESIM_CIRCULAR(random_circular_iterator, )
TILESIM_CIRCULAR(const_circular_iterator, const) TILESIM_CIRCULAR(const_random_circular_iterator, const)
#undef TILESIM_CIRCULAR

#define TILESIM_CIRCULAR(name, qualifier) \
    template <class T, unsigned Lanes, size_t Size = dynamic_extent, aie_dm_resource = aie_dm_resource::none> \
    using name = tilesim::circle_over<__remove_pointer(tilesim::vector_pointer<Lanes, qualifier T>), Lanes, Size>;
TILESIM_CIRCULAR(vector_circular_iterator, ) TILESIM_CIRCULAR(vector_random_circular_iterator, )
TILESIM_CIRCULAR(const_vector_circular_iterator, const) TILESIM_CIRCULAR(const_vector_random_circular_iterator, const)
#undef TILESIM_CIRCULAR

template <unsigned Count, class T>
tilesim::patterned<T, Count> begin_pattern(T *start, auto... steps) { return {start, {int(steps)...}}; }
template <unsigned Count, class T>
auto cbegin_pattern(const T *start, auto... steps) { return begin_pattern<Count>(start, steps...); }

template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class T>
tilesim::unaligned<T, Lanes> begin_unaligned_vector(T *start) { return {start}; }
template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class T>
tilesim::unaligned<const T, Lanes> cbegin_unaligned_vector(const T *start) { return {start}; }

template <aie_dm_resource = aie_dm_resource::none>
auto begin(const tilesim::Buffer auto &port) { return port.data(); }
template <aie_dm_resource = aie_dm_resource::none>
auto cbegin(const tilesim::Buffer auto &port) { return tilesim::constant(port.data()); }
auto end(const tilesim::Buffer auto &port) { return port.data() + port.bytes / sizeof(*port.data()); }
auto cend(const tilesim::Buffer auto &port) { return tilesim::constant(end(port)); }
template <class T> T *begin(T *start, size_t = 0) { return start; }
template <class T> T *end(T *start, size_t size) { return start + size; }
template <class T> const T *cbegin(const T *start, size_t = 0) { return start; }
template <class T> const T *cend(const T *start, size_t size) { return start + size; }

#define TILESIM_ITERATOR template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none> auto
TILESIM_ITERATOR begin_vector(auto &&source) {
    auto *first = tilesim::first_of(source);
    return tilesim::vector_pointer<Lanes, __remove_pointer(decltype(first))>(first);
}
TILESIM_ITERATOR cbegin_vector(auto &&source) { return tilesim::constant(begin_vector<Lanes>(source)); }
TILESIM_ITERATOR begin_restrict_vector(auto &&source) { return tilesim::restricted(begin_vector<Lanes>(source)); }
TILESIM_ITERATOR cbegin_restrict_vector(auto &&source) { return tilesim::restricted(cbegin_vector<Lanes>(source)); }
TILESIM_ITERATOR begin_vectors(auto &&...sources) { return std::tuple(begin_vector<Lanes>(sources)...); }
TILESIM_ITERATOR cbegin_vectors(auto &&...sources) { return std::tuple(cbegin_vector<Lanes>(sources)...); }
#undef TILESIM_ITERATOR

#define TILESIM_CIRCULAR(name, start) \
    template <unsigned Size = 0, aie_dm_resource = aie_dm_resource::none> \
    auto name(auto &&source, unsigned size = 0) { return tilesim::circle(start, tilesim::circle_of<Size>(source, size)); }
TILESIM_CIRCULAR(begin_circular, tilesim::first_of(source))
TILESIM_CIRCULAR(begin_random_circular, tilesim::first_of(source))
TILESIM_CIRCULAR(cbegin_circular, tilesim::constant(tilesim::first_of(source)))
TILESIM_CIRCULAR(cbegin_random_circular, tilesim::constant(tilesim::first_of(source)))
#undef TILESIM_CIRCULAR

#define TILESIM_CIRCULAR(name, start) \
    template <unsigned Lanes, unsigned Size = 0, aie_dm_resource = aie_dm_resource::none> \
    auto name(auto &&source, unsigned size = 0) { \
        return tilesim::circle(start<Lanes>(source), tilesim::circle_of<Size>(source, size) / Lanes); \
    }
TILESIM_CIRCULAR(begin_vector_circular, begin_vector)
TILESIM_CIRCULAR(begin_vector_random_circular, begin_vector)
TILESIM_CIRCULAR(cbegin_vector_circular, cbegin_vector)
TILESIM_CIRCULAR(cbegin_vector_random_circular, cbegin_vector)
#undef TILESIM_CIRCULAR

}  // namespace aie

// The functions that a toolchain's libraries would define. Each is linked in only if a kernel calls it.

#include <__algorithm/make_heap.h>
#include <__algorithm/sort.h>
#include <__algorithm/sort_heap.h>

extern "C" {

int memcmp(const void *left, const void *right, size_t count) {
    for (auto *a = (const uint8 *)left, *b = (const uint8 *)right; count; count--, a++, b++)
        if (*a != *b) return *a - *b;
    return 0;
}

void *memchr(const void *start, int byte, size_t count) {
    for (auto *place = (const uint8 *)start; count; count--, place++)
        if (*place == uint8(byte)) return (void *)place;
    return nullptr;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

div_t div(int a, int b) { return {a / b, a % b}; }

#define TILESIM_FLOATS(T, f) \
    T hypot##f(T x, T y) { return sqrt(double(x) * x + double(y) * y); } \
    T fdim##f(T x, T y) { return x <= y ? 0 : x - y; } \
    T modf##f(T x, T *whole) { return *whole = trunc##f(x), copysign##f(isinf(x) ? 0 : x - *whole, x); } \
    T scalbn##f(T x, int exponent) { return ldexp##f(x, exponent); } \
    T frexp##f(T x, int *exponent) { \
        *exponent = x == 0 || !isfinite(x) ? 0 : (__builtin_bit_cast(uint64, double(x)) >> 52 & 0x7ff) - 1022; \
        return ldexp##f(x, -*exponent); \
    }
TILESIM_FLOATS(float, f) TILESIM_FLOATS(double, )

}

// The library takes this sort's code from its own binary, where it is recursive. These two sorts are not.
template <class Less, class Place>
void std::__sort(Place first, Place last, Less) {
    if (last - first >= 24) return std::make_heap(first, last), std::sort_heap(first, last);
    for (Place next = first; next != last; next++)
        for (Place place = next; place != first && *place < place[-1]; place--) std::swap(*place, place[-1]);
}

#define TILESIM_SORT(T) template void std::__sort(T *, T *, std::__less<T> &);
TILESIM_SORT(int8) TILESIM_SORT(uint8) TILESIM_SORT(int16) TILESIM_SORT(uint16)
TILESIM_SORT(int32) TILESIM_SORT(uint32) TILESIM_SORT(float)

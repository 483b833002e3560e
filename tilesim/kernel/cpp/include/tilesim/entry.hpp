// What the function that entry.py writes passes to a kernel. Each takes on the type of its parameter.
#pragma once

namespace tilesim {

struct by_pointer {
    void *address;
    template <class T> operator T *() const { return (T *)address; }
};

struct by_reference {
    void *address;
    template <class T> operator T &() const { return *(T *)address; }
};

template <class Number>
struct by_value {
    Number number;
    template <class T> operator T() const { return static_cast<T>(number); }
};

}  // namespace tilesim

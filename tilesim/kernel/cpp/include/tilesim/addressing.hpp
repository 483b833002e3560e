// The address generators' walks in two and three dimensions. A pointer takes `inc1` until its count reaches `num1`,
// and then takes `inc2` instead and starts the count again. The third dimension counts those turns likewise.
#pragma once

using addr_t = int;

template <class T>
T *byte_incr(T *pointer, int bytes) { return (T *)((const char *)pointer + bytes); }

struct dims_2d_t {
    unsigned num1;
    int inc1, inc2;
    addr_t count1 = 0;
};

struct dims_3d_t {
    unsigned num1;
    int inc1;
    unsigned num2;
    int inc2, inc3;
    addr_t count1 = 0, count2 = 0;
};

// A step is from the start of one row or plane to the start of the next.
constexpr dims_2d_t dims_2d_from_steps(unsigned size1, int step1, int step2) {
    return {size1 - 1, step1, step2 - int(size1 - 1) * step1};
}

constexpr dims_3d_t dims_3d_from_steps(unsigned size1, int step1, unsigned size2, int step2, int step3) {
    const int row = int(size1 - 1) * step1;
    return {size1 - 1, step1, size2 - 1, step2 - row, step3 - int(size2 - 1) * step2 - row};
}

namespace tilesim {

// `at_last` if the count has reached `last`, and else `otherwise + offset`. It takes no instruction.
inline int at_end(int count, int last, int at_last, int otherwise, int offset = 0) {
    return compute<int>("at_end", count, last, at_last, otherwise, offset);
}

}  // namespace tilesim

template <class T>
T *add_2d_byte(T *pointer, int inc2, int num1, addr_t &count1, int inc1) {
    const int step = tilesim::at_end(count1, num1, inc2, inc1);
    count1 = tilesim::at_end(count1, num1, 0, count1, 1);
    return byte_incr(pointer, step);
}

template <class T>
T *add_3d_byte(T *pointer, int inc3, int num1, addr_t &count1, int inc1, int num2, addr_t &count2, int inc2) {
    const int turn = tilesim::at_end(count2, num2, inc3, inc2);
    count2 = tilesim::at_end(count1, num1, tilesim::at_end(count2, num2, 0, count2, 1), count2);
    return add_2d_byte(pointer, turn, num1, count1, inc1);
}

template <class T, int Size = sizeof(T)>
T *add_2d_ptr(T *pointer, int inc2, int num1, addr_t &count1, int inc1) {
    return add_2d_byte(pointer, inc2 * Size, num1, count1, inc1 * Size);
}

template <class T, int Size = sizeof(T)>
T *add_3d_ptr(T *pointer, int inc3, int num1, addr_t &count1, int inc1, int num2, addr_t &count2, int inc2) {
    return add_3d_byte(pointer, inc3 * Size, num1, count1, inc1 * Size, num2, count2, inc2 * Size);
}

auto add_2d_byte(auto *p, dims_2d_t &d) { return add_2d_byte(p, d.inc2, d.num1, d.count1, d.inc1); }
auto add_2d_ptr(auto *p, dims_2d_t &d) { return add_2d_ptr(p, d.inc2, d.num1, d.count1, d.inc1); }
auto add_3d_byte(auto *p, dims_3d_t &d) { return add_3d_byte(p, d.inc3, d.num1, d.count1, d.inc1, d.num2, d.count2, d.inc2); }
auto add_3d_ptr(auto *p, dims_3d_t &d) { return add_3d_ptr(p, d.inc3, d.num1, d.count1, d.inc1, d.num2, d.count2, d.inc2); }

// These functions stand in for some that the program would take from the system.

// Clang calls these to round to bfloat16, and Zig's runtime lacks them. They round to nearest, with ties to even.
extern "C" __bf16 __truncsfbf2(float value) {
    const unsigned bits = __builtin_bit_cast(unsigned, value);
    const unsigned rounded = value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
    return __builtin_bit_cast(__bf16, (unsigned short)(rounded >> 16));
}

extern "C" __bf16 __truncdfbf2(double value) { return __truncsfbf2(float(value)); }

// `main` takes no simulated time, so there is nothing to sleep for.
extern "C" unsigned sleep(unsigned) { return 0; }
extern "C" int usleep(unsigned) { return 0; }

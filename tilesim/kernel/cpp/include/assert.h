// An assertion is checked, but takes no cycles, as if the kernel were built for the chip with NDEBUG.
#undef assert
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert(...) \
    (__builtin_is_constant_evaluated() ? void() : ::tilesim::require(bool(__VA_ARGS__), #__VA_ARGS__))
#endif

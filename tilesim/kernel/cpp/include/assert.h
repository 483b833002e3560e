// An assertion is checked, but takes no cycles: kernels are built for the chip with NDEBUG.
#undef assert
#define assert(...) \
    (__builtin_is_constant_evaluated() ? void() : ::tilesim::require(bool(__VA_ARGS__), #__VA_ARGS__))

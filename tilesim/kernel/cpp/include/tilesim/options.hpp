// What a user's macros change in the prelude. They are defined after it, and before this.

#include <assert.h>

#ifdef TILESIM_IGNORE_CHESS_COUNTS  // as Peano does
#undef chess_loop_range
#define chess_loop_range(...)
#endif

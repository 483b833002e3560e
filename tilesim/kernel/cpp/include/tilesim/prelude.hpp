// Every kernel starts with this, as AMD's compilers start one with their types and intrinsics.
#pragma once

#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <__algorithm/clamp.h>  // All of <algorithm> would double the time to compile, so lacking.py adds it at need.
#include <__algorithm/max.h>
#include <__algorithm/min.h>
#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

// Each of these needs those above it.
#include "directives.hpp"
#include "elements.hpp"
#include "operation.hpp"
#include "modes.hpp"
#include "vector.hpp"
#include "accum.hpp"
#include "mask.hpp"
#include "memory.hpp"
#include "reshape.hpp"
#include "arithmetic.hpp"
#include "multiply.hpp"
#include "sliding.hpp"
#include "elementary.hpp"
#if __AIE_ARCH__ == 21
#include "blocks.hpp"
#endif
#include "lookup.hpp"
#include "fft.hpp"
#include "ports.hpp"
#include "iterators.hpp"
#include "addressing.hpp"
#include "streams.hpp"
#include "utilities.hpp"
#include "native.hpp"
#include "intrinsics.hpp"
#include "entry.hpp"

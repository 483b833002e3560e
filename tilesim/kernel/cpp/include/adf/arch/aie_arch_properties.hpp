// Library graphs ask how many streams a core has, to choose between two kinds of kernel.
#pragma once

constexpr int get_input_streams_core_module() { return __AIE_ARCH__ == 10 ? 2 : 1; }
constexpr int get_output_streams_core_module() { return get_input_streams_core_module(); }

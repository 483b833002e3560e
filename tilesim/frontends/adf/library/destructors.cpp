// These sources of libc++ declare classes again, so they can't be in standard.cpp.
#include <libcxx/src/error_category.cpp>
#include <libcxx/src/condition_variable_destructor.cpp>

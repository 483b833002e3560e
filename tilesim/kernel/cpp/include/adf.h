// What a kernel sees of ADF. The prelude has its ports.
#pragma once
#include <tilesim/prelude.hpp>

// A class kernel tells the graph's compiler about itself with these.
#define REGISTER_FUNCTION(...)
#define REGISTER_PARAMETER(...)

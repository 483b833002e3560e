// What a graph program sees of ADF. Nothing here computes: each call is told to tilesim, which answers those that wait.
#pragma once

#include <tilesim/prelude.hpp>

#include <algorithm>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

// Each of these needs those above it.
#include "tilesim/adf/pipe.hpp"
#include "tilesim/adf/connections.hpp"
#include "tilesim/adf/kernel.hpp"
#include "tilesim/adf/io.hpp"
#include "tilesim/adf/buffers.hpp"
#include "tilesim/adf/constraints.hpp"
#include "tilesim/adf/locations.hpp"
#include "tilesim/adf/graph.hpp"
#include "tilesim/adf/lacking.hpp"

// Designs use these without their namespaces, as AMD's header lets them.
using adf::inout, adf::input, adf::output, adf::ratio;
using std::cerr, std::cout, std::endl, std::string, std::vector;

// The prelude has all of the API already.
#pragma once
#include <tilesim/prelude.hpp>

// Older designs include this part of ADF by name.
#pragma once
#include <adf.h>

#pragma once

// All operations on images.

#include "stoker/image/color.h"
#include "stoker/image/conversion.h"
#include "stoker/image/geometry.h"
#include "stoker/image/mixing.h"
#include "stoker/image/policies.h"

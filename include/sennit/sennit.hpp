// All of Sennit's loops and graphs.
#pragma once

#include "sennit/control.hpp"
#include "sennit/error.hpp"
#include "sennit/graph.hpp"
#include "sennit/host_view.hpp"
#include "sennit/info.hpp"
#include "sennit/math.hpp"
#include "sennit/operators.hpp"
#include "sennit/parallel.hpp"
#include "sennit/range.hpp"
#include "sennit/reducers.hpp"
#include "sennit/scalar.hpp"
#include "sennit/val.hpp"
#include "sennit/view.hpp"

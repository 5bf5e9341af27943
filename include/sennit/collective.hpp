// Collective algorithms as plans: write them, read other people's, and prove them right.
#pragma once

#include "sennit/collective/algorithms.hpp"
#include "sennit/collective/plan.hpp"
#include "sennit/collective/program.hpp"
#include "sennit/collective/report.hpp"
#include "sennit/error.hpp"

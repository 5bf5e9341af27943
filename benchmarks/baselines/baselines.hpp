// Each workload as separate OpenMP loops, and fused, tiled and vectorised by hand.
#pragma once

#include <cstdint>

namespace sennit::bench {

using Count = std::int64_t;

struct ChainArrays {
  Count n;
  const double* x;
  const double* y;
  double* a;
  double* b;
  double* c;
  double* d;
};
double chain_loops(const ChainArrays& arrays);
double chain_by_hand(const ChainArrays& arrays, bool threaded);
double chain_kept_by_hand(const ChainArrays& arrays, bool threaded);

inline constexpr int launch_count = 100;
void launches_loops(Count n, double* p, double* q);
void launches_by_hand(Count n, double* p, double* q, bool threaded);

void maths_loops(Count n, const double* x, double* y);
void maths_by_hand(Count n, const double* x, double* y, bool threaded);

inline constexpr double stream_scalar = 0.4;
double stream_loops(Count n, double* a, double* b, double* c);
double stream_by_hand(Count n, double* a, double* b, double* c, bool threaded);
void triad_loops(Count n, double* a, const double* b, const double* c);
void triad_by_hand(Count n, double* a, const double* b, const double* c, bool threaded);

inline constexpr int heat_steps = 16;
void heat_loops(Count side, double* u, double* v);
void heat_by_hand(Count side, double* u, double* v, bool threaded);

struct CgVectors {
  double* x;
  double* r;
  double* p;
  double* q;
  double rr;
};
void cg_stencil_loops(Count side, CgVectors& vectors);
void cg_stencil_by_hand(Count side, CgVectors& vectors, bool threaded);

struct CsrArrays {
  Count rows;
  const std::int32_t* start;
  const std::int32_t* column;
  const double* value;
};
void cg_sparse_loops(const CsrArrays& matrix, CgVectors& vectors);
void cg_sparse_by_hand(const CsrArrays& matrix, CgVectors& vectors, bool threaded);

}  // namespace sennit::bench

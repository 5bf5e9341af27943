// How deep a pipeline may grow, and how it is cut, given the caches and the threads.
#include <algorithm>
#include <map>

#include "passes/pipeline/chain.hpp"
#include "support/rounding.hpp"

namespace sennit::passes {
namespace {

using Link = Chain::Link;

constexpr int default_depth = 32;
constexpr std::size_t max_stages = 256;
/// Enough work to hide the cost of a call, and little enough for a first-level cache.
constexpr std::int64_t tile_bytes = 32 << 10;
/// Of each array in a strip: enough for the prefetchers to get going. To beat whole rows in the
/// shared cache takes twice that.
constexpr std::int64_t least_run_bytes = 4096;
constexpr std::int64_t max_bands_per_thread = 4;
constexpr double max_share_idle = 0.25;
constexpr double cycles_per_tile = 60;
/// With fewer rows for each thread, one extra row on some threads unbalances the load too much.
constexpr std::int64_t least_uneven_rows_per_thread = 8;

std::int64_t width(ir::Interval interval) { return interval.hi - interval.lo; }

/// What the choices below depend on.
struct Measures {
  Measures(std::span<const Link> links, const Config& config)
      : site(links.empty() ? every_site : links.front().sweep->launch->site),
        budget(config.core_cache_bytes / 2),
        shared_cache_bytes(config.cache_bytes) {
    std::map<int, std::int64_t> pitches;  // by buffer
    for (const Link& link : links) {
      places = places.joined({link.wave.lag, link.wave.lag + link.wave.steps});
      strip_places = strip_places.joined({link.strip.lag, link.strip.lag + link.strip.steps});
      spread = std::max(spread, link.wave.lag - link.wave.back);
      grain = std::max(grain, link.wave.grain);
      strip_grain = std::max(strip_grain, link.strip.grain);
      threads = std::max(threads, link.sweep->launch->strategy.threads);
      if (link.sweep->thin || link.wave.dimension < 0) continue;
      ++depth;
      const std::int64_t middle = (link.wave.lag + link.wave.back) / 2;
      work = work.joined({middle, middle + link.wave.steps});
      lags = lags.joined({link.wave.lag, link.wave.lag + 1});
      skews = skews.joined({link.strip.lag, link.strip.lag + 1});
      row_steps = std::max(row_steps, link.strip.steps);
      for (const AxisAccess& access : link.accesses)
        pitches[access.buffer] = std::max(pitches[access.buffer], access.wave.pitch);
    }
    if (depth == 0) work = places;
    for (const auto& [buffer, pitch] : pitches) {
      row_bytes += pitch;
      arrays += pitch > 0 ? 1 : 0;
    }
    row_bytes = std::max<std::int64_t>(row_bytes, 1);
  }

  /// Whether each thread's share stays in its own cache anyway.
  [[nodiscard]] bool is_resident() const { return width(work) / threads <= 2 * budget / row_bytes; }
  /// Whole rows that are in use at one place of the wave.
  [[nodiscard]] std::int64_t rows_in_use() const { return width(lags) + 2; }

  [[nodiscard]] bool whole_rows_fit_some_cache() const {
    return rows_in_use() <= std::max(budget, shared_cache_bytes / 4 / threads) / row_bytes;
  }

  /// The widest strip whose part of those rows fits the cache; 0 if it would be too narrow to pay.
  [[nodiscard]] std::int64_t strip_that_fits() const {
    const std::int64_t column_bytes = std::max<std::int64_t>(row_bytes / row_steps, 1);
    const std::int64_t columns = budget / rows_in_use() / column_bytes;
    const std::int64_t least_run =
        whole_rows_fit_some_cache() ? 2 * least_run_bytes : least_run_bytes;
    const bool pays = columns >= width(skews) && columns * column_bytes >= least_run * arrays;
    return row_steps > 1 && pays ? columns : 0;
  }

  [[nodiscard]] std::int64_t strips() const {
    const std::int64_t fitting = strip_that_fits();
    return fitting > 0 ? ceil_div(row_steps, fitting) : 1;
  }
  [[nodiscard]] std::int64_t rows_in_tile() const {
    return round_up(std::max<std::int64_t>(tile_bytes * strips() / row_bytes, 1), grain);
  }

  int site;
  std::int64_t budget;
  std::int64_t shared_cache_bytes;
  ir::Interval places, strip_places;
  ir::Interval work;  // the places where the full-sized stages are
  ir::Interval lags, skews;
  std::int64_t spread = 0, grain = 1, strip_grain = 1;
  std::int64_t row_bytes = 0;  // of all arrays together
  std::int64_t row_steps = 1;
  int arrays = 0, depth = 0, threads = 1;
};

/// A stage that covers only some of the bands runs on only some of the threads.
bool leaves_threads_idle(std::span<const Link> links, const Measures& measures) {
  double total = 0;
  double idle = 0;
  for (const Link& link : links) {
    const Strategy& strategy = link.sweep->launch->strategy;
    const double stretch =
        static_cast<double>(width(measures.work)) / static_cast<double>(link.wave.steps);
    total += strategy.cycles;
    idle += strategy.cycles * (std::clamp<double>(stretch, 1, strategy.threads) - 1);
  }
  return idle > max_share_idle * total;
}

/// As when a long loop over particles would advance in step with a grid's rows.
bool has_tiny_tiles(std::span<const Link> links, const Measures& measures) {
  double work = 0;
  double calls = 0;
  for (const Link& link : links) {
    work += link.sweep->launch->strategy.cycles;
    calls += static_cast<double>(ceil_div(link.wave.steps, measures.rows_in_tile()));
  }
  return !measures.is_resident() && calls * cycles_per_tile > work / 2;
}

std::vector<std::int64_t> choose_seams(const Measures& measures, const Config& config) {
  const std::int64_t least_band =
      round_up(std::max<std::int64_t>(measures.spread, 1), measures.grain);
  const std::int64_t room = width(measures.work) / least_band;
  std::int64_t bands = measures.threads;
  if (measures.threads > 1 && !measures.is_resident()) {
    bands *= std::clamp<std::int64_t>(room / measures.threads / 8, 1, max_bands_per_thread);
  }
  bands = std::min(config.knobs.get(measures.site, Knob::Bands).value_or(bands), room);
  std::vector<std::int64_t> seams;
  for (std::int64_t k = 1; k < bands; ++k) {
    seams.push_back(
        round_down(measures.work.lo + width(measures.work) / bands * k, measures.grain));
  }
  return seams;
}

}  // namespace

std::string why_not_worth_pipelining(std::span<const Link> links, const Config& config) {
  const Measures measures(links, config);
  const auto depth = config.knobs.get(measures.site, Knob::Depth);
  if (measures.depth > depth.value_or(default_depth) || links.size() > max_stages) {
    return "the pipeline is as deep as it may be";
  }
  if (depth) return {};
  // A wedge runs on one thread, and in the cache it must pay for itself by saving barriers alone.
  const std::int64_t spreads_per_band = measures.depth <= 2 ? 2 : measures.is_resident() ? 16 : 4;
  if (measures.threads > 1 &&
      measures.spread > width(measures.work) / measures.threads / spreads_per_band) {
    return "the threads' bands would be too narrow";
  }
  const std::int64_t rows = width(measures.work);
  if (measures.depth > 0 && rows % measures.threads != 0 &&
      rows < least_uneven_rows_per_thread * measures.threads) {
    return "the first dimension is too short to share out among the threads";
  }
  if (has_tiny_tiles(links, measures)) return "their shapes differ too much";
  if (leaves_threads_idle(links, measures))
    return "their ranges differ enough to leave threads idle";
  const bool fits = measures.whole_rows_fit_some_cache() || measures.strip_that_fits() > 0;
  return fits || measures.is_resident() || measures.depth <= 2
             ? ""
             : "more of them at once would not fit in the cache";
}

Wavefront choose_tiles(std::span<const Link> links, const Config& config) {
  const Measures measures(links, config);
  Wavefront front{.stages = {links.begin(), links.end()},
                  .passes = links.back().pass + 1,
                  .places = {round_down(measures.places.lo, measures.grain), measures.places.hi},
                  .strip_places = {round_down(measures.strip_places.lo, measures.strip_grain),
                                   measures.strip_places.hi},
                  .spread = measures.spread,
                  .seams = choose_seams(measures, config)};
  const auto asked = [&](Knob knob) { return config.knobs.get(measures.site, knob); };
  front.threads = std::min(asked(Knob::Bands) ? config.threads : measures.threads,
                           static_cast<int>(front.seams.size()) + 1);

  const std::int64_t all_columns = width(front.strip_places);
  std::int64_t rows = width(front.places);
  std::int64_t columns = all_columns;
  if (!measures.is_resident()) {
    columns = ceil_div(all_columns, measures.strips());
    rows = measures.rows_in_tile();
  }
  if (const auto given = asked(Knob::Rows)) rows = std::min(*given, width(front.places));
  if (const auto given = asked(Knob::Columns)) columns = std::min(*given, all_columns);
  front.rows = round_up(rows, measures.grain);
  front.columns = round_up(columns, measures.strip_grain);
  return front;
}

}  // namespace sennit::passes

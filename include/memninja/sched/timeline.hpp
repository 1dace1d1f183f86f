#pragma once

#include <optional>
#include <vector>

#include "memninja/sched/forecaster.hpp"

namespace memninja {

/// Memory booked over the near future, in equal bins. The last bin stands for all later time.
class Timeline {
 public:
  /// What one job holds in each bin from its start.
  using Shape = std::vector<Bytes>;

  Timeline(Seconds horizon, std::size_t bins) : bin_(horizon / static_cast<double>(bins)), booked_(bins) {}

  [[nodiscard]] Seconds bin_duration() const { return bin_; }
  [[nodiscard]] Shape shape_of(const Forecast& forecast) const;
  void book(const Shape& shape, std::size_t start);
  [[nodiscard]] bool fits(const Shape& shape, std::size_t start, Bytes budget) const;
  /// The first bin at which `shape` can start.
  [[nodiscard]] std::optional<std::size_t> earliest_fit(const Shape& shape, Bytes budget) const;
  [[nodiscard]] Bytes highest() const;

 private:
  Seconds bin_;
  std::vector<Bytes> booked_;
};

}  // namespace memninja

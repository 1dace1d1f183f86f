#include "memninja/sched/timeline.hpp"

#include <algorithm>
#include <cmath>

namespace memninja {

Timeline::Shape Timeline::shape_of(const Forecast& forecast) const {
  const auto bins = static_cast<double>(booked_.size());
  const double length =
      forecast.curve == nullptr ? bins : std::clamp(std::ceil(forecast.remaining() / bin_), 1.0, bins);
  Shape shape(static_cast<std::size_t>(length));
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Seconds from = static_cast<double>(i) * bin_;
    shape[i] = forecast.between(from, i + 1 == booked_.size() ? std::max(from, forecast.remaining()) : from + bin_);
  }
  return shape;
}

void Timeline::book(const Shape& shape, std::size_t start) {
  for (std::size_t i = 0; i < shape.size() && start + i < booked_.size(); ++i) booked_[start + i] += shape[i];
}

bool Timeline::fits(const Shape& shape, std::size_t start, Bytes budget) const {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (booked_[std::min(start + i, booked_.size() - 1)] + shape[i] > budget) return false;
  }
  return true;
}

std::optional<std::size_t> Timeline::earliest_fit(const Shape& shape, Bytes budget) const {
  for (std::size_t start = 0; start < booked_.size(); ++start) {
    if (fits(shape, start, budget)) return start;
  }
  return std::nullopt;
}

Bytes Timeline::highest() const { return *std::ranges::max_element(booked_); }

}  // namespace memninja

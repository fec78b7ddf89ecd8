#include "report/page/curve.h"

#include <algorithm>

#include "report/files/entries.h"

namespace stoker::reporting {
namespace {

constexpr std::size_t most_spans = 1024;

}  // namespace

void Curve::Span::absorb(const Span& later) {
  step = later.step;
  seconds = later.seconds;
  count += later.count;
  finite += later.finite;
  if (later.finite > 0) {
    mean = std::lerp(mean, later.mean,
                     static_cast<double>(later.finite) / static_cast<double>(finite));
    low = std::min(low, later.low);
    high = std::max(high, later.high);
  }
}

std::vector<Curve::Span> Curve::merged(const std::vector<Span>& spans, std::size_t together) {
  std::vector<Span> result((spans.size() + together - 1) / together);
  for (std::size_t at = 0; at < spans.size(); ++at) {
    result[at / together].absorb(spans[at]);
  }
  return result;
}

void Curve::add(std::int64_t step, double seconds, double value) {
  if (spans_.empty() || spans_.back().count == span_size_) {
    if (spans_.size() == most_spans) {
      spans_ = merged(spans_, 2);
      span_size_ *= 2;
    }
    spans_.emplace_back();
  }
  const bool is_finite = std::isfinite(value);
  spans_.back().absorb({step, seconds, 1, is_finite ? 1 : 0, value, value, value});
  last_ = {step, value};
  if (is_finite && (std::isnan(lowest_.value) || value < lowest_.value)) {
    lowest_ = last_;
  }
  if (is_finite && (std::isnan(highest_.value) || value > highest_.value)) {
    highest_ = last_;
  }
}

Json Curve::to_json(std::size_t most_points) const {
  const std::size_t together = (spans_.size() + most_points - 1) / most_points;
  const std::int64_t size = span_size_ * static_cast<std::int64_t>(together);
  Json json = {{"merged", size},
               {"last", {last_.step, last_.value}},
               {"lowest", {lowest_.step, lowest_.value}},
               {"highest", {highest_.step, highest_.value}},
               {"non_finite", Json::array()}};
  for (const Span& span : merged(spans_, together)) {
    if (span.finite < span.count) {
      json["non_finite"].push_back(json["steps"].size());
    }
    json["steps"].push_back(span.step);
    json["seconds"].push_back(rounded(span.seconds));
    json["values"].push_back(span.finite > 0 ? rounded(span.mean) : NAN);
    if (size > 1) {
      json["lows"].push_back(rounded(span.low));
      json["highs"].push_back(rounded(span.high));
    }
  }
  return json;
}

}  // namespace stoker::reporting

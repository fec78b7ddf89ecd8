#include "base/values/sample_maker.h"

#include <utility>
#include <vector>

namespace stoker {
namespace {

// Enough for the samples of a whole batch, which a collator drops all at once.
constexpr std::size_t max_spare_fields = 8192;

struct SpareSamples {
  std::vector<Sample> samples;
  std::size_t fields = 0;
  /// How many more samples this thread has made than it has kept.
  std::size_t wanted = 0;
};

thread_local SpareSamples spare_samples;

Sample take_spare_sample() {
  SpareSamples& spare = spare_samples;
  ++spare.wanted;
  if (spare.samples.empty()) {
    return {};
  }
  Sample sample = std::move(spare.samples.back());
  spare.samples.pop_back();
  spare.fields -= sample.fields().capacity();
  return sample;
}

}  // namespace

SampleMaker::SampleMaker() : sample_(take_spare_sample()) {}

void SampleMaker::add(std::string_view name, Field::Value value, Kind kind, Container container) {
  std::vector<Field>& fields = sample_.fields();
  if (field_count_ < fields.size() && Field::suits(value, kind)) {
    Field& field = fields[field_count_];
    field.name = name;
    field.value = std::move(value);
    field.kind = kind;
  } else {
    fields.emplace_back(std::string(name), std::move(value), kind);
  }
  fields[field_count_++].container = container;
}

Sample SampleMaker::finish() {
  std::vector<Field>& fields = sample_.fields();
  fields.erase(fields.begin() + static_cast<std::ptrdiff_t>(field_count_), fields.end());
  return std::move(sample_);
}

void recycle(Sample sample) {
  const std::size_t fields = sample.fields().capacity();
  SpareSamples& spare = spare_samples;
  if (fields == 0 || spare.wanted == 0 || spare.fields + fields > max_spare_fields) {
    return;
  }
  for (Field& field : sample.fields()) {
    field.value.emplace<std::shared_ptr<const Encoded>>();
  }
  sample.set_count(1);
  sample.set_origin("");
  spare.samples.push_back(std::move(sample));
  spare.fields += fields;
  --spare.wanted;
}

}  // namespace stoker

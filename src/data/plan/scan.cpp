#include "data/plan/scan.h"

#include "base/values/elements.h"
#include "data/chain.h"

namespace stoker {
namespace {

constexpr std::int64_t samples_at_a_time = 256;

class Glancing final : public Selection {
 public:
  explicit Glancing(const SourcePointer& source) : Selection(source, "") {}
  Sample read(std::int64_t index, Context& context) const override {
    return glance(index, context);
  }
  /// None from a disk, since that would fetch the images too.
  void add_reads(std::int64_t index, const RandomKey& key, Reads& reads) const override {
    if (reads.is_distant) {
      reads.glances = true;
      Selection::add_reads(index, key, reads);
    }
  }
};

/// Leaves nothing of a sample but its key, followed by its index.
OperationPointer to_key(const KeyFunction& key_of) {
  return operation_of("key", [key_of](Sample& sample, Context& context) {
    Key key = key_of(sample);
    key.push_back(context.key().position);
    sample.fields() = {{"key", Array::of(key)}};
  });
}

}  // namespace

SourcePointer glancing(const SourcePointer& source) { return std::make_shared<Glancing>(source); }

Groups scan(const Plan& plan, const std::vector<OperationPointer>& operations, bool glances,
            const KeyFunction& key) {
  const Plan inner{.source = glances ? glancing(plan.source) : plan.source,
                   .sample_operations = operations,
                   .skip_bad = plan.skip_bad,
                   .prefetch = plan.prefetch};
  const DataFlow flow = inner.flow().map(to_key(key)).batch(samples_at_a_time, {.ragged = {"key"}});
  Groups groups;
  for (const Batch& batch : flow.epoch(0)) {
    for (std::int64_t row = 0; row < batch.count(); ++row) {
      const std::span<std::int64_t> values = batch.arrays("key")[row].values<std::int64_t>();
      groups[Key(values.begin(), values.end() - 1)].push_back(values.back());
    }
  }
  return groups;
}

Groups scan_labels(const Plan& plan, std::string_view stage, const std::string& field) {
  if (plan.stream || plan.reorders) {
    throw UsageError(stage, " needs a fixed set of samples; ",
                     plan.stream ? "pack the stream first" : "put it before " + plan.history);
  }
  if (!plan.sample_operations.empty()) {
    throw UsageError(stage, " reads the stored '", field,
                     "', so put it before map, or after cache");
  }
  return with_place(stage, [&] {
    return scan(plan, {}, /*glances=*/true,
                [field](const Sample& sample) { return Key{whole_number(sample.field(field))}; });
  });
}

std::int64_t whole_number(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  if (array == nullptr || array->shape().element_count() != 1 || is_floating(array->dtype())) {
    throw UsageError("expected field '", field.name, "' to hold one integer, got ",
                     array == nullptr ? concat(name_of(field.kind)) : concat(array->type()));
  }
  return converted<std::int64_t>(*array).item<std::int64_t>();
}

}  // namespace stoker

// Flows that are made of several: by index if all have a source, and otherwise as a stream.
#include <algorithm>
#include <cmath>

#include "base/checks.h"
#include "base/encoding/text.h"
#include "base/lists.h"
#include "data/chain.h"
#include "data/labels.h"
#include "data/plan/nesting.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Opens its sequence when it is first called, since that starts threads.
Feed lazy_feed(const Sequence& sequence, const Context& context) {
  return [open = sequence.open, own = context.with_key(context.key()), feed = Feed()]() mutable {
    return (feed ? feed : feed = open(own))();
  };
}

/// The flows as parts of another, and that one's plan so far.
struct Parts {
  Parts(std::string_view name, const std::vector<DataFlow>& flows, std::string_view options = {}) {
    if (flows.empty()) {
      throw UsageError(name, " needs at least one flow");
    }
    // Holes would spoil the shares of a mix, and the pairs of a zip.
    const bool by_index = std::ranges::all_of(flows, [&](const DataFlow& flow) {
      return Plan::of(flow).source && (name == "concatenate" || !Plan::of(flow).filters_late);
    });
    std::vector<std::string> descriptions;
    for (const DataFlow& flow : flows) {
      Plan::of(flow).check_can_choose(name);
      if (Plan::of(flow).sharded) {
        throw UsageError(name, ": shard the result, and not its parts");
      }
      add(with_order_settled(Plan::of(flow)), static_cast<int>(descriptions.size()), by_index);
      descriptions.push_back(flow.describe());
    }
    plan.record(concat(name, "(", join(descriptions, "; "), options, ")"));
  }

  void add(const Plan& part, int number, bool by_index) {
    if (by_index) {
      sources.push_back(as_source(part, number));
    } else {
      sequences.push_back(as_sequence(part, number));
    }
    sizes.push_back(by_index ? part.source_size() : sequences.back().size);
    plan.reorders |= part.reorders;
    plan.is_mapped |= part.is_mapped || !part.sample_operations.empty();
    plan.may_drop |= part.may_drop;
    plan.is_rank_local |= part.is_rank_local;
    plan.filters_late |= by_index && part.filters_late;
    plan.skip_bad = plan.skip_bad ? plan.skip_bad : part.skip_bad;
    if (classes.empty() && (number == 0 || !part.classes().empty())) {
      classes = part.classes();
      plan.label_field = part.label_field;
    }
  }

  std::optional<std::int64_t> total_size() const {
    std::optional<std::int64_t> total = 0;
    for (const std::optional<std::int64_t>& size : sizes) {
      total = total && size ? std::optional(*total + *size) : std::nullopt;
    }
    return total;
  }

  DataFlow select(std::int64_t size, const Selection::Locate& locate) {
    plan.source = std::make_shared<Selection>(sources, size, plan.history, locate);
    return plan.flow();
  }

  /// `next` gets a feed for each part, and a generator for the epoch. Each epoch has a copy of it.
  template <typename Next>
  DataFlow stream(std::optional<std::int64_t> size, Next next) {
    const auto open = [next, parts = sequences](const Context& context) -> Feed {
      const std::vector<Feed> feeds =
          list_of(parts, [&](const Sequence& part) { return lazy_feed(part, context); });
      return [take = next, own = feeds, random = Random(context.key())]() mutable {
        return take(own, random);
      };
    };
    Affinity affinity = sequences.front().affinity;
    for (const Sequence& part : sequences) {
      affinity = combined(affinity, part.affinity);
    }
    plan.stream = {open, size, classes, affinity};
    return plan.flow();
  }

  Plan plan;
  std::vector<SourcePointer> sources;
  std::vector<Sequence> sequences;
  std::vector<std::optional<std::int64_t>> sizes;
  std::vector<std::string> classes;
};

/// The flows with their labels renumbered, by name, to count through all their classes.
std::vector<DataFlow> with_common_classes(std::vector<DataFlow> flows) {
  std::vector<std::string> classes;
  for (const DataFlow& flow : flows) {
    // Only the first flow's numbers stay, so only its gaps are kept.
    const bool keeps_gaps = classes.empty();
    const std::vector<std::string> own = flow.classes();
    for (std::int64_t label = 0; label < std::ssize(own); ++label) {
      if (!contains(classes, own[label]) && (keeps_gaps || own[label] != unused_class(label))) {
        classes.push_back(own[label]);
      }
    }
  }
  for (DataFlow& flow : flows) {
    flow = flow.classes().empty() ? flow : flow.with_classes(classes);
  }
  return flows;
}

void merge_into(Sample& merged, Sample part) {
  if (part.is_dropped()) {
    merged.drop();
  }
  for (Field& field : part.fields()) {
    if (merged.find(field.name) != nullptr) {
      throw UsageError("zip: two flows have a field '", field.name, "'; rename one");
    }
    merged.fields().push_back(std::move(field));
  }
  if (merged.origin().empty()) {
    merged.set_origin(part.origin());
  }
}

class Zipped final : public Selection {
 public:
  Zipped(const std::vector<SourcePointer>& parts, std::int64_t size)
      : Selection(parts, size, "zip", [](std::int64_t, const RandomKey&) { return Located(); }),
        zipped_(parts) {}

  Sample read(std::int64_t index, Context& context) const override {
    return merge([&](const Source& part) { return part.read(index, context); });
  }
  Sample glance(std::int64_t index, Context& context) const override {
    return merge([&](const Source& part) { return part.glance(index, context); });
  }
  void add_reads(std::int64_t index, const RandomKey& key, Reads& reads) const override {
    for (const SourcePointer& part : zipped_) {
      add_reads_of({part.get(), index, key}, reads);
    }
  }

 private:
  Sample merge(const std::function<Sample(const Source&)>& get) const {
    Sample merged;
    for (const SourcePointer& part : zipped_) {
      merge_into(merged, get(*part));
    }
    return merged;
  }

  std::vector<SourcePointer> zipped_;
};

std::optional<Streamed> next_of_each(std::vector<Feed>& feeds, Random& /*unused*/) {
  Streamed merged;
  for (Feed& feed : feeds) {
    std::optional<Streamed> next = feed();
    if (!next) {
      return std::nullopt;
    }
    merged.index = &feed == feeds.data() ? next->index : merged.index;
    merged.error = merged.error ? merged.error : next->error;
    merge_into(merged.sample, std::move(next->sample));
  }
  return merged;
}

std::string describe_mix(const MixOptions& options, std::size_t flow_count) {
  const std::vector<double>& weights = options.weights;
  if (!weights.empty() && (weights.size() != flow_count || *std::ranges::min_element(weights) < 0 ||
                           !(sum_of(weights) > 0) || !std::isfinite(sum_of(weights)))) {
    throw UsageError(
        "mix: expected ", flow_count,
        " weights, one for each flow, that are finite, not negative and not all 0, got [",
        join(list_of(weights, format_exact), ", "), "]");
  }
  check_between("mix: the size", options.size.value_or(1), 1, INT64_MAX / 2);
  const std::string text =
      weights.empty() ? "" : ", weights=" + join(list_of(weights, format_exact), ":");
  return options.size ? concat(text, ", size=", *options.size) : text;
}

/// Each part gets its exact share of the epoch, and a permutation spreads them out.
DataFlow mix_sources(Parts& parts, const std::vector<double>& weights, std::int64_t size) {
  const double total = sum_of(weights);
  std::vector<std::int64_t> starts = {0};
  double so_far = 0;
  for (std::size_t part = 0; part < weights.size(); ++part) {
    so_far += weights[part];
    starts.push_back(total > 0 ? std::llround(so_far / total * static_cast<double>(size)) : 0);
    if (weights[part] > 0 && (starts[part] == starts.back() || parts.sources[part]->size() == 0)) {
      throw UsageError("mix: flow ", part, " would give none of an epoch's ", size, " samples");
    }
  }
  parts.plan.reorders = true;
  return parts.select(size, [=, sources = parts.sources](std::int64_t index, const RandomKey& key) {
    const std::int64_t slot = Permutation(size, {key.seed, RandomUse::mix, key.epoch})(index);
    const std::size_t part = part_at(starts, slot);
    return in_cycle(*sources[part], starts[part + 1] - starts[part], slot - starts[part], key);
  });
}

std::size_t weighted_choice(const std::vector<double>& weights, Random& random) {
  double left = random.uniform(0, sum_of(weights));
  std::size_t chosen = 0;
  for (std::size_t part = 0; part < weights.size() && left >= 0; ++part) {
    chosen = weights[part] > 0 ? part : chosen;
    left -= weights[part];
  }
  return chosen;
}

/// With a size the parts are repeated as need be. Without one, each is used up once.
DataFlow mix_streams(Parts& parts, const std::vector<double>& weights,
                     std::optional<std::int64_t> size) {
  for (Sequence& sequence : parts.sequences) {
    sequence = size ? with_exact_size(sequence, *size) : sequence;
  }
  return parts.stream(
      size ? size : parts.total_size(),
      [open = weights, left = size](std::vector<Feed>& feeds, Random& random) mutable {
        std::optional<Streamed> next;
        const bool is_over = left && (*left)-- <= 0;
        while (!is_over && !next && sum_of(open) > 0) {
          const std::size_t part = weighted_choice(open, random);
          next = feeds[part]();
          open[part] = next ? open[part] : 0;
        }
        return next;
      });
}

}  // namespace

DataFlow concatenate(const std::vector<DataFlow>& flows) {
  Parts parts("concatenate", with_common_classes(flows));
  if (parts.sources.empty()) {
    return parts.stream(parts.total_size(), [](std::vector<Feed>& feeds, Random& /*unused*/) {
      std::optional<Streamed> next;
      while (!feeds.empty() && !(next = feeds.front()())) {
        feeds.erase(feeds.begin());
      }
      return next;
    });
  }
  if (!parts.total_size()) {
    throw UsageError(
        "concatenate: expected finite flows, got an infinite one; use take or with_size");
  }
  std::vector<std::int64_t> starts = {0};
  for (const SourcePointer& source : parts.sources) {
    starts.push_back(starts.back() + source->size());
  }
  return parts.select(starts.back(),
                      [starts, sources = parts.sources](std::int64_t index, const RandomKey& key) {
                        const std::size_t part = part_at(starts, index);
                        return Located{sources[part].get(), index - starts[part], key};
                      });
}

DataFlow zip(const std::vector<DataFlow>& flows) {
  Parts parts("zip", flows);
  if (parts.sources.empty()) {
    return parts.stream(*std::ranges::min_element(parts.sizes), &next_of_each);
  }
  const std::int64_t size = (*std::ranges::min_element(parts.sources, {}, &Source::size))->size();
  parts.plan.source = std::make_shared<Zipped>(parts.sources, size);
  parts.plan.is_endless = !*std::ranges::max_element(parts.sizes);
  return parts.plan.flow();
}

DataFlow mix(const std::vector<DataFlow>& flows, const MixOptions& options) {
  Parts parts("mix", with_common_classes(flows), describe_mix(options, flows.size()));
  const std::optional<std::int64_t> total = parts.total_size();
  std::vector<double> weights = options.weights;
  for (std::size_t part = weights.size(); part < flows.size(); ++part) {
    weights.push_back(total ? static_cast<double>(parts.sizes[part].value_or(0)) : 1);
  }
  const std::optional<std::int64_t> size = options.size ? options.size : total;
  if (size && sum_of(weights) == 0 && *size > 0) {
    throw DataError("mix: the flows have no samples");
  }
  if (parts.sources.empty()) {
    return mix_streams(parts, weights, options.weights.empty() ? options.size : size);
  }
  if (!size) {
    throw UsageError("mix: a flow is infinite, so give the size of an epoch");
  }
  return mix_sources(parts, weights, *size);
}

}  // namespace stoker

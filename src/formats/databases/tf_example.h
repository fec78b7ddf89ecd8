#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// What is known of a feature, from one record or from all.
struct FeatureFacts {
  /// These are the numbers of the fields in a Feature message.
  enum class Type : std::uint8_t { none = 0, bytes = 1, floats = 2, integers = 3 };

  Type type = Type::none;
  /// One of a SequenceExample's feature lists.
  bool is_sequence = false;
  /// It has exactly one value, or a sequence has in each step.
  bool is_single = true;
  bool is_text = true;
  bool is_image = false;

  auto operator<=>(const FeatureFacts&) const = default;
};

using ExampleFacts = std::map<std::string, FeatureFacts, std::less<>>;

/// Called with each part of a record before that part is looked at.
using FetchPart = std::function<void(std::string_view part)>;

/// Goes through a tf.Example or tf.SequenceExample and fetches only the starts of its values.
ExampleFacts skim_example(std::string_view record, const FetchPart& fetch);

/// Turns records into samples that all have the same fields, each of one kind and one rank. The
/// files hold no schema, so it has to be shown every record first.
class ExampleSchema {
 public:
  /// False if `add` would learn nothing from these.
  bool is_news(const ExampleFacts& facts) const;
  /// Throws DataError if a feature has another type than before.
  void add(const ExampleFacts& facts);
  /// Call it for every record, since raw bytes start as an image file does now and then.
  void count_images(const ExampleFacts& facts);
  /// Names and orders the fields. Call it after the last `add`.
  void finish();

  Sample parse(std::string_view record) const;

 private:
  ExampleFacts features_;
  std::set<std::uint64_t> seen_;
  /// For each feature of bytes, the records in which it starts as an image, less the others.
  std::map<std::string, std::int64_t, std::less<>> image_votes_;
  /// Each field's name, and its feature's.
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace stoker

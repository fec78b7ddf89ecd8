// An Example's field 1 is a map from names to Features, each a list of bytes, floats or integers. A
// SequenceExample has the same, and in field 2 a map from names to lists of Features.
#include "formats/databases/tf_example.h"

#include <algorithm>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "formats/records/foreign_fields.h"
#include "formats/records/protobuf.h"
#include "formats/records/records.h"

namespace stoker {
namespace {

using Type = FeatureFacts::Type;

constexpr std::size_t max_varint_bytes = 10;
constexpr std::size_t max_feature_name_bytes = 1024;

/// The names in TensorFlow's scripts for ImageNet, detection and segmentation, in the fields'
/// order.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> usual_features = {
    {{"image", "image/encoded"},
     {"mask", "image/segmentation/class/encoded"},
     {"label", "image/class/label"}}};

/// Calls `visit` at each field of a message, whose numbers go up to `last_number`.
template <typename Visit>
void for_each_field(std::string_view bytes, std::uint32_t last_number, const FetchPart& fetch,
                    const Visit& visit) {
  for (Message message(bytes); !message.rest().empty();) {
    fetch(message.rest().substr(0, 2 * max_varint_bytes));
    message.next();
    if (message.number() > last_number) {
      throw DataError("this is not a tf.Example");
    }
    visit(message);
  }
}

struct Feature {
  bool is_sequence = false;
  /// Feature messages, of which there is one unless it is a sequence.
  std::vector<std::string_view> steps;
};

std::pair<std::string_view, Feature> parse_entry(std::string_view entry, bool is_sequence,
                                                 const FetchPart& fetch) {
  std::array<std::string_view, 2> parts;
  for_each_field(entry, 2, fetch, [&](Message& part) {
    const std::size_t at = part.number() - 1;
    parts.at(at) = part.bytes();
  });
  check_count(parts[0].size(), max_feature_name_bytes, "bytes in a feature's name");
  fetch(parts[0]);
  Feature feature{is_sequence, {}};
  if (is_sequence) {
    for_each_field(parts[1], 1, fetch,
                   [&](Message& step) { feature.steps.push_back(step.bytes()); });
  } else {
    feature.steps = {parts[1]};
  }
  return {parts[0], feature};
}

std::map<std::string_view, Feature> features_of(std::string_view record, const FetchPart& fetch) {
  std::map<std::string_view, Feature> features;
  for_each_field(record, 2, fetch, [&](Message& group) {
    if (!group.holds_bytes()) {
      throw DataError("this is not a tf.Example");
    }
    const bool is_sequence = group.number() == 2;
    for_each_field(group.bytes(), 1, fetch, [&](Message& entry) {
      const auto [place, is_new] = features.insert(parse_entry(entry.bytes(), is_sequence, fetch));
      if (!is_new) {
        throw DataError("the feature '", place->first, "' is there twice");
      }
      check_count(features.size(), max_record_fields, "features");
    });
  });
  return features;
}

/// Calls `visit` at each value of a Feature, or at each packed run of them, and sets `type`.
template <typename Visit>
void for_each_value(std::string_view feature, Type& type, const FetchPart& fetch,
                    const Visit& visit) {
  for_each_field(feature, 3, fetch, [&](Message& list) {
    if (type != Type::none && type != static_cast<Type>(list.number())) {
      throw DataError("a feature has values of two types");
    }
    type = static_cast<Type>(list.number());
    for_each_field(list.bytes(), 1, fetch, visit);
  });
}

/// Returns how many values it has passed, though any count above 1 may be too low.
std::size_t skim_values(Message& values, FeatureFacts& facts, const FetchPart& fetch) {
  if (facts.type != Type::bytes && !values.holds_bytes()) {
    values.skip();
    return 1;
  }
  const std::string_view bytes = values.bytes();
  const std::string_view start = bytes.substr(0, sniffed_bytes);
  fetch(start);
  if (facts.type == Type::bytes) {
    facts.is_text = facts.is_text && starts_as_text(bytes);
    facts.is_image = facts.is_image || starts_as_image(bytes);
    return 1;
  }
  const auto ends_varint = [](std::uint8_t byte) { return byte < 0x80; };
  return facts.type == Type::floats ? bytes.size() / sizeof(float)
                                    : std::ranges::count_if(bytes_of(start), ends_varint);
}

std::uint64_t signature_of(const ExampleFacts& features) {
  std::uint64_t signature = 0;
  for (const auto& [name, facts] : features) {
    signature = checksum(memory_of(&facts), checksum(bytes_of(name), signature));
  }
  return signature;
}

void merge(const std::string& name, const FeatureFacts& facts, FeatureFacts& known) {
  if (facts.is_sequence != known.is_sequence ||
      (facts.type != known.type && facts.type != Type::none && known.type != Type::none)) {
    throw DataError("the feature '", name, "' has another type than in earlier records");
  }
  known.type = std::max(known.type, facts.type);
  known.is_single = known.is_single && facts.is_single;
  known.is_text = known.is_text && facts.is_text;
  known.is_image = known.is_image || facts.is_image;
}

/// Text can start with an image format's signature by chance.
bool holds_image(const FeatureFacts& facts) {
  return facts.is_image && !facts.is_text && facts.is_single && !facts.is_sequence;
}

void have_all(std::string_view /*part*/) {}

template <typename T>
Array numbers_of(const Feature& feature, FeatureFacts facts) {
  std::vector<T> values;
  std::int64_t steps = 0;
  std::int64_t width = 0;
  for (const std::string_view step : feature.steps) {
    for_each_value(step, facts.type, have_all, [&](Message& run) { run.append_to(values); });
    width = ++steps == 1 ? std::ssize(values) : width;
    if (std::ssize(values) != steps * width) {
      throw DataError("the steps of this sequence differ in length, which is not supported");
    }
  }
  if (facts.is_single && std::ssize(values) != (facts.is_sequence ? steps : 1)) {
    throw DataError("expected one value, got ", width);
  }
  if (facts.is_sequence) {
    return Array::of(values, facts.is_single ? Shape{steps} : Shape{steps, width});
  }
  return Array::of(values, facts.is_single ? Shape{} : Shape{width});
}

Field field_of(const std::string& name, const Feature& feature, FeatureFacts facts) {
  if (facts.type != Type::bytes) {
    return array_field(name, facts.type == Type::floats ? numbers_of<float>(feature, facts)
                                                        : numbers_of<std::int64_t>(feature, facts));
  }
  std::vector<std::string_view> strings;
  for (const std::string_view step : feature.steps) {
    for_each_value(step, facts.type, have_all,
                   [&](Message& value) { strings.push_back(value.bytes()); });
  }
  if (!facts.is_single || facts.is_sequence) {
    return strings_field(name, {strings.begin(), strings.end()}, facts.is_text);
  }
  if (strings.size() != 1) {
    throw DataError("expected one value, got ", strings.size());
  }
  return holds_image(facts)
             ? image_field(name, strings[0])
             : Field(name, std::string(strings[0]), facts.is_text ? Kind::text : Kind::bytes);
}

}  // namespace

ExampleFacts skim_example(std::string_view record, const FetchPart& fetch) {
  ExampleFacts features;
  for (const auto& [name, feature] : features_of(record, fetch)) {
    FeatureFacts& facts = features[std::string(name)];
    facts.is_sequence = feature.is_sequence;
    for (const std::string_view step : feature.steps) {
      std::size_t count = 0;
      for_each_value(step, facts.type, fetch,
                     [&](Message& values) { count += skim_values(values, facts, fetch); });
      facts.is_single = facts.is_single && count == 1;
    }
  }
  return features;
}

bool ExampleSchema::is_news(const ExampleFacts& facts) const {
  return !seen_.contains(signature_of(facts));
}

void ExampleSchema::add(const ExampleFacts& facts) {
  // A feature that a record lacks has no values there.
  for (auto& [name, known] : features_) {
    known.is_single = known.is_single && (known.is_sequence || facts.contains(name));
  }
  for (const auto& [name, added] : facts) {
    const auto [known, is_new] = features_.emplace(name, added);
    merge(name, added, known->second);
    if (is_new && !seen_.empty() && !added.is_sequence) {
      known->second.is_single = false;
    }
  }
  check_count(features_.size(), max_record_fields, "features");
  seen_.insert(signature_of(facts));
}

void ExampleSchema::count_images(const ExampleFacts& facts) {
  for (const auto& [name, feature] : facts) {
    if (feature.type == Type::bytes && features_.contains(name)) {
      image_votes_[name] += feature.is_image ? 1 : -1;
    }
  }
}

void ExampleSchema::finish() {
  for (auto& [name, feature] : features_) {
    feature.is_image = feature.is_image && image_votes_[name] >= 0;
  }
  ExampleFacts left = features_;
  for (const auto& [name, long_name] : usual_features) {
    if (const auto feature = left.find(left.contains(name) ? name : long_name);
        feature != left.end()) {
      fields_.emplace_back(name, feature->first);
      left.erase(feature);
    }
  }
  // Such as "image_raw" or "img".
  const auto is_image = [](const auto& feature) {
    const std::string name = lower_case(feature.first);
    return holds_image(feature.second) &&
           (name.find("image") != std::string::npos || name.find("img") != std::string::npos);
  };
  if ((fields_.empty() || fields_[0].first != "image") &&
      std::ranges::count_if(left, is_image) == 1) {
    const auto feature = std::ranges::find_if(left, is_image);
    fields_.emplace(fields_.begin(), "image", feature->first);
    left.erase(feature);
  }
  for (const auto& feature : left) {
    fields_.emplace_back(feature.first, feature.first);
  }
}

Sample ExampleSchema::parse(std::string_view record) const {
  std::map<std::string_view, Feature> features = features_of(record, have_all);
  Sample sample;
  for (const auto& field : fields_) {
    const std::string& feature = field.second;
    sample.fields().push_back(with_place("feature '" + feature + "'", [&] {
      return field_of(field.first, features[feature], features_.at(feature));
    }));
  }
  const Field* file_name = sample.find("image/filename");
  if (file_name != nullptr && features_.at(file_name->name).is_single &&
      file_name->kind == Kind::text) {
    sample.set_origin(sample.text(file_name->name));
  }
  return sample;
}

}  // namespace stoker

#include "data/source_views.h"

#include <map>
#include <set>
#include <utility>

#include "base/checksum.h"
#include "base/text.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// Passes everything on to another source. `variation` tells the view from its source.
class SourceView : public Source {
 public:
  SourceView(std::shared_ptr<const Source> source, std::string variation)
      : source_(std::move(source)), variation_(std::move(variation)) {}

  std::int64_t size() const override { return source_->size(); }
  Sample read(std::int64_t index) const override { return source_->read(index); }
  std::string place(std::int64_t index) const override { return source_->place(index); }
  std::vector<std::string> classes() const override { return source_->classes(); }
  std::string fingerprint() const override { return varied(source_->fingerprint()); }
  std::string stamp() const override { return varied(source_->stamp()); }

 private:
  std::string varied(const std::string& mark) const {
    return mark.empty() ? mark : to_hex(checksum(bytes_of(mark + variation_)));
  }

  std::shared_ptr<const Source> source_;
  std::string variation_;
};

class RandomPart final : public SourceView {
 public:
  RandomPart(const std::shared_ptr<const Source>& source, const Span& part, std::uint64_t seed)
      : SourceView(source, concat("split ", seed, " ", part.begin, " ", part.end)),
        order_(source->size(), {seed, RandomUse::split}),
        part_(part) {}

  std::int64_t size() const override { return part_.size(); }
  Sample read(std::int64_t index) const override { return SourceView::read(inner(index)); }
  std::string place(std::int64_t index) const override { return SourceView::place(inner(index)); }

 private:
  std::int64_t inner(std::int64_t index) const { return order_(part_.begin + index); }

  Permutation order_;
  Span part_;
};

using LabelMap = std::map<std::int64_t, std::int64_t>;

class Relabelled final : public SourceView {
 public:
  Relabelled(std::shared_ptr<const Source> source, std::vector<std::string> classes,
             LabelMap labels)
      : SourceView(std::move(source), "classes " + join(classes, "\n")),
        classes_(std::move(classes)),
        labels_(std::move(labels)) {}

  Sample read(std::int64_t index) const override {
    Sample sample = SourceView::read(index);
    for (std::int64_t& label : sample["label"].values<std::int64_t>()) {
      const auto found = labels_.find(label);
      if (found == labels_.end()) {
        throw DataError("label ", label, " is none of the ", classes_.size(), " classes ",
                        quoted_list(classes_));
      }
      label = found->second;
    }
    return sample;
  }

  std::vector<std::string> classes() const override { return classes_; }

 private:
  std::vector<std::string> classes_;
  LabelMap labels_;
};

LabelMap match_names(const std::vector<std::string>& own, const std::vector<std::string>& wanted) {
  std::map<std::string_view, std::int64_t> wanted_labels;
  for (const std::string& name : wanted) {
    wanted_labels.emplace(name, std::ssize(wanted_labels));
  }
  LabelMap labels;
  std::vector<std::string> unknown;
  for (const std::string& name : own) {
    if (const auto found = wanted_labels.find(name); found != wanted_labels.end()) {
      labels.emplace(&name - own.data(), found->second);
    } else {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty()) {
    throw DataError("the data has classes that are not among those expected: ",
                    quoted_list(unknown), "; expected ", quoted_list(wanted));
  }
  return labels;
}

/// A bare label counts through the classes, unless that contradicts a class that is named by a
/// number. Folders "0", "1", "10", "2" sort as text, and label 2 then means the folder "2".
LabelMap match_numbers(const std::vector<std::string>& wanted) {
  LabelMap by_place;
  LabelMap by_name;
  bool contradicts = false;
  for (std::int64_t label = 0; label < std::ssize(wanted); ++label) {
    by_place.emplace(label, label);
    if (const std::optional<std::int64_t> number = parse_integer(wanted[label])) {
      by_name.emplace(*number, label);
      contradicts = contradicts || *number != label;
    }
  }
  return contradicts ? by_name : by_place;
}

}  // namespace

std::shared_ptr<const Source> random_part(const std::shared_ptr<const Source>& source,
                                          const Span& part, std::uint64_t seed) {
  return std::make_shared<RandomPart>(source, part, seed);
}

std::shared_ptr<const Source> relabelled(std::shared_ptr<const Source> source,
                                         const std::vector<std::string>& classes) {
  const std::vector<std::string> own = source->classes();
  if (own == classes) {
    return source;
  }
  std::set<std::string_view> seen;
  for (const std::string& name : classes) {
    if (!seen.insert(name).second) {
      throw UsageError("the class '", name, "' is named twice");
    }
  }
  LabelMap labels = own.empty() ? match_numbers(classes) : match_names(own, classes);
  return std::make_shared<Relabelled>(std::move(source), classes, std::move(labels));
}

}  // namespace stoker

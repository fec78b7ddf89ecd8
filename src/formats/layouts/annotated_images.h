#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/files/file_list.h"
#include "io/file.h"
#include "stoker/data/source.h"

namespace stoker {

/// A source whose images each have their annotations in files of their own.
class AnnotatedImages final : public Source {
 public:
  /// A file for each sample. Paths start at `root`, so that a copy of the set has the same ones.
  struct Files {
    fs::path root;
    FileList list = {};

    fs::path at(std::int64_t index) const { return normal_path(root / list.at(index).path); }
  };

  struct Masks {
    std::string field;
    Files files;
  };

  /// The fields of an image's objects, given its file of annotations and its height and width.
  using ReadObjects = std::function<Sample(const fs::path& file, const Shape& image_shape)>;

  struct Contents {
    /// In the order in which samples have them.
    std::vector<std::string> fields;
    Files images;
    std::vector<std::string> classes = {};
    std::vector<Masks> masks = {};
    /// Empty if no field needs them.
    Files objects = {};
    ReadObjects read_objects = {};
  };

  explicit AnnotatedImages(Contents contents) : contents_(std::move(contents)) {}

  std::int64_t size() const override { return contents_.images.list.size(); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return make_sample(index, /*defers=*/false);
  }
  Sample glance(std::int64_t index, Context& /*context*/) const override {
    return make_sample(index, /*defers=*/true);
  }
  void will_read(std::int64_t begin, std::int64_t end) const override;
  std::string place(std::int64_t index) const override;
  std::vector<std::string> classes() const override { return contents_.classes; }
  std::string fingerprint() const override;
  std::string contents_hash() const override;
  std::string stamp() const override;

 private:
  Sample make_sample(std::int64_t index, bool defers) const;
  /// The images first.
  std::vector<const Files*> all_files() const;
  void for_each_file(const std::function<void(const fs::path&)>& visit) const;

  Contents contents_;
};

}  // namespace stoker

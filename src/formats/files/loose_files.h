#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/files/file_list.h"
#include "formats/files/media.h"
#include "io/file.h"
#include "stoker/data/source.h"

namespace stoker {

/// The field "image" or "mask". With `defers`, the file is read only when it is asked for.
Field image_file_field(fs::path path, Kind kind, bool defers);

/// A source with a file for each sample.
class LooseFiles final : public Source {
 public:
  /// What each sample holds beside its file.
  enum class Extra : std::uint8_t { nothing, label, path, mask };

  struct Contents {
    fs::path root;
    FileList files;
    Extra extra = Extra::label;
    Medium medium = Medium::image;
    std::vector<std::string> classes = {};
    fs::path list = {};
    /// With Extra::mask, the mask of each file, relative to `mask_root`.
    FileList masks = {};
    fs::path mask_root = {};
    /// Of image files: Kind::mask if they are masks themselves.
    Kind kind = Kind::image;
  };

  explicit LooseFiles(Contents contents, std::string array_field = "data")
      : contents_(std::move(contents)), array_field_(std::move(array_field)) {}

  std::int64_t size() const override { return contents_.files.size(); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return make_sample(index, /*defers=*/false);
  }
  Sample glance(std::int64_t index, Context& /*context*/) const override {
    return make_sample(index, /*defers=*/true);
  }
  void will_read(std::int64_t begin, std::int64_t end) const override;
  std::string place(std::int64_t index) const override;
  std::vector<std::string> classes() const override { return contents_.classes; }
  /// Covers names and labels. The stamp adds each file's size and time of change.
  std::string fingerprint() const override;
  std::string contents_hash() const override;
  std::string stamp() const override;

 private:
  Sample make_sample(std::int64_t index, bool defers) const;
  void for_each_file(const std::function<void(const fs::path&)>& visit) const;

  Contents contents_;
  std::string array_field_;
};

}  // namespace stoker

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "stoker/data/source.h"

namespace stoker {

/// A source of loose image files.
class ImageFiles final : public Source {
 public:
  struct Entry {
    /// Relative to the root, or absolute.
    std::string path;
    std::int64_t label = 0;
    /// Its line in the list, if there is one.
    std::int64_t line = 0;
  };

  /// What each sample holds beside its image.
  enum class Extra : std::uint8_t { nothing, label, path };

  struct Contents {
    fs::path root;
    std::vector<Entry> entries;
    Extra extra = Extra::label;
    std::vector<std::string> classes = {};
    fs::path list = {};
  };

  explicit ImageFiles(Contents contents) : contents_(std::move(contents)) {}

  std::int64_t size() const override { return std::ssize(contents_.entries); }
  Sample read(std::int64_t index, Context& context) const override;
  Sample glance(std::int64_t index, Context& context) const override;
  std::string place(std::int64_t index) const override;
  std::vector<std::string> classes() const override { return contents_.classes; }
  /// Covers names and labels. The stamp adds each file's size and time of change.
  std::string fingerprint() const override;
  std::string stamp() const override;

 private:
  Sample sample_of(const Entry& entry, std::shared_ptr<const Encoded> file) const;

  Contents contents_;
};

/// Whether a name ends as image files do, in any case. That includes formats that cannot be
/// decoded, so that such files are reported and not passed over.
bool has_image_extension(std::string_view name);

/// Whether a file starts as an image does.
bool starts_like_image(const fs::path& path);

}  // namespace stoker

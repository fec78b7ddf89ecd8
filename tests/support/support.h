#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "io/file.h"
#include "stoker/stoker.h"

namespace stoker {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A fixture with an empty folder, that also collects warnings.
class FolderTest : public testing::Test {
 protected:
  FolderTest();
  ~FolderTest() override;

  /// Writes a file below the folder, with any missing parents, and returns its path.
  fs::path write(const fs::path& name, std::string_view contents) const;

  fs::path folder;
  std::vector<std::string> warnings;
};

/// The message of the exception of type E that `action` throws. The test fails if it throws none.
template <typename E>
std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

/// Samples whose field "id" counts from 0.
DataFlow numbers(std::int64_t count);

/// The same as a stream, whose length in each epoch `count` gives.
DataFlow streamed_numbers(const std::function<std::int64_t(std::int64_t epoch)>& count,
                          const IterableOptions& options = {});

/// Every item of a range, kept.
template <typename Range>
std::vector<Sample> collect(const Range& range) {
  std::vector<Sample> items;
  for (const Sample& item : range) {
    items.push_back(item);
  }
  return items;
}

/// An int64 field's values over samples or batches, joined.
std::vector<std::int64_t> column(const std::vector<Sample>& items, std::string_view name = "id");

/// Random pixels. With 0 channels the array is height x width.
Array noise(int height, int width, int channels, std::uint64_t seed = 0);

void flip_byte(const fs::path& path, std::uint64_t offset);
std::vector<std::string> names_in(const fs::path& folder);
/// The contents of every file below a folder, by its path from there. Links are not followed.
std::map<std::string, std::string> files_in(const fs::path& folder);

/// Checks a RapidCheck property with a fixed seed.
void check_property(const std::function<void()>& property, int cases = 100);
/// Within a property: a number from `low` to `high`, both included.
int pick(int low, int high);

void PrintTo(const Sample& sample, std::ostream* stream);  // NOLINT(*-identifier-naming)
void PrintTo(const Array& array, std::ostream* stream);    // NOLINT(*-identifier-naming)

}  // namespace stoker

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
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

/// While it lives, the disk's writes, syncs and renames are counted, and from number `failing` on
/// they go wrong. Writes are always short, as the system may make them.
class FailingDisk final : public Disk {
 public:
  enum class Fault : std::uint8_t { full, crash };

  FailingDisk(int failing, Fault fault);
  ~FailingDisk() override;

  ssize_t write(int descriptor, Bytes bytes) override;
  int sync(int descriptor) override;
  int rename(const fs::path& from, const fs::path& to) override;

 private:
  bool fails();

  int calls_left_;
  Fault fault_;
};

/// Runs `action` until the disk's call number `failing`, where the disk fills up or the process is
/// killed. Returns whether it got to its end first. It runs in a child process.
bool survives(int failing, FailingDisk::Fault fault, const std::function<void()>& action);

/// Checks a RapidCheck property with a fixed seed.
void check_property(const std::function<void()>& property, int cases = 100);
/// Within a property: a number from `low` to `high`, both included.
int pick(int low, int high);

void PrintTo(const Sample& sample, std::ostream* stream);  // NOLINT(*-identifier-naming)
void PrintTo(const Array& array, std::ostream* stream);    // NOLINT(*-identifier-naming)

}  // namespace stoker

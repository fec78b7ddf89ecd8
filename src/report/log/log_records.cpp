// A block holds, for each record: its step, its epoch and how many values it has, as varints; its
// seconds; and for each value the number of its name, and itself. A name is spelled out where the
// block first uses it, so each block can be read alone.
#include <protozero/varint.hpp>

#include <mutex>
#include <stdexcept>
#include <utility>

#include "io/nameless_file.h"
#include "stoker/base/error.h"
#include "stoker/report/history.h"

namespace stoker {
namespace {

constexpr std::size_t records_in_block = 256;
/// A history that is smaller holds no file open, and a search may keep thousands of those.
constexpr std::size_t bytes_before_spilling = 1 << 20;

void put_varint(std::string& bytes, std::uint64_t number) {
  protozero::add_varint_to_buffer(&bytes, number);
}

void put_double(std::string& bytes, double number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

/// Goes through the records of a block.
class BlockReader {
 public:
  explicit BlockReader(std::string_view bytes)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool is_at_end() const { return next_ == end_; }

  /// Gives `take` each name and value of the next record, and returns the rest of that.
  template <typename Take>
  LogRecord read(const Take& take) {
    LogRecord record;
    record.step = static_cast<std::int64_t>(varint());
    record.epoch = static_cast<std::int64_t>(varint());
    std::uint64_t count = varint();
    record.seconds = number();
    for (; count > 0; --count) {
      const std::string_view its_name = name();
      take(its_name, number());
    }
    return record;
  }

  void skip() {
    read([](std::string_view /*name*/, double /*value*/) {});
  }

  LogRecord read_whole() {
    Metrics values;
    LogRecord record = read([&](std::string_view its_name, double value) {
      values.emplace_hint(values.end(), its_name, value);
    });
    record.values = std::move(values);
    return record;
  }

 private:
  std::uint64_t varint() { return protozero::decode_varint(&next_, end_); }
  std::string_view text(std::size_t size) { return {std::exchange(next_, next_ + size), size}; }
  double number() { return load<double>(bytes_of(text(sizeof(double))).data()); }
  std::string_view name() {
    const std::uint64_t index = varint();
    if (index == names_.size()) {
      names_.push_back(text(varint()));
    }
    return names_.at(index);
  }

  const char* next_;
  const char* end_;
  std::vector<std::string_view> names_;
};

}  // namespace

/// Copies of a history share it, and each may add to it.
struct LogRecords::SpillFile {
  std::unique_ptr<File> file = create_nameless_file();
  std::mutex appending;
};

LogRecords::LogRecords(const std::vector<LogRecord>& records) {
  for (const LogRecord& record : records) {
    push_back(record);
  }
}

void LogRecords::push_back(const LogRecord& record) {
  put_varint(open_block_, record.step);
  put_varint(open_block_, record.epoch);
  put_varint(open_block_, record.values.size());
  put_double(open_block_, record.seconds);
  for (const auto& [name, value] : record.values) {
    const auto [entry, is_new] = open_names_.try_emplace(name, open_names_.size());
    put_varint(open_block_, entry->second);
    if (is_new) {
      put_varint(open_block_, name.size());
      open_block_ += name;
    }
    put_double(open_block_, value);
  }
  if (++size_ % records_in_block == 0) {
    close_block();
  }
}

void LogRecords::clear() {
  LogRecords fresh;
  fresh.may_spill_ = may_spill_;
  *this = std::move(fresh);
}

void LogRecords::close_block() {
  Block block{.size = open_block_.size()};
  if (const std::optional<std::uint64_t> offset = spill()) {
    block.offset = *offset;
  } else {
    block.bytes = std::make_shared<const std::string>(open_block_);
    bytes_in_memory_ += block.size;
  }
  blocks_.push_back(std::move(block));
  open_block_.clear();
  open_names_.clear();
}

std::optional<std::uint64_t> LogRecords::spill() {
  if (!may_spill_ || bytes_in_memory_ < bytes_before_spilling) {
    return std::nullopt;
  }
  try {
    spill_file_ = spill_file_ ? spill_file_ : std::make_shared<SpillFile>();
    const std::lock_guard lock(spill_file_->appending);
    const std::uint64_t offset = spill_file_->file->size();
    spill_file_->file->write(bytes_of(open_block_));
    return offset;
  } catch (const IoError&) {  // A full or read-only TMPDIR is no reason to end a run.
    return std::nullopt;
  }
}

std::string LogRecords::bytes_of_block(std::size_t number) const {
  if (number == blocks_.size()) {
    return open_block_;
  }
  const Block& block = blocks_.at(number);
  if (block.bytes) {
    return *block.bytes;
  }
  std::string bytes(block.size, '\0');
  spill_file_->file->read_at(block.offset, memory_of(bytes.data(), bytes.size()));
  return bytes;
}

LogRecord LogRecords::at(std::size_t index) const {
  if (index >= size_) {
    throw std::out_of_range(concat("the history has ", size_, " records, and none at ", index));
  }
  const std::string bytes = bytes_of_block(index / records_in_block);
  BlockReader reader(bytes);
  for (std::size_t before = index % records_in_block; before > 0; --before) {
    reader.skip();
  }
  return reader.read_whole();
}

const LogRecord& LogRecords::Iterator::operator*() const {
  const std::size_t number = index_ / records_in_block;
  if (!block_ || block_number_ != number) {
    const std::string bytes = records_->bytes_of_block(number);
    std::vector<LogRecord> records;
    for (BlockReader reader(bytes); !reader.is_at_end();) {
      records.push_back(reader.read_whole());
    }
    block_ = std::make_shared<const std::vector<LogRecord>>(std::move(records));
    block_number_ = number;
  }
  return block_->at(index_ % records_in_block);
}

std::vector<double> LogRecords::values_in_block(std::size_t number, std::string_view name) const {
  const std::string bytes = bytes_of_block(number);
  std::vector<double> found;
  for (BlockReader reader(bytes); !reader.is_at_end();) {
    reader.read([&](std::string_view its_name, double value) {
      if (its_name == name) {
        found.push_back(value);
      }
    });
  }
  return found;
}

}  // namespace stoker

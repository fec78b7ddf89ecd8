#include "formats/files/file_list.h"

#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <stdexcept>

namespace stoker {
namespace {

constexpr std::int64_t files_in_block = 32;

/// Turns `file` into the one that follows it, which is stored at `cursor`.
void read_next(const char*& cursor, const char* end, ListedFile& file) {
  const auto number = [&] { return protozero::decode_varint(&cursor, end); };
  file.label = static_cast<std::int64_t>(number());
  file.line = static_cast<std::int64_t>(number());
  file.path.resize(number());
  const std::size_t added = number();
  file.path.append(cursor, added);
  cursor += added;
}

}  // namespace

void FileList::add(const ListedFile& file) {
  if (size_++ % files_in_block == 0) {
    blocks_.emplace_back();
    last_path_.clear();
  }
  std::string& block = blocks_.back();
  const std::int64_t shared = std::ranges::mismatch(file.path, last_path_).in1 - file.path.begin();
  for (const std::int64_t number :
       {file.label, file.line, shared, std::ssize(file.path) - shared}) {
    protozero::add_varint_to_buffer(&block, static_cast<std::uint64_t>(number));
  }
  block.append(file.path, shared);
  last_path_ = file.path;
  if (size_ % files_in_block == 0) {
    block.shrink_to_fit();
  }
}

ListedFile FileList::at(std::int64_t index) const {
  if (index < 0 || index >= size_) {
    throw std::out_of_range("FileList::at");
  }
  const std::string& block = blocks_[index / files_in_block];
  const char* cursor = block.data();
  ListedFile file;
  for (std::int64_t read = 0; read <= index % files_in_block; ++read) {
    read_next(cursor, block.data() + block.size(), file);
  }
  return file;
}

void FileList::for_each(const std::function<void(const ListedFile&)>& visit) const {
  ListedFile file;
  for (const std::string& block : blocks_) {
    const char* end = block.data() + block.size();
    for (const char* cursor = block.data(); cursor != end;) {
      read_next(cursor, end, file);
      visit(file);
    }
  }
}

}  // namespace stoker

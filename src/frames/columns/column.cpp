#include "frames/columns/column.h"

#include <algorithm>
#include <utility>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "stoker/base/error.h"

namespace stoker::frames {

std::string_view ColumnType::note(const std::string& key) const {
  const auto found = metadata.find(key);
  return found == metadata.end() ? std::string_view() : found->second;
}

bool have_one_layout(const ColumnType& first, const ColumnType& second) {
  return first.format == second.format &&
         std::ranges::equal(first.children, second.children, have_one_layout) &&
         std::ranges::equal(first.dictionary, second.dictionary, have_one_layout);
}

Column Column::slice(std::int64_t begin, std::int64_t end) const {
  Column part = *this;
  part.offset += begin;
  part.length = end - begin;
  part.null_count = null_count == 0 || part.length == length ? null_count : -1;
  return part;
}

bool Column::has_null(std::int64_t begin, std::int64_t end) const {
  if (!may_have_nulls()) {
    return false;
  }
  for (std::int64_t index = begin; index < end;) {
    const std::int64_t at = offset + index;
    if (at % 8 == 0 && index + 64 <= end && ~load<std::uint64_t>(buffer(0) + at / 8) == 0) {
      index += 64;
    } else if (!bit(0, index++)) {
      return true;
    }
  }
  return false;
}

Chunk Chunk::slice(std::int64_t begin, std::int64_t end) const {
  return {end - begin, list_of(columns, [&](const Column& one) { return one.slice(begin, end); })};
}

std::size_t ChunkStream::index_of(const std::string& name) const { return indices_of({name})[0]; }

std::vector<std::size_t> ChunkStream::indices_of(const std::vector<std::string>& names) const {
  std::multimap<std::string_view, std::size_t> places;
  for (const ColumnType& type : schema) {
    places.emplace(type.name, places.size());
  }
  return list_of(names, [&](const std::string& name) {
    const std::size_t count = places.count(name);
    if (count == 0) {
      throw UsageError("there is no column '", name, "'; there are ",
                       quoted_list(list_of(schema, &ColumnType::name)));
    }
    if (count > 1) {
      throw UsageError("there are ", count, " columns named '", name, "'");
    }
    return places.find(name)->second;
  });
}

std::string ChunkStream::place_of(std::int64_t first_row, std::int64_t count) const {
  const std::string rows = count == 1 ? concat("row ", first_row)
                                      : concat("rows ", first_row, " to ", first_row + count - 1);
  return whole.empty() ? rows : concat(rows, " of ", whole);
}

ChunkPass pass_over(std::vector<Chunk> chunks) {
  return [chunks = std::move(chunks), next = std::size_t{0}]() mutable {
    return next < chunks.size() ? std::optional(std::move(chunks[next++])) : std::nullopt;
  };
}

std::vector<Chunk> read_all(const ChunkStream& source) {
  std::vector<Chunk> chunks;
  while (std::optional<Chunk> chunk = source.next()) {
    if (chunk->rows > 0) {
      chunks.push_back(std::move(*chunk));
    }
  }
  return chunks;
}

}  // namespace stoker::frames

#include <zstd.h>

#include <memory>
#include <new>

#include "base/encoding/text.h"
#include "pack/part.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

using pack_format::Encoding;

/// Fixed, so that a pack's bytes do not follow the library's default.
constexpr int level = 3;

/// This thread's context. Making one costs more than a small value does.
template <auto create, auto destroy>
auto* context() {
  using Context = std::remove_pointer_t<decltype(create())>;
  thread_local const std::unique_ptr<Context, decltype(destroy)> kept(create(), destroy);
  if (!kept) {
    throw std::bad_alloc();
  }
  return kept.get();
}

}  // namespace

void Compression::compress(pack_format::PartEntry& entry, std::vector<std::uint8_t>& output) {
  if (entry.size > allowance_) {
    return;
  }
  const std::size_t start = output.size() - entry.size;
  const Array frame(byte_type(ZSTD_compressBound(entry.size)));
  const std::size_t size =
      ZSTD_compressCCtx(context<ZSTD_createCCtx, ZSTD_freeCCtx>(), frame.data(),
                        frame.bytes().size(), output.data() + start, entry.size, level);
  if (ZSTD_isError(size) != 0) {
    throw Error("zstd cannot compress: ", ZSTD_getErrorName(size));
  }
  if (pack_format::padded(size) < pack_format::padded(entry.size)) {
    output.resize(start);
    output.insert(output.end(), frame.data(), frame.data() + size);
    allowance_ -= entry.size;
    entry.detail.back() = static_cast<std::uint8_t>(entry.encoding);
    entry.encoding = Encoding::zstd;
    entry.size = size;
  }
}

void Compression::inflate(pack_format::PartEntry& entry, Array& part) {
  if (entry.encoding != Encoding::zstd) {
    return;
  }
  const std::uint64_t size = ZSTD_getFrameContentSize(part.data(), entry.size);
  if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN) {
    throw DataError("damaged: a compressed value does not state its size");
  }
  if (size > allowance_) {
    throw DataError("a compressed value of ", size, " bytes takes the record beyond the limit of ",
                    format_count(pack_format::max_inflated_bytes), " bytes");
  }
  allowance_ -= size;
  Array inflated(byte_type(size));
  const std::size_t written = ZSTD_decompressDCtx(context<ZSTD_createDCtx, ZSTD_freeDCtx>(),
                                                  inflated.data(), size, part.data(), entry.size);
  if (written != size) {
    throw DataError("damaged: a compressed value cannot be inflated: ", ZSTD_getErrorName(written));
  }
  part = std::move(inflated);
  entry.encoding = pack_format::plain_encoding(entry);
  entry.detail.back() = 0;
  entry.size = size;
}

}  // namespace stoker

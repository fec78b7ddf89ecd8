// Counts every allocation and lock in the program, to show that a small sample costs none.
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "formats/arrays/npy.h"
#include "support/support.h"

namespace {

std::atomic<std::int64_t> allocations = 0;
std::atomic<std::int64_t> locks = 0;

}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  void* memory = std::malloc(size + 1);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static const auto lock =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return lock(mutex);
}

namespace stoker {
namespace {

constexpr int rows = 512;
// Longer than a string holds in itself.
constexpr std::string_view long_name = "special_tokens_mask";

/// A batch takes a few of each, so one more for every fourth sample would show.
void expect_no_cost_per_sample(const DataFlow& samples, const BatchOptions& options = {}) {
  constexpr int batches = 16;
  const DataFlow flow = samples.batch(rows, options);
  // A collator's samples are dropped on one thread, so with two the other may run short.
  for (const int threads : {0, options.pad.empty() ? 2 : 1}) {
    Reader reader = flow.prefetch({.threads = threads, .depth = 2}).read();
    const auto take_batches = [&] {
      for (int taken = 0; taken < batches; ++taken) {
        ASSERT_EQ(reader.next().value().count(), rows);
      }
    };
    take_batches();
    allocations = locks = 0;
    take_batches();
    for (const std::int64_t count : {allocations.load(), locks.load()}) {
      EXPECT_GT(count, 0) << "nothing is being counted";
      EXPECT_LT(count, batches * rows / 4)
          << allocations << " allocations and " << locks << " locks on " << threads << " threads";
    }
  }
}

DataFlow shuffled_forever(const DataFlow& flow) { return flow.shuffle().repeat(); }

DataFlow augmented(const DataFlow& flow) {
  return shuffled_forever(flow).map(image::RandomCrop(32, {.padding = 4}), image::RandomFlip(),
                                    image::ToTensor({0.5}, {0.25}));
}

DataFlow table() {
  return from_items(Batch{{std::string(long_name), noise(100, 40, 0)},
                          {"label", Array::of(std::vector<std::int32_t>(100))}});
}

class SteadyState : public FolderTest {
 protected:
  DataFlow packed(const DataFlow& flow) const {
    pack(flow, folder / "pack");
    return open(folder / "pack");
  }
};

TEST_F(SteadyState, OfRowsInMemory) { expect_no_cost_per_sample(shuffled_forever(table())); }

TEST_F(SteadyState, OfRowsInAPack) { expect_no_cost_per_sample(shuffled_forever(packed(table()))); }

TEST_F(SteadyState, OfJoinedAndSelectedRows) {
  const DataFlow joined = concatenate({table(), table().split(0.2).first});
  expect_no_cost_per_sample(shuffled_forever(joined.select({std::string(long_name)})));
}

TEST_F(SteadyState, OfTokensThatArePadded) {
  std::vector<Sample> samples;
  for (int length = 1; length <= 64; ++length) {
    samples.push_back({{"tokens", Array::of(std::vector<std::int32_t>(length))}, {"label", 1}});
  }
  for (const DataFlow& flow : {from_items(samples), packed(from_items(samples))}) {
    expect_no_cost_per_sample(shuffled_forever(flow), {.pad = {{"tokens", 0}}});
  }
}

TEST_F(SteadyState, OfTinyPngsInAPack) {
  for (int number = 0; number < 20; ++number) {
    write(concat("images/a class with a long name/", number, ".png"),
          image::encode_png(noise(32, 32, 3, number)));
  }
  expect_no_cost_per_sample(augmented(packed(open(folder / "images"))));
}

TEST_F(SteadyState, OfCifarFiles) {
  expect_no_cost_per_sample(augmented(open(write("test_batch.bin", std::string(3073 * 9, 1)))));
}

TEST_F(SteadyState, OfIdxFiles) {
  using namespace std::string_literals;
  write("labels-idx1-ubyte", "\0\0\x08\1\0\0\0\5"s + std::string(5, 1));
  const std::string header = "\0\0\x08\3\0\0\0\5\0\0\0\x1C\0\0\0\x1C"s;
  const fs::path images = write("images-idx3-ubyte", header + std::string(5 * 28 * 28, 1));
  expect_no_cost_per_sample(augmented(open(images)));
}

TEST_F(SteadyState, OfNpyFiles) {
  for (const Field& column : {Field("x", noise(9, 40, 0)), Field("y", noise(9, 1, 0))}) {
    const auto& array = std::get<Array>(column.value);
    write("arrays/" + column.name + ".npy",
          npy_header(array.type()) + std::string(text_of(array.bytes())));
  }
  expect_no_cost_per_sample(shuffled_forever(open(folder / "arrays")));
}

}  // namespace
}  // namespace stoker

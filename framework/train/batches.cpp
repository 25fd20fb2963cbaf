#include "train/batches.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/random.hpp"
#include "base/shape.hpp"

namespace jacana {

// A Feistel network permutes the numbers of 2 * half_bits bits. Applying it until the result is in
// range permutes the range. All positions take each round together, since one alone would keep the
// processor waiting for its own products.
void shuffle_positions(std::span<Index> positions, Index size, std::uint64_t key) {
  constexpr int rounds = 8;
  const int half_bits =
      std::max<int>(3, (std::bit_width(static_cast<std::uint64_t>(size)) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
  std::vector<Index*> open;
  open.reserve(positions.size());
  for (Index& position : positions) open.push_back(&position);
  // A large batch meets each value of a half many times.
  std::vector<std::uint64_t> table(mask < positions.size() ? rounds * (mask + 1) : 0);
  for (size_t i = 0; i < table.size(); ++i) {
    table[i] = derive_key(derive_key(key, i >> half_bits), i & mask);
  }
  while (!open.empty()) {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const std::uint64_t round_key = derive_key(key, round);
      for (Index* const position : open) {
        const std::uint64_t low = *position & mask;
        const std::uint64_t hash =
            table.empty() ? derive_key(round_key, low) : table[round << half_bits | low];
        const std::uint64_t mixed = (*position >> half_bits) ^ (hash & mask);
        *position = static_cast<Index>((low << half_bits) | mixed);
      }
    }
    std::erase_if(open, [&](const Index* position) { return *position < size; });
  }
}

std::vector<Index> Batches::samples_at(Position position) const {
  std::vector<Index> samples(std::min(batch_size, data->size() - position.sample));
  std::iota(samples.begin(), samples.end(), position.sample);
  const std::uint64_t key = derive_key(derive_key(seed, "order"), position.epoch);
  if (shuffle) shuffle_positions(samples, data->size(), key);
  return samples;
}

Index Batches::updates_of(std::span<const Index> samples) const {
  Index longest = 1;
  for (const Index sample : samples) longest = std::max(longest, data->length(sample));
  return ceil_div(longest, stride);
}

Position Batches::after(Position position, std::span<const Index> samples) const {
  if (++position.update < updates_of(samples)) return position;
  const Index taken = position.sample + std::ssize(samples);
  if (taken < data->size()) return {.epoch = position.epoch, .sample = taken};
  return {.epoch = position.epoch + 1};
}

Index Batches::frames_in(Position position, std::span<const Index> samples) const {
  Index frames = 0;
  for (const Index sample : samples) {
    frames += std::clamp<Index>(data->length(sample) - position.update * stride, 0, stride);
  }
  return frames;
}

}  // namespace jacana

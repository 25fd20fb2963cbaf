#include "backends/cpu/convolution/runners.hpp"

#include <limits>

namespace jacana::cpu {
namespace {

/// The most numbers in a tile of results, unless one panel of the smallest block has more.
constexpr Index largest_tile = Index{1} << 17;

std::vector<Index> channels_last_order(const Shape& shape) {
  std::vector<Index> order = multiples(1, std::ssize(shape));
  std::rotate(order.end() - 3, order.end() - 2, order.end());
  return order;
}

/// Lists about the pixels under a block, for cells that lie `pitch` apart.
void foresee(const Images& images, Pair pitch, const float* data, const Block& block,
             Range channels, Lookahead& lookahead) {
  const Triple strides = images.strides();
  Source place{data + block[0].begin * strides[0] + channels.begin, {strides[1], strides[2], 1}};
  Triple size{0, 0, channels.size};
  for (const Index axis : {0, 1}) {
    const Index start = block[axis + 1].begin * pitch[axis];
    place.data += start * strides[axis + 1];
    size[axis] = std::min(block[axis + 1].size * pitch[axis] + 1, images.size[axis] - start);
  }
  size[0] += (block[0].size - 1) * images.size[0];
  lookahead.add(place, size);
}

}  // namespace

ImageRunner::ImageRunner(const CpuInfo& cpu_info, const Kernel& kernel, const Layout& layout,
                         Grain grain)
    : microkernels_(cpu_info.microkernels),
      layout_(layout),
      filter_(layout_.filter),
      blocks_(layout, 1),
      runs_(filter_.runs_of(1)),
      source_(kernel.inputs[0]),
      packed_(kernel.inputs[1]),
      epilogue_(cpu_info, kernel, epilogue_axes(kernel, channels_last_order(kernel.output.shape))) {
  cut_tasks(cpu_info.threads, grain);

  Images tile{.channels = filter_.is_merged() ? layout.result.channels : filter_.widest(runs_)};
  for (const Index axis : {0, 1}) {
    tile.size[axis] = blocks_.largest()[axis + 1] * layout.cell * filter_.result_step[axis];
  }
  tile_strides_ = tile.strides();
}

/// Takes the cut with which the last thread is expected to finish first.
void ImageRunner::cut_tasks(Index threads, Grain grain) {
  const Index panel_width = filter_.panels[0].width;
  const Index cell_pixels = layout_.cell * layout_.cell * filter_.phases;
  const Index max_panels = std::min<Index>(std::ssize(filter_.panels), 64);
  double least = std::numeric_limits<double>::infinity();
  for (Index panels = 1; panels <= max_panels; ++panels) {
    const std::vector<Range> runs = filter_.runs_of(panels);
    if (runs[0].size < panels) continue;
    const Index columns = filter_.columns_of(runs[0]).size;
    for (Index cells = grain.cells; cells > 0; cells /= 2) {
      const Blocks blocks(layout_, cells, grain.widest);
      if (blocks.max_cells() * cell_pixels * columns > largest_tile) continue;
      const Index tasks = blocks.count() * std::ssize(runs);
      // Threads never keep exact step, so one waits for part of a task at the end.
      const double rounds =
          static_cast<double>(ceil_div(tasks, threads)) + (threads > 1 ? 0.25 : 0);
      const double time = rounds * static_cast<double>((blocks.max_cells() + grain.weights_cost) *
                                                       (panels * panel_width + grain.source_cost));
      if (time >= least) continue;
      least = time;
      blocks_ = blocks;
      runs_ = runs;
    }
  }
}

Index ImageRunner::scratch_size() const {
  return Scratch::size_of(blocks_.largest()[0] * tile_strides_[0]) +
         std::max(compute_scratch_size(), epilogue_.scratch_size());
}

Index ImageRunner::offset_of(const Subfilter& phase) const {
  if (filter_.phases == 1) return 0;
  return phase.remainder[0] * tile_strides_[1] + phase.remainder[1] * tile_strides_[2];
}

Triple ImageRunner::grid_strides() const {
  return {tile_strides_[0], tile_strides_[1] * filter_.result_step[0],
          tile_strides_[2] * filter_.result_step[1]};
}

Triple ImageRunner::merged_strides() const {
  return Images{{blocks_.largest()[1], blocks_.largest()[2]}, filter_.total_width}.strides();
}

void ImageRunner::interleave(const Block& block, const float* merged, float* tile) const {
  const Triple from = merged_strides();
  const Triple to = grid_strides();
  for (Index image = 0; image < block[0].size; ++image) {
    for (Index row = 0; row < filter_.result_step[0]; ++row) {
      microkernels_.copy({merged + image * from[0] + row * to[2], {from[1], from[2], 1}},
                         {tile + image * to[0] + row * tile_strides_[1], {to[1], to[2], 1}},
                         {block[1].size, block[2].size, to[2]});
    }
  }
}

void ImageRunner::run(const Context& context) const {
  context.pool.run(blocks_.count() * std::ssize(runs_), [&](Index number, Scratch scratch) {
    const Range run = runs_[take_digit(number, std::ssize(runs_))];
    const Block block = blocks_[number];
    Box box = box_of(block, run);
    Lookahead lookahead;
    epilogue_.foresee(context, box, block[0].size, lookahead);
    if (number + 1 < blocks_.count() && run.end() == std::ssize(filter_.panels)) {
      foresee(layout_.source, layout_.source_pitch(), context.at(source_), blocks_[number + 1],
              {0, layout_.source.channels}, lookahead);
    }
    float* tile = scratch.take(blocks_.largest()[0] * tile_strides_[0]);
    compute({context.at(source_), context.at(packed_), block, run, lookahead}, tile, scratch);

    for (const Index axis : {0, 1}) {
      if (box.start[axis] == 0) tile += filter_.lead[axis] * tile_strides_[axis + 1];
    }
    for (; box.outer < block[0].end(); ++box.outer, tile += tile_strides_[0]) {
      epilogue_.store(context, box, {tile, {tile_strides_[1], tile_strides_[2], 1}}, scratch);
    }
  });
}

Box ImageRunner::box_of(const Block& block, Range run) const {
  const Range columns = filter_.columns_of(run);
  Box box{.outer = block[0].begin, .start = {0, 0, columns.begin}, .size = {0, 0, columns.size}};
  for (const Index axis : {0, 1}) {
    const Index side = layout_.cell * filter_.result_step[axis];
    const Index start = block[axis + 1].begin * side - filter_.lead[axis];
    const Range kept = inside(start, 1, block[axis + 1].size * side, layout_.result.size[axis]);
    box.start[axis] = start + kept.begin;
    box.size[axis] = kept.size;
  }
  return box;
}

GradientRunner::GradientRunner(const CpuInfo& cpu_info, const Kernel& kernel, const Layout& layout,
                               GradientGrain grain)
    : microkernels_(cpu_info.microkernels),
      layout_(layout),
      filter_(layout_.filter),
      blocks_(layout, grain.cells),
      channels_(cut_evenly(filter_.channels, grain.channels,
                           grain.channels >= line_size ? line_size : 1)),
      runs_(filter_.runs_of(ceil_div(grain.columns, filter_.panels[0].width))),
      source_(kernel.inputs[filter_.algorithm.narrow ? 1 : 0]),
      result_(kernel.inputs[filter_.algorithm.narrow ? 0 : 1]),
      slabs_(cut_slabs(grain.slab_cells)),
      epilogue_(cpu_info, kernel, epilogue_axes(kernel, gradient_order(filter_.algorithm)),
                slabs_.count()) {
  Pair taps = filter_.kernel;
  for (const Index axis : {0, 1}) {
    if (filter_.algorithm.is_winograd())
      taps[axis] = filter_.scheme().taps * filter_.source_step[axis];
  }
  const Index columns = filter_.widest(runs_);
  const Index tap_size = skewed(channels_.tile * columns);
  tile_strides_ = {taps[1] * tap_size, tap_size, columns};
  tile_size_ = taps[0] * tile_strides_[0];
}

Cut GradientRunner::cut_slabs(Index slab_cells) const {
  const Index wanted = ceil_div(preferred_tasks, channels_.count() * std::ssize(runs_));
  return cut_evenly(blocks_.count(), std::max(ceil_div(blocks_.count(), wanted),
                                              ceil_div(slab_cells, blocks_.max_cells())));
}

Index GradientRunner::scratch_size() const {
  return tile_size_ + std::max(compute_scratch_size(), epilogue_.scratch_size());
}

Lookahead GradientRunner::lookahead_during(const Task& task, Index block) const {
  if (block + 1 == task.blocks.end()) return task.lookahead;
  const Block next = blocks_[block + 1];
  Lookahead lookahead;
  foresee(layout_.result, {layout_.cell, layout_.cell}, task.result, next,
          filter_.columns_of(task.run), lookahead);
  foresee(layout_.source, layout_.source_pitch(), task.source, next,
          filter_.sources_of(task.run, task.channels), lookahead);
  return lookahead;
}

void GradientRunner::run(const Context& context) const {
  const Index tasks = slabs_.count() * channels_.count() * std::ssize(runs_);
  context.pool.run(tasks, [&](Index slab, Scratch scratch) {
    const Range run = runs_[take_digit(slab, std::ssize(runs_))];
    const Range channels = channels_[take_digit(slab, channels_.count())];
    const Range columns = filter_.columns_of(run);
    Box box{.start = {0, channels.begin, columns.begin},
            .size = {filter_.kernel[1], channels.size, columns.size}};
    Lookahead lookahead;
    epilogue_.foresee(context, box, filter_.kernel[0], lookahead);
    float* const tile = scratch.take(tile_size_);
    compute({context.at(source_), context.at(result_), slabs_[slab], channels, run, lookahead},
            tile, scratch);

    for (; box.outer < filter_.kernel[0]; ++box.outer) {
      const Source results{tile + box.outer * tile_strides_[0],
                           {tile_strides_[1], tile_strides_[2], 1}};
      epilogue_.store(context, box, results, scratch, slab);
    }
  });
  epilogue_.finish(context);
}

}  // namespace jacana::cpu

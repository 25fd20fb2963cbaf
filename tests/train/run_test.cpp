#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <numeric>
#include <sstream>

#include "config/yaml.hpp"
#include "runtime/open_model.hpp"
#include "runtime/run_folder.hpp"
#include "tests/train/trial.hpp"
#include "train/batches.hpp"

namespace {
bool file_system_has_locks = true;
}

/// Takes the C library's place, to stand in for a file system without locks.
extern "C" int flock(int descriptor, int operation) noexcept {
  if (file_system_has_locks) return static_cast<int>(syscall(SYS_flock, descriptor, operation));
  errno = ENOLCK;
  return -1;
}

namespace jacana::testing {
namespace {

/// A key's value in each line of metrics that has it, by step.
std::map<Index, double> logged(const std::string& metrics, std::string_view key) {
  std::map<Index, double> values;
  std::istringstream lines(metrics);
  for (std::string line; std::getline(lines, line);) {
    const config::Node record = config::parse(line, {});
    if (const auto value = record.find(key))
      values[record.find("step")->integer()] = value->number();
  }
  return values;
}

TEST_CASE("a shuffle is a permutation, and another for each key") {
  for (const Index size : {1, 2, 10, 64, 65, 1000}) {
    std::vector<Index> in_order(size);
    std::iota(in_order.begin(), in_order.end(), 0);
    std::array shuffles{in_order, in_order};
    for (const int key : {0, 1}) {
      shuffle_positions(shuffles[key], size, key);
      CHECK(std::ranges::is_permutation(shuffles[key], in_order));
      Index alone = size / 2;
      shuffle_positions({&alone, 1}, size, key);
      CHECK(alone == shuffles[key][size / 2]);
    }
    if (size >= 10) CHECK(shuffles[0] != shuffles[1]);
  }
}

TEST_CASE_FIXTURE(Trial, "the first limit ends the run, and the short last batch counts") {
  CHECK(train("epochs", {"train.epochs=2"}).step == 6);
  CHECK(train("steps", {"train.epochs=3"}).step == 8);
  // In order, the longest sequences of the three batches have 6, 5 and 6 frames.
  config = recurrent_config;
  CHECK(train("windows", {"train={batch_size: 4, epochs: 1, shuffle: no, tbptt: {window: 5}}"})
            .step == 5);
  CHECK(train("whole", {"train={batch_size: 4, epochs: 1}"}).step == 3);
}

TEST_CASE_FIXTURE(Trial, "validation follows its schedule, and best.h5 is its lowest loss") {
  train("epochs");
  CHECK(logged(metrics("epochs"), "loss").size() == 8);
  CHECK(logged(metrics("epochs"), "val_loss").size() == 2);

  train("often", {"train.validate_every=1", "optimizer={type: adam, lr: 0.5}"});
  const auto losses = logged(metrics("often"), "val_loss");
  REQUIRE(losses.size() == 8);
  const auto best = std::ranges::min_element(losses, {}, &std::pair<const Index, double>::second);
  CHECK(Checkpoint(folder / "often/best.h5").header().step == best->first);

  train("short", {"train.steps=1"});
  CHECK(exists("short/best.h5"));
}

TEST_CASE_FIXTURE(Trial, "validation disturbs nothing") {
  config = recurrent_config;
  train("rarely");
  train("often", {"train.validate_every=1"});
  CHECK(logged(metrics("often"), "loss") == logged(metrics("rarely"), "loss"));
}

TEST_CASE_FIXTURE(Trial, "early stopping counts validations without improvement, across a resume") {
  config = recurrent_config;
  train("run",
        {"optimizer.lr=0", "train.validate_every=1", "train.early_stopping=3", "train.steps=2"});
  CHECK(resume("run", {"train.steps=100"}).step == 4);
}

TEST_CASE_FIXTURE(Trial, "only the newest checkpoints are kept") {
  train("run", {"train.checkpoint_every=3", "train.keep=2"});
  CHECK_FALSE(exists("run/step-3.h5"));
  CHECK(exists("run/step-6.h5"));
  CHECK(exists("run/step-8.h5"));
}

TEST_CASE_FIXTURE(Trial, "the resolved config trains the same run again") {
  train("run", {"seed=5"});
  config = file_content(folder / "run/config.yaml");
  CHECK_FALSE(contains(config, "threads"));
  train("again");
  check_same_run("again", "run");
}

TEST_CASE_FIXTURE(Trial, "a run starts from weights, and with `partial` lists what it lacks") {
  train("first");
  const std::string file = folder / "first/last.h5";
  train("second", {"weights=" + file, "train.steps=0"});
  CHECK(checkpoint_content(folder / "second/last.h5").at("parameters/y.weight") ==
        checkpoint_content(file).at("parameters/y.weight"));

  const std::string more = "model.layers.head={type: linear, out_features: 1}";
  CHECK(contains(refusal([&] { train("third", {"weights=" + file, more}); }), "head.weight"));
  CHECK_FALSE(exists("third"));
  train("third", {fmt::format("weights={{path: {}, partial: true}}", file), more});
  CHECK(contains(said, "start afresh: head.weight, head.bias"));
}

TEST_CASE_FIXTURE(Trial, "a folder with a run is replaced only on request, and then wholly") {
  train("run", {"train.keep=1"});
  CHECK(contains(refusal([&] { train("run"); }), "--overwrite"));
  options.overwrite = true;
  CHECK_FALSE(refusal([&] { train("run", {"train.batch_size=0"}); }).empty());
  CHECK(exists("run/step-8.h5"));
  train("run", {"train.steps=2"});
  CHECK_FALSE(exists("run/step-8.h5"));
  CHECK(logged(metrics("run"), "loss").size() == 2);
}

TEST_CASE_FIXTURE(Trial, "two runs cannot share a folder") {
  train("run");
  const RunLock other(RunFolder(folder / "run"));
  CHECK(contains(refusal([&] { resume("run"); }), "another process"));
  options.overwrite = true;
  CHECK(contains(refusal([&] { train("run"); }), "another process"));
}

TEST_CASE_FIXTURE(Trial, "a file system without locks gets a warning, and a whole run") {
  file_system_has_locks = false;
  CHECK(train("run").step == 8);
  file_system_has_locks = true;
  CHECK(contains(said, "no locks"));
}

TEST_CASE_FIXTURE(Trial, "a folder that cannot be written is refused") {
  folder.write("file", "");
  CHECK(contains(refusal([&] { train("file/run"); }), "--out"));
}

TEST_CASE_FIXTURE(Trial,
                  "a loss that is not finite fails the run, and leaves the last checkpoint") {
  train("run", {"train.steps=1"});
  const std::string before = file_content(folder / "run/last.h5");
  CHECK_THROWS_WITH_AS(resume("run", {"train.steps=50", "optimizer.lr=1e30"}),
                       doctest::Contains("step 3: the loss is not finite"), Error);
  CHECK(file_content(folder / "run/last.h5") == before);
}

TEST_CASE_FIXTURE(Trial, "settings that cannot work are refused with their key") {
  for (const auto& [change, word] : std::map<std::string, std::string>{
           {"train.steps=null", "train.steps or train.epochs"},
           {"train.tbptt={window: 2}", "no state"},
           {"train.tbptt={window: 2, stride: 3}", "train.tbptt.stride"},
           {"device=gpu", "cpu, cuda or cuda:N"},
           {"precision=half", "float32"},
           {"loss=null", "`loss`"},
           {"optimiser={}", "did you mean \"optimizer\""}}) {
    const Changes changes{change};
    CHECK(contains(refusal([&] { train("run", changes); }), word));
  }
}

TEST_CASE_FIXTURE(Trial, "a profile names the layers and their arithmetic") {
  options.profile = true;
  const std::vector<Timing> timings = train("run").timings;
  CHECK(std::ranges::any_of(timings, [](const Timing& timing) {
    return timing.layer == "code.0" && timing.multiply_adds > 0 && timing.seconds > 0;
  }));
}

TEST_CASE_FIXTURE(Trial, "the painter gets the first samples, and its image becomes an event") {
  config = recurrent_config;
  const auto draw = [](std::span<const Tensor> values) {
    CHECK(values[0].shape() == Shape{2, 2, 1, 3, 3});
    return EncodedImage{.height = 1, .width = 1, .png = "the image"};
  };
  hooks.plotter = [&](const Model& /*model*/) {
    return SamplePlotter{.values = {"y"}, .draw = draw};
  };
  train("run");
  resume("run");
  const std::string events = file_content(folder / "run/events.out.tfevents.jacana");
  CHECK(contains(events, "the image"));
  CHECK(events.find("the image") == events.rfind("the image"));
}

}  // namespace
}  // namespace jacana::testing

#pragma once

#include "gst/core/text.hpp"
#include "gst/elements/base/compute.hpp"
#include "gst/media/sampling.hpp"

namespace cudatensor::gst {

struct Shard {
  size_t first = 0;
  size_t step = 1;
};

struct FileSourceSettings : ComputeSettings, Sampling {
  std::string location;
  bool recursive = false;
  int batch_size = 32;
  std::string shard;
  int workers = 0;
  bool animate = true;

  static void describe(PropertyTable<FileSourceSettings>& table) {
    using S = FileSourceSettings;
    ComputeSettings::describe(table);
    table.fixed_while_running();
    table.add("location", &S::location,
              "A file, a folder, a glob or a .txt list, of pictures and videos");
    table.add("recursive", &S::recursive, "Of a folder: also read the folders below it");
    table.add("batch-size", &S::batch_size, "The frames in each batch but the last, up to 1024");
    table.range(1, kMaxSlots);
    table.add("shard", &S::shard, "k/n: read only every n-th file, from the k-th, counting from 0");
    table.add("workers", &S::workers,
              "The threads that read and decode, each with one file open (0: one for each core, up "
              "to 16)");
    table.range(0, kMaxSlots);
    table.add("animate", &S::animate,
              "Read an animated picture as a video; off, only its first frame counts");
    Sampling::describe(table);
  }

  Shard parsed_shard() const {
    if (shard.empty()) return {};
    const std::vector<std::string> parts = split_list(shard, "/");
    guint64 step = 0;
    guint64 first = 0;
    require(parts.size() == 2 &&
                g_ascii_string_to_unsigned(parts[1].c_str(), 10, 1, G_MAXINT, &step, nullptr) &&
                g_ascii_string_to_unsigned(parts[0].c_str(), 10, 0, step - 1, &first, nullptr),
            "shard is \"", shard, "\"; it must be k/n with k from 0 to n - 1, such as 0/4");
    return {first, step};
  }

  void check() const {
    Sampling::check();
    parsed_shard();
  }
};

}  // namespace cudatensor::gst

// What this process holds on the host.
#pragma once

#include <glib.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

namespace cudatensor::test {

struct Usage {
  static Usage now() {
    // GLib keeps idle threads for a while, and glibc free pages.
    g_thread_pool_stop_unused_threads();
    malloc_trim(0);
    const auto entries = [](const char* folder) {
      return std::distance(std::filesystem::directory_iterator(folder), {});
    };
    const auto heap = mallinfo2();
    long mapped_pages = 0;
    long resident_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
    return {entries("/proc/self/task"), entries("/proc/self/fd"),
            static_cast<long>(heap.uordblks + heap.hblkhd) / 1024,
            resident_pages * getpagesize() / 1024};
  }

  /// Once threads on their way out have gone: a pool's linger for half a second.
  static Usage settled() {
    Usage last = now();
    for (int unchanged = 0; unchanged < 40;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      const Usage next = now();
      unchanged =
          next.threads == last.threads && next.descriptors == last.descriptors ? unchanged + 1 : 0;
      last = next;
    }
    return last;
  }

  long threads;
  long descriptors;
  long heap_kib;
  long resident_kib;
};

}  // namespace cudatensor::test

// GLib drops its first table of quarks, and gst_init an object as it updates the registry. No stack
// of theirs can be told from a leak of ours without frame pointers, so they are told by their time.
#include <gst/gst.h>
#include <sanitizer/lsan_interface.h>

namespace {

// This runs before any library's constructor.
[[gnu::section(".preinit_array"), gnu::used]] void (*const kIgnoreLeaks)() = __lsan_disable;

[[gnu::constructor]] void look_for_leaks_after_start() {
  gst_init(nullptr, nullptr);
  __lsan_enable();
}

}  // namespace
